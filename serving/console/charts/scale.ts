export interface Scale {
  /** From a value to a pixel, and back. */
  place(value: number): number;
  valueAt(pixel: number): number;
  ticks: number[];
}

function roundTicks(low: number, high: number, count: number): number[] {
  const rough = (high - low) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((each) => each * power >= rough) ?? 10);
  const first = Math.floor(low / step);
  return Array.from({ length: Math.ceil(high / step) - first + 1 }, (_, at) =>
    Number(((first + at) * step).toPrecision(12)),
  );
}

/** Spans `values` with about `count` round ticks, from one pixel to another. */
export function scaleOf(values: number[], [from, to]: [number, number], count: number, isLog = false): Scale {
  const [forwards, backwards] = isLog ? [Math.log10, (power: number) => 10 ** power] : [Number, Number];
  const known = values.map((value) => forwards(value)).filter(Number.isFinite);
  const least = known.reduce((a, b) => Math.min(a, b), known[0] ?? 0);
  const most = known.reduce((a, b) => Math.max(a, b), least);
  const marks = roundTicks(least, most - least > 1e-9 * Math.abs(most) ? most : least + (Math.abs(least) || 1), count);
  const [low, high] = isLog
    ? [Math.floor(marks[0]), Math.ceil(marks[marks.length - 1])]
    : [marks[0], marks[marks.length - 1]];
  return {
    place: (value) => from + ((forwards(value) - low) / (high - low)) * (to - from),
    valueAt: (pixel) => backwards(low + ((pixel - from) / (to - from)) * (high - low)),
    ticks: (isLog ? [...new Set([low, ...marks.filter(Number.isInteger), high])] : marks).map((mark) =>
      backwards(mark),
    ),
  };
}
