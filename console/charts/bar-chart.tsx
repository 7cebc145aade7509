import type { VNode } from "preact";
import { shortened } from "../format.js";
import { Axes, Figure, type Format, MARGIN, seriesColor } from "./figure.js";
import { scaleOf } from "./scale.js";

interface BarChartProps {
  label: string;
  /** One for each bar. */
  categories: readonly string[];
  series: { name: string; values: readonly number[] };
  xLabel: string;
  yLabel: string;
  format: Format;
}

const MAX_LETTERS = 14;
const HEIGHT = 220;

export function BarChart({
  label,
  categories,
  series: { name, values },
  xLabel,
  yLabel,
  format,
}: BarChartProps): VNode {
  const y = scaleOf([0, ...values], [HEIGHT - MARGIN.bottom, MARGIN.top], 4);
  const texts = categories.map((text) => shortened(text, MAX_LETTERS));
  const told = categories.slice(0, 30).map((text, at) => `${text}, ${format(values[at])}`);
  return (
    <Figure description={`${label}. ${name}: ${told.join("; ")}`} height={HEIGHT}>
      {(width) => {
        const band = (width - MARGIN.left - MARGIN.right) / categories.length;
        const bar = Math.min(48, 0.8 * band);
        const middle = (at: number): number => MARGIN.left + (at + 0.5) * band;
        const stride = Math.ceil((6.5 * Math.max(...texts.map(({ length }) => length)) + 8) / band);
        const xTicks = texts.flatMap((text, at): [number, string][] => (at % stride ? [] : [[middle(at), text]]));
        return (
          <>
            <Axes {...{ width, y, xTicks, xLabel, yLabel }} height={HEIGHT} formatY={format} />
            {values.map((value, at) => (
              <rect
                key={categories[at]}
                x={middle(at) - bar / 2}
                y={y.place(Math.max(0, value || 0))}
                width={Math.max(1, bar - 1)}
                height={value ? Math.max(1, Math.abs(y.place(value) - y.place(0))) : 0}
                rx={2}
                fill={seriesColor(0)}
              >
                <title>{`${categories[at]}: ${format(value)}`}</title>
              </rect>
            ))}
          </>
        );
      }}
    </Figure>
  );
}
