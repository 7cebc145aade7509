import { requireAddon } from "../core/addon.js";
import { largest, range, sum } from "../core/arrays.js";
import { largeArray } from "../core/large-arrays.js";
import { onThread } from "../core/tape.js";
import type { Matrix } from "./matrix.js";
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
    await onThread<SearchAddon>((later) => later.encodeVectors(...table));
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

  /** Several queries share each pass over the vectors, on a thread where they are worth one. */
  async topOfEach(queries: Matrix, wanted: Int32Array): Promise<Int32Array[]> {
    const { vectors, native } = this;
    if (!native) return Array.from(wanted, (count, row) => this.top(queries.row(row), count));
    const counts = wanted.map((count) => Math.min(count, vectors.rows));
    const found = new Int32Array(sum(counts));
    const search = (addon: SearchAddon): void =>
      addon.searchVectors(...native.table, queries.values, counts, false, NO_FILTER, found);
    if (queries.rows * vectors.values.length < THREAD_CODES) search(native.addon);
    else await onThread(search);
    let end = 0;
    return Array.from(counts, (count) => {
      end += count;
      return filled(found.subarray(end - count, end));
    });
  }
}

const filled = (rows: Int32Array): Int32Array => (rows.at(-1) === -1 ? rows.subarray(0, rows.indexOf(-1)) : rows);
