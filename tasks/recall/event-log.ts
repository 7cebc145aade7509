/**
 * Every user's events, read once from the store. They lie in parts, which go to scratch files where memory is short and are
 * only ever read in order. Workers take turns at ranges of users, and each keeps the parts of its own.
 */
import { range, sum } from "../../core/arrays.js";
import { coldArray, release } from "../../core/large-arrays.js";
import { type Progress, silent } from "../../core/progress.js";
import { keyOf, uniformAt } from "../../core/random.js";
import { SCAN_NODES } from "../../graph-store/graph.js";
import type { GraphView } from "../../sampling/graph-view.js";
import { SOLO, type Team } from "../../training/distributed/team.js";
import type { Behaviors } from "./behaviors.js";
import { areOnes, copyEvents, degreeOf, emptyEvents, type Interactions, joinEvents, keepEvents } from "./events.js";
import { readDisliked, readEdges } from "./histories.js";

/** In events: what a range of users has on average, and the most that a sample has. Neither depends on the memory budget. */
export const LOG_SIZES = { range: 2_000_000, sample: 20_000_000 };
const WEIGHT_SAMPLE = 10_000;

/** The events of the users from `first` on. */
export interface LogPart extends Interactions {
  first: number;
}

export interface LogOptions {
  /** Weights are read as an earlier model read them. */
  usualWeights?: number[];
  team?: Team;
  progress?: Progress;
}

async function usualWeightsOf(view: GraphView, { target, all }: Behaviors): Promise<number[]> {
  const userCount = view.graph.nodeCount(target.from);
  const stride = Math.ceil(userCount / WEIGHT_SAMPLE);
  const sampled = range(0, Math.ceil(userCount / stride)).map((at) => at * stride);
  const medians: number[] = [];
  for (const { step } of all) {
    const drawn = step.edge.weighted ? await readEdges(view, step, sampled, {}, 50) : undefined;
    const positive = Float64Array.from(drawn?.weights ?? []).filter((weight) => weight > 0);
    medians.push(positive.sort()[positive.length >> 1] ?? 1);
  }
  return medians;
}

export class EventLog {
  readonly userCount: number;
  readonly itemCount: number;
  /** For each behaviour, how many edges each item has, whatever their weights. */
  readonly stored: Int32Array[];
  /** The number of events, over all workers. */
  size = 0;
  /** For each range of users, its parts. Another worker's range has none here. */
  private readonly ranges: LogPart[][] = [];
  /** It stands for every column of weights or levels that has nothing else. */
  private ones = new Float32Array(0);

  private constructor(
    private readonly view: GraphView,
    readonly behaviors: Behaviors,
    private readonly seed: number,
    readonly team: Team,
  ) {
    this.userCount = view.graph.nodeCount(behaviors.target.from);
    this.itemCount = view.graph.nodeCount(behaviors.target.to);
    this.stored = behaviors.all.map(() => new Int32Array(this.itemCount));
  }

  /** Runs `work` on the log, and then frees it. */
  static async use<T>(
    view: GraphView,
    behaviors: Behaviors,
    seed: number,
    { usualWeights, team = SOLO, progress = silent }: LogOptions,
    work: (log: EventLog) => Promise<T>,
  ): Promise<T> {
    const { counts } = view.graph;
    // The store may be taking updates, so workers that each read these might not agree.
    const { usual, edges } = await team.fromLeader("the log's size", async () => ({
      usual: usualWeights ?? (await usualWeightsOf(view, behaviors)),
      edges: sum(behaviors.all.map(({ step: { name, edge } }) => counts.edges[name] * (edge.undirected ? 2 : 1))),
    }));
    const all = behaviors.all.map((each, at) => ({ ...each, usualWeight: usual[at] }));
    const log = new EventLog(view, { ...behaviors, all }, seed, team);
    try {
      await log.read(edges, progress);
      return await work(log);
    } finally {
      release(...log.ranges.flat().map(({ items }) => items));
    }
  }

  get usualWeights(): number[] {
    return this.behaviors.all.map(({ usualWeight }) => usualWeight);
  }

  /** What `work` makes of each part, in the order of the users. A part's own worker does it, and all get the result. */
  async *map<T>(topic: string, work: (part: LogPart) => T): AsyncGenerator<T> {
    const turns = this.team.map(
      (at) => `${topic} ${at}`,
      this.ranges.keys(),
      async (at) => this.ranges[at].map(work),
    );
    for await (const [, results] of turns) yield* results;
  }

  /** All the events of a random share of the users, and of those that are `included`. A short log is its own sample. */
  async sample(included: Iterable<number> = []): Promise<Interactions> {
    const share = Math.min(1, LOG_SIZES.sample / this.size);
    const key = keyOf(this.seed, "sample");
    const wanted = new Set(included);
    const isDrawn = ({ first }: LogPart, row: number): boolean =>
      uniformAt(key, first + row) < share || wanted.has(first + row);
    const drawnOf = (part: LogPart): Uint8Array =>
      new Uint8Array(part.offsets.length - 1).map((_, row) => Number(isDrawn(part, row)));
    const sizeOf = (part: LogPart): number =>
      drawnOf(part).reduce((total, drawn, row) => total + drawn * degreeOf(part, row), 0);
    let size = 0;
    for await (const count of this.map("sizing the sample", sizeOf)) size += count;
    const offsets = new Int32Array(this.userCount + 1);
    const events = emptyEvents(size, this.behaviors.target.edge.timed);
    const sampleOf = (part: LogPart): LogPart => {
      const drawn = drawnOf(part);
      return keepEvents(part, (row) => drawn[row] === 1);
    };
    for await (const part of this.map("sampling", sampleOf)) append(part, { ...events, offsets }, part.first);
    return { ...events, offsets, share: share < 1 ? size / this.size : 1 };
  }

  private async read(edges: number, progress: Progress): Promise<void> {
    const { team, userCount } = this;
    const blocks = Math.ceil(((userCount / SCAN_NODES) * LOG_SIZES.range) / Math.max(1, edges));
    const length = SCAN_NODES * Math.max(1, blocks);
    for (let first = 0; first < userCount; first += length) this.ranges.push([]);
    const turns = team.map(
      (at) => `reading events ${at}`,
      this.ranges.keys(),
      (at) => this.readRange(at * length, Math.min(userCount, (at + 1) * length), this.ranges[at]),
    );
    for await (const [at, size] of turns) {
      this.size += size;
      progress.step("Reading events", at + 1, this.ranges.length);
    }
    const workers = team.gather("items' edges", this.stored);
    for (const [kind, totals] of this.stored.entries())
      totals.set(totals.map((_, item) => workers.reduce((total, stored) => total + stored[kind][item], 0)));
  }

  /** Adds to `parts`, and returns the number of events. A range of heavy users makes several. */
  private async readRange(start: number, end: number, parts: LogPart[]): Promise<number> {
    let blocks: LogPart[] = [];
    let size = 0;
    for (let first = start; first < end; first += SCAN_NODES) {
      const block = await this.readBlock(range(first, Math.min(end, first + SCAN_NODES)));
      blocks.push(block);
      size += block.items.length;
      if (size < 2 * LOG_SIZES.range && first + SCAN_NODES < end) continue;
      parts.push(this.packed(blocks));
      blocks = [];
      size = 0;
    }
    return sum(parts.map(({ items }) => items.length));
  }

  private async readBlock(users: Int32Array): Promise<LogPart> {
    const { view, behaviors, stored } = this;
    const [first] = users;
    const lists = await Promise.all(behaviors.all.map(({ step }) => readEdges(view, step, users)));
    for (const [kind, { values }] of lists.entries())
      for (let at = 0; at < values.length; at++) stored[kind][values[at]]++;
    const disliked = await readDisliked(view, behaviors, users);
    return { ...joinEvents(behaviors, lists, disliked, keyOf(this.seed, "ties", first)), first };
  }

  /** Blocks of users that follow each other, in one buffer: times, items, offsets, and any weights and levels that are not all 1. */
  private packed(blocks: readonly LogPart[]): LogPart {
    const [{ first, times }] = blocks;
    const size = sum(blocks.map(({ items }) => items.length));
    const users = sum(blocks.map(({ offsets }) => offsets.length - 1));
    const varied = (["weights", "levels"] as const).filter((name) => !blocks.every((block) => areOnes(block[name])));
    const { buffer } = coldArray(Int32Array, size * ((times ? 3 : 1) + varied.length) + users + 1);
    const start = times ? 8 * size : 0;
    if (this.ones.length < size) this.ones = new Float32Array(2 * size).fill(1);
    const part: LogPart = {
      first,
      times: times && new Float64Array(buffer, 0, size),
      items: new Int32Array(buffer, start, size),
      offsets: new Int32Array(buffer, start + 4 * size, users + 1),
      weights: this.ones.subarray(0, size),
      levels: this.ones.subarray(0, size),
    };
    for (const [at, name] of varied.entries())
      part[name] = new Float32Array(buffer, start + 4 * ((1 + at) * size + users + 1), size);
    for (const block of blocks) append(block, part, block.first - first);
    return part;
  }
}

/** Writes `users` from a row on. The rows before it are written. */
function append(users: Interactions, into: Interactions, row: number): void {
  const start = into.offsets[row];
  for (let at = 1; at < users.offsets.length; at++) into.offsets[row + at] = start + users.offsets[at];
  copyEvents(users, into, start);
}

/** `EventLog.sample`, for a caller that needs nothing else of the log. */
export function readSample(
  view: GraphView,
  behaviors: Behaviors,
  seed: number,
  { included, ...options }: LogOptions & { included?: Iterable<number> } = {},
): Promise<Interactions> {
  return EventLog.use(view, behaviors, seed, options, (log) => log.sample(included));
}
