/** Encoded rows, as every ranking model reads them. */
import { Csr } from "../tensor/csr.js";
import { Matrix } from "../tensor/matrix.js";
import type { OutputKind } from "./extractors/extractor.js";

/** A feature that a model reads. Every number and every id has an index: the numbers first, and then each field's ids. */
export interface Placed {
  name: string;
  kind: OutputKind;
  /** Its first index, and how many it has. */
  start: number;
  size: number;
  isWide?: boolean;
  target?: string;
  length?: number;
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
  const [first, end] = [entries.offsets[row * fields.length], entries.offsets[(row + 1) * fields.length]];
  return {
    indexes: [...present.map(([index]) => index), ...entries.indexes.subarray(first, end)],
    values: [...present.map(([, value]) => value), ...values.subarray(first, end)],
  };
}
