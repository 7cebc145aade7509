import type { VNode } from "preact";
import { shortened } from "../format.js";
import type { Tone } from "../parts/layout.js";
import { Figure, type Format } from "./figure.js";
import { scaleOf } from "./scale.js";

export interface Interval {
  name: string;
  value: number;
  /** An end that is missing runs to the edge. */
  low?: number | null;
  high?: number | null;
  tone?: Tone;
}

interface IntervalChartProps {
  label: string;
  rows: Interval[];
  format: Format;
}

const [ROW, SIDE] = [44, 32];
/** The width of a broad letter of a label, in pixels. */
const LETTER = 8;

/** Differences, against an upright line at zero. */
export function IntervalChart({ label, rows, format }: IntervalChartProps): VNode {
  const height = ROW * rows.length + 26;
  const values = [0, ...rows.flatMap(({ low, value, high }) => [low ?? value, value, high ?? value])];
  const textOf = ({ name, value, low, high }: Interval): string =>
    `${name}: ${format(value)}${low == null || high == null ? "" : ` (${format(low)} to ${format(high)})`}`;
  /** A long name gives way to its figures. */
  const room = (row: Interval, width: number): number =>
    Math.max(6, Math.floor(width / LETTER) - textOf({ ...row, name: "" }).length);
  return (
    <Figure description={[label, ...rows.map(textOf)].join(". ")} height={height}>
      {(width) => {
        const x = scaleOf(values, [SIDE, width - SIDE], Math.max(3, width / 100));
        return (
          <>
            {x.ticks.map((tick) => (
              <g key={tick} transform={`translate(${x.place(tick)} 0)`}>
                <line class="rule" y2={height - 22} />
                <text y={height - 6} text-anchor="middle">
                  {format(tick)}
                </text>
              </g>
            ))}
            {rows.map((row, at) => (
              <g
                key={row.name}
                transform={`translate(0 ${ROW * at + 30})`}
                style={{ color: `var(--${row.tone ?? "accent"})` }}
              >
                <text class="name" y={-13}>
                  {textOf({ ...row, name: shortened(row.name, room(row, width)) })}
                </text>
                <line
                  class="line"
                  x1={row.low == null ? 0 : x.place(row.low)}
                  x2={row.high == null ? width : x.place(row.high)}
                />
                <line class="marker" x1={x.place(0)} x2={x.place(0)} y1={-8} y2={14} />
                <circle cx={x.place(row.value)} r={4.5} fill="currentColor" />
              </g>
            ))}
          </>
        );
      }}
    </Figure>
  );
}
