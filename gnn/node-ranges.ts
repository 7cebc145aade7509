import { countBelow } from "../core/arrays.js";
import type { GraphView } from "../sampling/graph-view.js";
import type { Span, Workers } from "../training/distributed/workers.js";

export const MAX_BLOCK_NODES = 1024;
const MIN_BLOCKS = 8;

/** Consecutive nodes of this worker's. */
export interface OwnRange extends Span {
  /** The place of the first among all of its nodes. */
  place: number;
}

/**
 * Which of a view's nodes each worker owns: a range of each type, since types differ far more in their degrees than ranges do.
 * A worker keeps its rows in the view's order with no gaps, so for a worker alone, a node's place is its number.
 */
export class NodeRanges {
  readonly nodeCount: number;
  readonly own: OwnRange[] = [];
  /** Ranges end at multiples of this within a type, so that work done a block at a time is the same for any number of workers. */
  private readonly blockNodes: number;
  /** Where each range starts, type after type and worker after worker, and where the last ends. */
  private readonly bounds: number[];

  /** `view` does not grow. Nodes from `limit` on are nobody's. */
  constructor(
    view: GraphView,
    readonly workers: Workers,
    limit = view.nodeCount,
  ) {
    const { size, rank } = workers;
    this.nodeCount = limit;
    this.blockNodes = Math.min(MAX_BLOCK_NODES, Math.floor(view.nodeCount / MIN_BLOCKS) + 1);
    const starts = view.types.flatMap((type) => {
      const blocks = Math.ceil(view.graph.nodeCount(type) / this.blockNodes);
      return Array.from(
        { length: size },
        (_, at) => view.firstOf(type) + Math.floor((at * blocks) / size) * this.blockNodes,
      );
    });
    this.bounds = [...starts, limit].map((bound) => Math.min(bound, limit));
    let place = 0;
    for (const span of this.spansOf(rank)) {
      this.own.push({ ...span, place });
      place += span.end - span.start;
    }
  }

  countOf(rank = this.workers.rank): number {
    return this.spansOf(rank).reduce((total, { start, end }) => total + end - start, 0);
  }

  ownerOf(node: number): number {
    return (countBelow(this.bounds, node + 1) - 1) % this.workers.size;
  }

  /** For one of this worker's nodes. */
  placeOf(node: number): number {
    let at = 0;
    while (node >= this.own[at].end) at++;
    return this.own[at].place + node - this.own[at].start;
  }

  *blocks(): Generator<OwnRange> {
    for (const { start, end, place } of this.own)
      for (let first = start; first < end; first += this.blockNodes)
        yield { start: first, end: Math.min(end, first + this.blockNodes), place: place + first - start };
  }

  /** This worker's nodes, `size` at a time, each batch with the place of its first. */
  *batches(size: number): Generator<[nodes: Int32Array, place: number]> {
    for (let first = 0, count = this.countOf(); first < count; first += size) {
      const nodes = new Int32Array(Math.min(size, count - first));
      for (const { start, end, place } of this.own)
        for (let at = Math.max(first, place); at < Math.min(first + nodes.length, place + end - start); at++)
          nodes[at - first] = start + at - place;
      yield [nodes, first];
    }
  }

  /** `whole` has a row for every node, and each worker has written its own. Afterwards each has them all. */
  join(topic: string, whole: ArrayBufferView): void {
    const { size } = this.workers;
    const spans = this.bounds.slice(1).map((end, at) => ({ start: this.bounds[at], end }));
    for (let at = 0; at < spans.length; at += size)
      this.workers.share(topic, whole, this.nodeCount, spans.slice(at, at + size));
  }

  /** Fills `whole` with every worker's `own` rows. */
  gather<Values extends Int32Array | Float32Array>(topic: string, own: Values, whole: Values): void {
    const width = whole.length / this.nodeCount;
    for (const { start, end, place } of this.own)
      if (end > start) whole.set(own.subarray(place * width, (place + end - start) * width), start * width);
    this.join(topic, whole);
  }

  private spansOf(rank: number): Span[] {
    const { bounds, workers } = this;
    const spans: Span[] = [];
    for (let at = rank; at + 1 < bounds.length; at += workers.size)
      spans.push({ start: bounds[at], end: bounds[at + 1] });
    return spans;
  }
}
