/** A synthetic click log. Each field's values follow a power law, and each value has a hidden weight. */
import { createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import { keyOf, mix, Random, uniformAt } from "../../core/random.js";
import { sigmoid } from "../../training/metrics.js";

export interface LogOptions {
  fields: number;
  /** The number of values of the largest field. The smallest has 10. */
  largest: number;
  /** Another world has other hidden weights. */
  world?: number;
  seed?: number;
  /** So many fields, from the first, hold whole numbers. */
  numbers?: number;
}

export interface Click {
  label: number;
  values: string[];
}

export function* clickLog(rows: number, options: LogOptions): Generator<Click> {
  const { fields, largest, world = 0, seed = 0, numbers = 0 } = options;
  const random = new Random(seed, "click log");
  const logSizes = Array.from({ length: fields }, (_, at) =>
    Math.log(10 * (largest / 10) ** (at / Math.max(1, fields - 1))),
  );
  const keys = logSizes.map((_, at) => keyOf(world, at));
  for (let row = 0; row < rows; row++) {
    let margin = -1.8;
    const values = logSizes.map((logSize, field) => {
      const value = Math.floor(Math.exp(random.uniform() * logSize));
      margin += (4.5 * (uniformAt(keys[field], value) - 0.5)) / Math.sqrt(fields);
      return field < numbers ? String(value) : `v${(mix(field, value) >>> 0).toString(36)}`;
    });
    yield { label: Number(random.uniform() < sigmoid(margin)), values };
  }
}

export const messageOf = ({ label, values }: Click): Record<string, unknown> => ({
  label,
  ...Object.fromEntries(values.map((value, at) => [`f${at}`, value])),
});

/**
 * As CSV, with `quote` around each id; or for a name that ends in .vw in Vowpal Wabbit's format, with a namespace for all
 * and each field's number before its value.
 */
export async function writeLog(path: string, clicks: Iterable<Click>, quote = ""): Promise<void> {
  const isVw = path.endsWith(".vw");
  const isId = (value: string): boolean => value.startsWith("v");
  const feature = (value: string, at: number): string => (isId(value) ? at + value : `n${at}:${value}`);
  const cell = (value: string): string => (isId(value) ? quote + value + quote : value);
  function* text(): Generator<string> {
    let [lines, isFirst] = ["", true];
    for (const { label, values } of clicks) {
      if (isFirst && !isVw) lines = `label,${values.map((_, at) => `f${at}`)}\n`;
      isFirst = false;
      lines += isVw
        ? `${2 * label - 1} | ${values.map(feature).join(" ")}\n`
        : `${label},${quote ? values.map(cell) : values}\n`;
      if (lines.length < 1 << 16) continue;
      yield lines;
      lines = "";
    }
    yield lines;
  }
  await pipeline(text, createWriteStream(path));
}
