import "./bar-list.css";
import type { ComponentChildren, VNode } from "preact";
import { type Format, seriesColor } from "./figure.js";

interface BarListProps {
  label: string;
  /** What the rows are, and then what each of their values is. The last value stands out. */
  titles: string[];
  rows: { name: ComponentChildren; values: number[] }[];
  format: Format;
}

/** A small table with a bar for each value. Unlike a chart's axis, it has room for any name. */
export function BarList({ label, titles: [rowTitle, ...titles], rows, format }: BarListProps): VNode {
  const full = Math.max(0, ...rows.flatMap(({ values }) => values)) || 1;
  const colorOf = (at: number): string => seriesColor(at === titles.length - 1 ? 0 : 5);
  return (
    <table class="bar-list" aria-label={label}>
      <thead>
        <tr>
          <th scope="col">{rowTitle}</th>
          <td class="bars" />
          {titles.map((title, at) => (
            <th key={title} scope="col" class="numeric">
              {titles.length > 1 && <i class="swatch" style={{ background: colorOf(at) }} />}
              {title}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map(({ name, values }, row) => (
          <tr key={row}>
            <th scope="row">{name}</th>
            <td class="bars">
              {values.map((value, at) => (
                <div key={titles[at]} style={{ width: `${(100 * value) / full}%`, background: colorOf(at) }} />
              ))}
            </td>
            {values.map((value, at) => (
              <td key={titles[at]} class="numeric">
                {format(value)}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
