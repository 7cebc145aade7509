/** Rows as the keys that they hold. */
import { numberKeys } from "../../training/sparse/key-kernels.js";

export interface KeyedRows {
  count: number;
  /** Row r's entries run from `offsets[r]` to `offsets[r + 1]`. An entry is the place of its key, and a value. */
  offsets: Int32Array;
  places: Int32Array;
  values: Float32Array;
  /** The distinct keys, and the feature that each is of. */
  keys: Int32Array;
  fields: Int32Array;
}

function doubled<T extends Int32Array | Float32Array>(values: T): T {
  const larger = new (values.constructor as new (length: number) => T)(2 * values.length);
  larger.set(values);
  return larger;
}

/** Gathers rows. What `finish` returns is good until the next row is added. */
export class KeyedRowsBuilder {
  private offsets = [0];
  private entries = 0;
  private keys = new Int32Array(512);
  private values = new Float32Array(256);
  private fields = new Int32Array(256);
  private places = new Int32Array(256);

  get count(): number {
    return this.offsets.length - 1;
  }

  add(low: number, high: number, value: number, field: number): void {
    this.reserve(1);
    this.keys[2 * this.entries] = low;
    this.keys[2 * this.entries + 1] = high;
    this.values[this.entries] = value;
    this.fields[this.entries++] = field;
  }

  /** For each of the fields `own`: the key of one row in its column of `columns`, with its salt. */
  addAcross(columns: readonly Int32Array[], row: number, own: Int32Array, salts: Int32Array): void {
    this.reserve(own.length);
    const { keys, values, fields, entries } = this;
    for (let at = 0; at < own.length; at++) {
      const column = columns[at];
      keys[2 * (entries + at)] = column[2 * row] ^ salts[2 * own[at]];
      keys[2 * (entries + at) + 1] = column[2 * row + 1] ^ salts[2 * own[at] + 1];
      values[entries + at] = 1;
      fields[entries + at] = own[at];
    }
    this.entries += own.length;
  }

  endRow(): void {
    this.offsets.push(this.entries);
  }

  finish(): KeyedRows {
    const { count, entries } = this;
    const [places, offsets] = [this.places.subarray(0, entries), new Int32Array(this.offsets)];
    const distinct = numberKeys(this.keys.subarray(0, 2 * entries), this.fields.subarray(0, entries), places);
    [this.offsets, this.entries] = [[0], 0];
    const [keys, fields] = [this.keys.subarray(0, 2 * distinct), this.fields.subarray(0, distinct)];
    return { count, offsets, places, values: this.values.subarray(0, entries), keys, fields };
  }

  private reserve(more: number): void {
    while (this.entries + more > this.values.length) {
      [this.places, this.values] = [doubled(this.places), doubled(this.values)];
      [this.keys, this.fields] = [doubled(this.keys), doubled(this.fields)];
    }
  }
}
