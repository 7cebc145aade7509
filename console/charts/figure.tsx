import "./charts.css";
import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Scale } from "./scale.js";

export type Format = (value: number) => string;

export const MARGIN = { left: 52, right: 20, top: 24, bottom: 40 };

export const seriesColor = (at: number): string => `var(--series-${(at % 6) + 1})`;

interface FigureProps {
  /** What a screen reader says instead of the drawing. */
  description: string;
  height: number;
  legend?: string[];
  onPick?(pixel: number, width: number): void;
  children(width: number): ComponentChildren;
}

/** A drawing as wide as its place, in real pixels, so that its text keeps its size on a phone. */
export function Figure({ description, height, legend = [], onPick, children }: FigureProps): VNode {
  const [box, [width, setWidth]] = [useRef<HTMLDivElement>(null), useState(0)];
  useLayoutEffect(() => {
    const element = box.current as HTMLDivElement;
    const observer = new ResizeObserver(() => setWidth(element.clientWidth));
    observer.observe(element);
    setWidth(element.clientWidth);
    return () => observer.disconnect();
  }, []);
  const pick = (event: PointerEvent): void => {
    if (event.buttons === 1) onPick?.(event.clientX - (box.current?.getBoundingClientRect().left ?? 0), width);
  };
  return (
    <div class={`chart ${onPick ? "pickable" : ""}`} ref={box}>
      <svg role="img" aria-label={description} width="100%" height={height} onPointerDown={pick} onPointerMove={pick}>
        {width > 0 && children(width)}
      </svg>
      {legend.length > 1 && (
        <ul class="row legend">
          {legend.map((name, at) => (
            <li key={name}>
              <i class="swatch" style={{ background: seriesColor(at) }} />
              {name}
            </li>
          ))}
        </ul>
      )}
    </div>
  );
}

interface AxesProps {
  width: number;
  height: number;
  y: Scale;
  formatY: Format;
  xTicks: [pixel: number, text: string][];
  xLabel?: string;
  yLabel?: string;
}

export function Axes({ width, height, y, formatY, xTicks, xLabel, yLabel }: AxesProps): VNode {
  return (
    <g>
      {y.ticks.map((tick) => (
        <g key={tick} transform={`translate(0 ${y.place(tick)})`}>
          <line class="rule" x1={MARGIN.left} x2={width - MARGIN.right} />
          <text x={MARGIN.left - 8} dy="0.32em" text-anchor="end">
            {formatY(tick)}
          </text>
        </g>
      ))}
      {xTicks.map(([pixel, text]) => (
        <text key={pixel} x={pixel} y={height - MARGIN.bottom + 17} text-anchor="middle">
          {text}
        </text>
      ))}
      <text x={(MARGIN.left + width - MARGIN.right) / 2} y={height - 4} text-anchor="middle">
        {xLabel}
      </text>
      <text y={11}>{yLabel}</text>
    </g>
  );
}
