import { concatenate, range } from "../core/arrays.js";

/** The pattern of a sparse matrix: row r has the entries `offsets[r]` up to `offsets[r + 1]`, in the columns `indexes`. */
export class Csr {
  private flipped?: Transposed;
  private owners?: Int32Array;
  private byRow?: Csr;

  constructor(
    readonly offsets: Int32Array,
    readonly indexes: Int32Array,
    readonly columns: number,
  ) {}

  /** The matrix whose row i has one entry, in column `picks[i]`. */
  static picking(picks: Int32Array, columns: number): Csr {
    return new Csr(range(0, picks.length + 1), picks, columns);
  }

  static ofLists(lists: readonly ArrayLike<number>[], columns: number): Csr {
    const offsets = new Int32Array(lists.length + 1);
    for (const [row, { length }] of lists.entries()) offsets[row + 1] = offsets[row] + length;
    return new Csr(offsets, concatenate(lists), columns);
  }

  get rows(): number {
    return this.offsets.length - 1;
  }

  get entries(): number {
    return this.indexes.length;
  }

  /** The columns of one row's entries. */
  row(row: number): Int32Array {
    return this.indexes.subarray(this.offsets[row], this.offsets[row + 1]);
  }

  degree(row: number): number {
    return this.offsets[row + 1] - this.offsets[row];
  }

  /** The row of each entry. */
  get entryRows(): Int32Array {
    if (!this.owners) {
      const { offsets } = this;
      const owners = new Int32Array(this.entries);
      for (let row = 0; row + 1 < offsets.length; row++)
        for (let at = offsets[row]; at < offsets[row + 1]; at++) owners[at] = row;
      this.owners = owners;
    }
    return this.owners;
  }

  /** The same entries by column (CSC). Backward passes read it, so that no two threads add to one row. */
  get transposed(): Transposed {
    this.flipped ??= transpose(this);
    return this.flipped;
  }

  /** The matrix whose row r names this one's entries in row r. It is transposed at no cost. */
  entriesByRow(): Csr {
    if (this.byRow) return this.byRow;
    const { entries, entryRows } = this;
    const counting = range(0, entries + 1);
    const order = counting.subarray(0, entries);
    const byRow = new Csr(this.offsets, order, entries);
    byRow.flipped = { csr: new Csr(counting, entryRows, this.rows), order };
    byRow.owners = entryRows;
    byRow.byRow = byRow;
    this.byRow = byRow;
    return byRow;
  }

  /** The matrix whose row c names this one's entries in column c. */
  entriesByColumn(): Csr {
    const { csr, order } = this.transposed;
    return new Csr(csr.offsets, order, this.entries);
  }

  /** The first entry of each row that has any. */
  firstEntries(): Csr {
    const offsets = new Int32Array(this.offsets.length);
    const indexes = new Int32Array(this.rows);
    for (let row = 0; row < indexes.length; row++) {
      offsets[row + 1] = offsets[row];
      if (this.degree(row) > 0) indexes[offsets[row + 1]++] = this.indexes[this.offsets[row]];
    }
    return new Csr(offsets, indexes.subarray(0, offsets[this.rows]), this.columns);
  }

  /** The same entries, with column c renamed to `names[c]`. */
  renamed(names: Int32Array, columns: number): Csr {
    const { indexes } = this;
    const renamed = new Int32Array(indexes.length);
    for (let at = 0; at < renamed.length; at++) renamed[at] = names[indexes[at]];
    return new Csr(this.offsets, renamed, columns);
  }
}

export interface Transposed {
  csr: Csr;
  /** For each of its entries, the entry of the original. */
  order: Int32Array;
}

function transpose({ offsets, indexes, rows, columns }: Csr): Transposed {
  const starts = new Int32Array(columns + 2);
  for (let at = 0; at < indexes.length; at++) starts[indexes[at] + 2]++;
  for (let column = 2; column < starts.length; column++) starts[column] += starts[column - 1];
  const owners = new Int32Array(indexes.length);
  const order = new Int32Array(indexes.length);
  for (let row = 0; row < rows; row++) {
    for (let at = offsets[row]; at < offsets[row + 1]; at++) {
      const place = starts[indexes[at] + 1]++;
      owners[place] = row;
      order[place] = at;
    }
  }
  return { csr: new Csr(starts.subarray(0, columns + 1), owners, rows), order };
}
