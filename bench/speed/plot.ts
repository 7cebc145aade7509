import { html } from "../../training/html.js";

export interface Bar {
  name: string;
  ratio: number;
  target: number;
}

/** Each ratio to PyG as a bar, with a tick at its target. */
export function ratioPlot(bars: readonly Bar[]): string {
  const [left, width, row] = [270, 420, 28];
  const scale = width / Math.max(...bars.flatMap(({ ratio, target }) => [ratio, target]));
  const height = 64 + row * bars.length;
  const drawn = bars.map(({ name, ratio, target }, at) => {
    const y = 44 + row * at;
    return html`<text x="${left - 8}" y="${y + 14}" text-anchor="end">${name}</text><rect x="${left}" y="${y}" width="${(ratio * scale).toFixed(1)}" height="19" fill="#6b95f0"/>
<path d="M${(left + target * scale).toFixed(1)} ${y - 2}v23" stroke="#1c2330" stroke-width="2"/><text x="${(left + Math.max(ratio, target) * scale + 6).toFixed(1)}" y="${y + 14}">${ratio.toFixed(1)}×</text>\n`;
  });
  return html`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 760 ${height}" role="img" font-family="sans-serif" font-size="13" fill="#1c2330">
<title>Graphkin's speed as a multiple of PyG's</title><rect width="760" height="${height}" fill="#fff"/>
<text x="${left}" y="24" font-weight="bold">Speed as a multiple of PyG's. A tick marks the target.</text>
${drawn}</svg>\n`.text;
}
