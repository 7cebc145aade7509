/** Features' outputs as a ranker with a fixed vocabulary reads them. */
import { badInput } from "../core/errors.js";
import { Csr } from "../tensor/csr.js";
import { Matrix } from "../tensor/matrix.js";
import type { BuiltFeature, Entries, RawValue } from "./extractors/extractor.js";
import type { FeatureSet } from "./feature-set.js";

/** A feature that a model reads. Every number and every id has an index: the numbers first, and then each field's ids. */
export interface Placed extends Pick<BuiltFeature, "kind" | "isWide" | "target" | "length"> {
  name: string;
  /** Its first index, and how many it has. */
  start: number;
  size: number;
  /** Whether some training rows lacked it. */
  mayBeMissing?: boolean;
}

export interface Layout {
  numbers: Placed[];
  fields: Placed[];
  /** The number of dense columns, and of all indexes. */
  width: number;
  size: number;
}

export interface Samples {
  /** [rows, width], with NaN for a missing value. */
  numbers: Matrix;
  /** Row `row × fields + field` has that field's indexes. */
  entries: Csr;
  values: Float32Array;
}

const MAX_INDEXES = 2 ** 26;

export function layoutOf({ used, plan }: FeatureSet): Layout {
  const layout: Layout = { numbers: [], fields: [], width: 0, size: 0 };
  for (const side of ["numbers", "fields"] as const) {
    for (const { name, place, kind, size, isWide, target, length } of used) {
      if ((kind === "number" || kind === "vector") !== (side === "numbers")) continue;
      const { mayBeMissing } = plan.features[place];
      layout[side].push({ name, kind, start: layout.size, size, isWide, target, length, mayBeMissing });
      layout.size += size;
    }
    if (side === "numbers") layout.width = layout.size;
  }
  if (layout.size === 0)
    throw badInput(
      "The features are empty in every row.",
      "Give the table more columns, or list others under `features`.",
    );
  if (layout.size > MAX_INDEXES)
    throw badInput(`The features have ${layout.size} ids in all.`, `Use fewer buckets: the limit is ${MAX_INDEXES}.`);
  return layout;
}

export class SampleEncoder {
  readonly layout: Layout;
  /** For each of the layout's numbers and fields, its feature's place. */
  private readonly places: Record<"numbers" | "fields", number[]>;

  constructor(readonly features: FeatureSet) {
    this.layout = layoutOf(features);
    const placeOf = ({ name }: Placed): number => features.plan.features.findIndex((each) => each.name === name);
    this.places = { numbers: this.layout.numbers.map(placeOf), fields: this.layout.fields.map(placeOf) };
  }

  async encode(rows: readonly (readonly RawValue[])[]): Promise<Samples> {
    const { layout, places } = this;
    const builder = new SamplesBuilder(rows.length, layout);
    const { values } = builder.numbers;
    for (const [row, outputs] of (await this.features.transform(rows)).entries()) {
      for (let at = 0; at < layout.numbers.length; at++) {
        const output = outputs[places.numbers[at]];
        const cell = row * layout.width + layout.numbers[at].start;
        if (typeof output === "number") values[cell] = Math.max(-3e38, Math.min(3e38, output));
        else if (output !== null) values.set(output as Float32Array, cell);
      }
      for (let at = 0; at < layout.fields.length; at++) {
        const output = outputs[places.fields[at]] as number | Entries | null;
        const { start } = layout.fields[at];
        if (typeof output === "number") builder.add(start + output, 1);
        else if (output)
          for (let place = 0; place < output.ids.length; place++)
            builder.add(start + output.ids[place], output.values[place]);
        builder.endField();
      }
    }
    return builder.finish();
  }
}

/** Gathers rows, a field at a time. */
export class SamplesBuilder {
  readonly numbers: Matrix;
  private readonly offsets = [0];
  private readonly indexes: number[] = [];
  private readonly values: number[] = [];

  constructor(
    rows: number,
    private readonly layout: Layout,
  ) {
    this.numbers = new Matrix(rows, layout.width);
    this.numbers.values.fill(Number.NaN);
  }

  add(index: number, value: number): void {
    this.indexes.push(index);
    this.values.push(value);
  }

  endField(): void {
    this.offsets.push(this.indexes.length);
  }

  /** Adds a field of one row of other samples. */
  copyField({ entries: { offsets, indexes }, values }: Samples, row: number, field: number): void {
    const cell = row * this.layout.fields.length + field;
    for (let at = offsets[cell]; at < offsets[cell + 1]; at++) this.add(indexes[at], values[at]);
    this.endField();
  }

  finish(): Samples {
    const entries = new Csr(new Int32Array(this.offsets), new Int32Array(this.indexes), this.layout.size);
    return { numbers: this.numbers, entries, values: new Float32Array(this.values) };
  }
}

/** Samples made of rows of others. */
export function gatherSamples(layout: Layout, picks: readonly (readonly [from: Samples, row: number])[]): Samples {
  const builder = new SamplesBuilder(picks.length, layout);
  for (const [at, [from, row]] of picks.entries()) {
    if (layout.width > 0) builder.numbers.values.set(from.numbers.row(row), at * layout.width);
    for (let field = 0; field < layout.fields.length; field++) builder.copyField(from, row, field);
  }
  return builder.finish();
}

/** One row as (index, value) pairs. A number that is missing has none. */
export interface ReadyRow {
  indexes: number[];
  values: number[];
}

export function readyRow({ fields }: Layout, { numbers, entries, values }: Samples, row: number): ReadyRow {
  const present = [...numbers.row(row).entries()].filter(([, value]) => !Number.isNaN(value));
  const first = entries.offsets[row * fields.length];
  const end = entries.offsets[(row + 1) * fields.length];
  return {
    indexes: [...present.map(([index]) => index), ...entries.indexes.subarray(first, end)],
    values: [...present.map(([, value]) => value), ...values.subarray(first, end)],
  };
}
