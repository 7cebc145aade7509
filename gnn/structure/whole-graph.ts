import { createHash } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import { countBelow, range, sum } from "../../core/arrays.js";
import { coldCopier, release } from "../../core/large-arrays.js";
import { type Progress, silent } from "../../core/progress.js";
import type { Lists } from "../../graph-store/edge-lists.js";
import type { GraphView } from "../../sampling/graph-view.js";
import type { Team } from "../../training/distributed/team.js";
import { NodeRanges, type OwnRange } from "../node-ranges.js";
import { spread } from "./spread.js";

/** Graph-wide computations see at most this many of a node's neighbours in each relation. */
export const WHOLE_FANOUT = 10_000;
/** Blocks are packed into arrays of this length. */
const SEGMENT = 2 ** 23;
/** Timers get a turn after this many blocks, so that leases are renewed. */
const BLOCKS_A_TURN = 256;

/** A block's neighbours. Its offsets start at 0, so no count of the whole graph's edges has to fit in 32 bits. */
export type EdgeBlock = OwnRange & Lists;

export interface StepOptions {
  regulariser?: number;
  keep?: number;
}

/** A view's edges, for iterations that read them all many times. Each worker holds those of its own nodes, in scratch files if need be. */
export class WholeGraph {
  private readonly starts: number[];

  private constructor(
    readonly ranges: NodeRanges,
    readonly team: Team,
    readonly blocks: readonly EdgeBlock[],
    /** The number of (node, neighbour) pairs, over all workers. */
    readonly entries: number,
    /** It stands for every node's list, whatever the number of workers. */
    readonly digest: string,
  ) {
    this.starts = blocks.map(({ start }) => start);
  }

  static async read(view: GraphView, seed: number, team: Team, progress: Progress = silent): Promise<WholeGraph> {
    const ranges = new NodeRanges(view, team);
    const blocks: EdgeBlock[] = [];
    const expected = Math.ceil((view.edgeCount + view.nodeCount) / team.size) + 1024;
    const kept = coldCopier<Int32Array>(Int32Array, Math.min(SEGMENT, expected), expected);
    let entries = 0;
    // Each block's hash covers its place, so adding them up in any order loses nothing.
    let digest = 0n;
    for (const block of ranges.blocks()) {
      progress.step("Reading edges", block.place, ranges.countOf());
      const { offsets, values } = await view.neighbors(range(block.start, block.end), WHOLE_FANOUT, seed, -1);
      blocks.push({ ...block, offsets: kept(offsets), values: kept(values) });
      entries += values.length;
      const hash = createHash("sha256").update(`${block.start} ${block.end}\n`).update(offsets).update(values);
      digest += BigInt(`0x${hash.digest("hex")}`);
      if (blocks.length % BLOCKS_A_TURN === 0) await setImmediate();
    }
    progress.step("Reading edges", 1, 1);
    const all = await team.meet("the edges", { entries, digest });
    const total = all.reduce((digests, each) => digests + each.digest, 0n);
    return new WholeGraph(ranges, team, blocks, sum(all.map((each) => each.entries)), total.toString(16));
  }

  get nodeCount(): number {
    return this.ranges.nodeCount;
  }

  /** Nothing, for a node of another worker's. */
  ownDegree(node: number): number | undefined {
    const block = this.blocks[countBelow(this.starts, node + 1) - 1];
    if (!block || node >= block.end) return undefined;
    return block.offsets[node - block.start + 1] - block.offsets[node - block.start];
  }

  /** One step of spread.ts, from a row for every node to a row for every node. */
  async step(source: Int32Array, out: Int32Array): Promise<void> {
    await this.spreadInto(source, out, "start", {});
    this.ranges.join("a step over the edges", out);
  }

  /** The same, where `out` has rows for this worker's nodes alone. */
  ownStep(source: Int32Array, out: Int32Array, options: StepOptions): Promise<void> {
    return this.spreadInto(source, out, "place", options);
  }

  release(): void {
    for (const { offsets, values } of this.blocks) release(offsets, values);
  }

  private async spreadInto(
    source: Int32Array,
    out: Int32Array,
    by: "start" | "place",
    { regulariser = 0, keep = 0 }: StepOptions,
  ): Promise<void> {
    const words = source.length / this.nodeCount;
    for (const [at, block] of this.blocks.entries()) {
      const rows = out.subarray(block[by] * words, (block[by] + block.end - block.start) * words);
      spread(block.offsets, block.values, block.start, source, words, regulariser, keep, rows);
      if ((at + 1) % BLOCKS_A_TURN === 0) await setImmediate();
    }
  }
}
