import { createRequire } from "node:module";
import type * as USearch from "usearch";
import { range } from "../../core/arrays.js";
import type { Progress } from "../../core/progress.js";
import type { Matrix } from "../../tensor/matrix.js";

/** Up to this many items, reading them all is as quick as an index, and exact. */
export const MAX_EXACT_ITEMS = 30_000;
const SHAPE = { connectivity: 24, expansion_add: 128, expansion_search: 256 };
const ADD_BATCH = 8192;

const usearch = (): typeof USearch => createRequire(import.meta.url)("usearch");

/** The rows of `vectors` that have the largest products with `query`, best first. */
export function searchExactly(vectors: Matrix, query: Float32Array, count: number): Int32Array {
  if (vectors.rows === 0) return new Int32Array(0);
  const { exactSearch, MetricKind } = usearch();
  return Int32Array.from(
    exactSearch(vectors.values, query, vectors.columns, Math.min(count, vectors.rows), MetricKind.IP, 1).keys,
    Number,
  );
}

/** Approximate search by inner product, in usearch's HNSW graph. */
export class VectorIndex {
  private readonly index: USearch.Index;

  private constructor(dimensions: number) {
    const { Index, MetricKind, ScalarKind } = usearch();
    this.index = new Index({ ...SHAPE, dimensions, metric: MetricKind.IP, quantization: ScalarKind.F16, multi: false });
  }

  static build(vectors: Matrix, progress: Progress): VectorIndex {
    const built = new VectorIndex(vectors.columns);
    for (let start = 0; start < vectors.rows; start += ADD_BATCH) {
      const end = Math.min(vectors.rows, start + ADD_BATCH);
      built.index.add(
        BigUint64Array.from(range(start, end), BigInt),
        vectors.values.slice(start * vectors.columns, end * vectors.columns),
        0,
      );
      progress.step("Indexing items", end, vectors.rows);
    }
    return built;
  }

  static load(path: string, dimensions: number): VectorIndex {
    const loaded = new VectorIndex(dimensions);
    loaded.index.load(path);
    return loaded;
  }

  save(path: string): void {
    this.index.save(path);
  }

  search(query: Float32Array, count: number): Int32Array {
    return Int32Array.from(this.index.search(query, count, 1).keys, Number);
  }
}
