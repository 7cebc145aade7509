import { createRequire } from "node:module";
import type * as USearch from "usearch";
import { range } from "../../core/arrays.js";
import type { Progress } from "../../core/progress.js";
import type { Matrix } from "../../tensor/matrix.js";

/** Up to this many items, `ExactSearch` is little slower than the index, which misses much where no item stands out. */
export const MAX_EXACT_ITEMS = 1_000_000;
const SHAPE = { connectivity: 24, expansion_add: 128 };
/** A larger graph needs a wider search to find as much. */
const expansionFor = (count: number): number => (count > 300_000 ? 256 : 128);
const ADD_BATCH = 8192;

const usearch = (): typeof USearch => createRequire(import.meta.url)("usearch");

/** Approximate search by inner product, in usearch's HNSW graph. */
export class VectorIndex {
  private readonly index: USearch.Index;

  private constructor({ rows, columns: dimensions }: Matrix) {
    const { Index, MetricKind, ScalarKind } = usearch();
    this.index = new Index({
      ...SHAPE,
      expansion_search: expansionFor(rows),
      dimensions,
      metric: MetricKind.IP,
      quantization: ScalarKind.F16,
      multi: false,
    });
  }

  static build(vectors: Matrix, progress: Progress): VectorIndex {
    const built = new VectorIndex(vectors);
    for (let start = 0; start < vectors.rows; start += ADD_BATCH) {
      const end = Math.min(vectors.rows, start + ADD_BATCH);
      built.index.add(
        BigUint64Array.from(range(start, end), BigInt),
        vectors.values.slice(start * vectors.columns, end * vectors.columns),
        // Threads that add to a graph of a few items can leave one that no search reaches. 0 is every core.
        start === 0 ? 1 : 0,
      );
      progress.step("Indexing items", end, vectors.rows);
    }
    return built;
  }

  /** `vectors` are those that it was built from. */
  static load(path: string, vectors: Matrix): VectorIndex {
    const loaded = new VectorIndex(vectors);
    loaded.index.load(path);
    return loaded;
  }

  save(path: string): void {
    this.index.save(path);
  }

  search(query: Float32Array, count: number): Int32Array {
    const { keys } = this.index.search(query, count, 1);
    const halves = new Int32Array(keys.buffer, keys.byteOffset, 2 * keys.length);
    return range(0, keys.length).map((at) => halves[2 * at]);
  }
}
