import { requireAddon } from "../core/addon.js";
import { largest, range, sum } from "../core/arrays.js";
import { largeArray } from "../core/large-arrays.js";
import { onThread } from "../core/tape.js";
import type { Matrix } from "./matrix.js";
import type { Sequel } from "./plan/recorder.js";
import { rowProducts } from "./row-products.js";

/** native/search.cc describes these. */
type Table = [
  vectors: Float32Array,
  columns: number,
  codes: Uint8Array,
  order: Int32Array,
  lasts: Float32Array,
  groups: Float32Array,
];

interface SearchAddon {
  encodeVectors(...table: Table): void;
  searchVectors(
    ...args: [
      ...Table,
      queries: Float32Array,
      counts: Int32Array,
      isFiltered: boolean,
      allowed: Uint8Array,
      out: Int32Array,
    ]
  ): void;
}

export interface PreparedSearch {
  /** For the pass that computes the queries, so that one native call does both. */
  sequel?: Sequel;
  topOfEach(queries: Matrix): Promise<Int32Array[]>;
}

const GROUP = 256;
/** A scan of fewer codes than this, over all its queries, is over before a thread would have answered. */
const THREAD_CODES = 4_000_000;
const NO_FILTER = new Uint8Array(0);

/** The rows of a matrix that have the largest products with a query: just what `largest` gives of `rowProducts`. */
export class ExactSearch {
  private constructor(
    private readonly vectors: Matrix,
    private readonly native?: { addon: SearchAddon; table: Table },
  ) {}

  /** Its codes take a quarter of the memory of the vectors, which must not change. It is fastest where their last column is a bias. */
  static async of(vectors: Matrix): Promise<ExactSearch> {
    const addon = requireAddon<SearchAddon>();
    if (!addon || vectors.values.length === 0) return new ExactSearch(vectors);
    const { values, rows, columns } = vectors;
    const groups = Math.ceil(rows / GROUP);
    const table: Table = [
      values,
      columns,
      largeArray(Uint8Array, groups * GROUP * 2 * Math.floor(columns / 2)),
      new Int32Array(groups * GROUP),
      new Float32Array(groups * GROUP),
      new Float32Array(4 * groups),
    ];
    await onThread<SearchAddon>((later) => later.encodeVectors(...table), { givesWay: true });
    return new ExactSearch(vectors, { addon, table });
  }

  /** `allowed` is 1 for each row that may be given. Rows past its end may not. */
  top(query: Float32Array, count: number, allowed?: Uint8Array): Int32Array {
    const { vectors, native } = this;
    if (!native) {
      const products = rowProducts(query, vectors, range(0, vectors.rows));
      return largest(allowed ? products.map((value, row) => (allowed[row] ? value : Number.NaN)) : products, count);
    }
    const found = new Int32Array(Math.min(count, vectors.rows));
    const counts = Int32Array.of(found.length);
    native.addon.searchVectors(...native.table, query, counts, allowed !== undefined, allowed ?? NO_FILTER, found);
    return filled(found);
  }

  /** For as many queries as there are `wanted` counts. They share each pass over the vectors, on a thread where they are worth one. */
  prepare(wanted: Int32Array): PreparedSearch {
    const { vectors, native } = this;
    if (!native)
      return { topOfEach: async (queries) => Array.from(wanted, (count, row) => this.top(queries.row(row), count)) };
    const counts = wanted.map((count) => Math.min(count, vectors.rows));
    const found = new Int32Array(sum(counts));
    const isLong = counts.length * vectors.values.length >= THREAD_CODES;
    let isMade = false;
    const search = (addon: SearchAddon, queries: Float32Array): void => {
      addon.searchVectors(...native.table, queries, counts, false, NO_FILTER, found);
      isMade = true;
    };
    const topOfEach = async ({ values }: Matrix): Promise<Int32Array[]> => {
      if (!isLong) search(native.addon, values);
      else if (!isMade) await onThread((addon: SearchAddon) => search(addon, values));
      let end = 0;
      return Array.from(counts, (count) => {
        end += count;
        return filled(found.subarray(end - count, end));
      });
    };
    return { sequel: isLong ? search : undefined, topOfEach };
  }
}

const filled = (rows: Int32Array): Int32Array => (rows.at(-1) === -1 ? rows.subarray(0, rows.indexOf(-1)) : rows);
