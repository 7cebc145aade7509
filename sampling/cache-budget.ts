import { memoryFor } from "../core/memory.js";
import type { Graph } from "../graph-store/graph.js";
import type { NeighborSampler } from "../graph-store/neighbor-sampler.js";

/** Input rows, bags of terms, the sampling thread's neighbours, and this thread's. */
const SHARES = { rows: 0.6, bags: 0.05, thread: 0.15, neighbors: 0.2 };
/** Unless a size is given. Rows in a file cost an epoch a few percent, and would otherwise be most of a job's memory. */
const PRIVATE_ROW_BYTES = 256 * 2 ** 20;

/**
 * The memory for the caches of every model that is given it. A live graph's neighbours are kept once for them all. Rows
 * depend on a model's encoder, so each member has an even share for them, which changes as members come and go.
 */
export class CacheBudget {
  private readonly members = new Set<() => void>();
  private readonly samplers = new WeakMap<Graph, Map<string, NeighborSampler>>();

  readonly bytes: number;
  /** A job's input rows go to a scratch file if together they are larger than this, even where they would fit. */
  readonly privateRowBytes: number;

  constructor(given?: number) {
    this.bytes = given ?? memoryFor("caches");
    this.privateRowBytes = given ?? PRIVATE_ROW_BYTES;
  }

  bytesFor(use: keyof typeof SHARES): number {
    return (SHARES[use] * this.bytes) / (use === "neighbors" ? 1 : Math.max(1, this.members.size));
  }

  /** `resize` is called whenever the member's share changes. Returns the way to leave. */
  join(resize: () => void): () => void {
    const tellAll = (): void => {
      for (const each of this.members) each();
    };
    this.members.add(resize);
    tellAll();
    return () => {
      if (this.members.delete(resize)) tellAll();
    };
  }

  /** The one cached sampler for a relation of a live graph. */
  liveSampler(graph: Graph, relation: string, make: () => NeighborSampler): NeighborSampler {
    const known = this.samplers.get(graph) ?? new Map<string, NeighborSampler>();
    const sampler = known.get(relation) ?? make();
    this.samplers.set(graph, known.set(relation, sampler));
    return sampler;
  }
}
