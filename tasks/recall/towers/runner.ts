import * as tf from "@tensorflow/tfjs-core";
import { concatenate, range } from "../../../core/arrays.js";
import { relation } from "../../../core/schema.js";
import type { GraphDataset } from "../../../gnn/graph-dataset.js";
import { historyBlocks } from "../../../gnn/layers/history-attention.js";
import { pathBlocks } from "../../../gnn/layers/metapath-attention.js";
import { type AttentionTrace, isHistoryPath, type TowerInputs, type Towers } from "../../../gnn/towers/towers.js";
import type { Moments } from "../../../graph-store/edge-lists.js";
import { numberHop } from "../../../graph-store/hop.js";
import type { FeatureCache } from "../../../sampling/row-source.js";
import type { Sample } from "../../../sampling/sample-spec.js";
import { concat } from "../../../tensor/arithmetic.js";
import { Matrix } from "../../../tensor/matrix.js";
import { gatherRows } from "../../../tensor/operators.js";
import { runPlan, type Sequel } from "../../../tensor/plan/recorder.js";
import { type Pass, scoring } from "../../../training/pass.js";
import type { Attended } from "./attention.js";
import { inputRows, startRows } from "./start-rows.js";
import { type Draw, type Reads, type Roots, readsOf, type Walk, Walker, WITHHELD } from "./walks.js";

const EMBED_BATCH = 4096;

/** Roots, with what the towers read of them. */
export interface Walked {
  roots: Roots;
  hasId: Float32Array;
  walks: Walk[];
}

interface EmbedOptions {
  /** Hears what each node's row depends on. */
  onReads?(node: number, reads: Reads): void;
  /** It is called only where one served pass makes every row. */
  sequel?: Sequel;
}

export function sliceRoots(roots: Roots, start: number, end: number): Roots {
  const { side, nodes, histories, withheld, visibility, describedAt } = roots;
  const before = visibility?.before;
  return {
    side,
    nodes: nodes.subarray(start, end),
    histories: histories?.slice(start, end),
    withheld: withheld?.subarray(start, end),
    visibility: { ...visibility, before: before instanceof Float64Array ? before.subarray(start, end) : before },
    describedAt: describedAt?.subarray(start, end),
  };
}

/** Feeds the towers from a graph. */
export class TowerRunner {
  private readonly walker: Walker;
  private starts?: FeatureCache;

  constructor(
    private readonly data: GraphDataset,
    readonly towers: Towers,
  ) {
    this.walker = new Walker(data.view, towers.plan, relation(data.graph.schema, towers.plan.target));
  }

  /** The walks around the roots of each batch, in order. The loader draws those of the next batches meanwhile. */
  async *walkAll<Batch extends { roots: Roots[]; seed: number }>(
    batches: Iterable<Batch>,
  ): AsyncGenerator<[Batch, Walked[]]> {
    const { walker, towers } = this;
    const waiting: { batch: Batch; sides: (Omit<Walked, "walks"> & { draws: Draw[] })[] }[] = [];
    function* draws(): Generator<Draw> {
      for (const batch of batches) {
        const sides = batch.roots.map((roots) => {
          // In training, an item's row is its index.
          const hasId = idMask(roots, (item) => !towers.unseen?.[item]);
          return { roots, hasId, draws: walker.drawsOf(roots, hasId, batch.seed) };
        });
        waiting.push({ batch, sides });
        yield* sides.flatMap((side) => side.draws);
      }
    }
    const samples: Sample<Draw>[] = [];
    const take = (): [Batch, Walked[]] => {
      const [{ batch, sides }] = waiting.splice(0, 1);
      const walksOf = ({ roots, draws }: (typeof sides)[number]): Walk[] =>
        walker.walksOf(roots, samples.splice(0, draws.length));
      return [batch, sides.map((side) => ({ ...side, walks: walksOf(side) }))];
    };
    for await (const sample of this.data.loader.sample(draws()))
      if (samples.push(sample) === waiting[0].sides.flatMap((side) => side.draws).length) yield take();
    // Where the histories are all that is read, nothing is drawn.
    while (waiting.length > 0) yield take();
  }

  /** [nodes, width + 1]. A node's row does not depend on the other nodes. */
  async embed(all: Roots, { onReads, sequel }: EmbedOptions = {}): Promise<Matrix> {
    const result = new Matrix(all.nodes.length, this.towers.plan.width + 1);
    for (let offset = 0; offset < result.rows; offset += EMBED_BATCH) {
      const walked = await this.walk(sliceRoots(all, offset, offset + EMBED_BATCH));
      const vectors = this.isServed(walked)
        ? this.embedServed(walked, result.rows <= EMBED_BATCH ? sequel : undefined)
        : this.feed([walked], (embed) => runPlan(() => embed(scoring)[0]));
      result.values.set((await vectors).values, offset * result.columns);
      if (onReads)
        for (const [row, node] of walked.roots.nodes.entries())
          onReads(node, readsOf(this.data.view, walked.walks, row, node));
    }
    return result;
  }

  /** The gates and attention of the pass by which `embed` makes one root's row. */
  async attend(root: Roots): Promise<Attended[]> {
    const walked = await this.walk(root);
    const kept: AttentionTrace = { attention: walked.walks.map(() => []) };
    const keep = (embed: (pass: Pass) => unknown): tf.Tensor[] =>
      tf.tidy(() => {
        embed(scoring);
        return [kept.gates as tf.Tensor, ...kept.attention.flat()];
      });
    const tensors = await this.feed([walked], keep, kept);
    try {
      const gates = await tensors[0].data();
      const attended: Attended[] = walked.walks.map(({ path }, at) => ({ path, gate: gates[1 + at], hops: [] }));
      for (const [at, { hops }] of walked.walks.entries())
        for (const [depth, hop] of hops.every(({ indexes }) => indexes.length > 0) ? hops.entries() : [])
          attended[at].hops.push({ ...hop, attention: await kept.attention[at][depth].data<"float32">() });
      return attended;
    } finally {
      tf.dispose(tensors);
    }
  }

  /** `compute` gets a function that gives the embeddings of each of `all`. */
  async feed<T>(
    all: Walked[],
    compute: (embed: (pass: Pass) => tf.Tensor2D[]) => T,
    kept?: AttentionTrace,
  ): Promise<T> {
    const { data, towers } = this;
    const parts = all.flatMap(({ roots, walks }): { nodes: Int32Array; before?: Moments }[] => [
      { nodes: this.walker.seedsOf(roots), before: roots.describedAt ?? roots.visibility?.before },
      ...walks.map(({ hops, before }) => ({ nodes: hops[hops.length - 1].sources, before })),
    ]);
    const nodes = concatenate(parts.map((part) => part.nodes));
    const { sources, indexes } = numberHop(new Int32Array(0), { offsets: new Int32Array(1), values: nodes });
    const past = await this.pastRows(nodes, parts);
    // A node that has changed since its time gets a row of its own, after those of today.
    const earlier = past?.places ?? new Int32Array(0);
    for (const [at, place] of earlier.entries()) indexes[place] = sources.length + at;
    const table = concatenate([sources, earlier.map((place) => nodes[place])]);
    let end = 0;
    const next = (length: number): Int32Array => {
      end += length;
      return indexes.subarray(end - length, end);
    };
    const inputs = all.map((walked) =>
      this.inputsOf(walked, next(walked.roots.nodes.length), ({ length }) => [next(length), table.length]),
    );
    const ids = await this.idRows(table);
    const embedWith = (rows?: () => tf.Tensor2D): T =>
      compute((pass) => {
        const nodeTable = { ids, inputs: rows?.() };
        const start = towers.start(nodeTable, pass);
        return all.map(({ roots }, at) =>
          towers.embed(roots.side, inputs[at], nodeTable, start, pass.about(this.walker.seedsOf(roots)), kept),
        );
      });
    if (towers.plan.inputs === 0) return embedWith();
    return data.rows.use(sources, (cached, rows) =>
      embedWith(() => {
        const today = rows ? gatherRows(cached, rows) : cached;
        return past && earlier.length > 0 ? tf.concat([today, past.rows.tensor()]) : today;
      }),
    );
  }

  /** For nodes of the view, their rows of the id embeddings, or -1. */
  async idRows(nodes: Int32Array): Promise<Int32Array> {
    const { plan, unseen } = this.towers;
    const rows = await this.data.idMapping.rowsOf(nodes);
    const ids = new Int32Array(rows.length).fill(-1);
    let start = 0;
    for (const { first, count } of plan.tables) {
      for (let at = 0; at < rows.length; at++) {
        const place = rows[at] - first;
        if (rows[at] >= first && place < count && !(start === 0 && unseen?.[place])) ids[at] = start + place;
      }
      start += count;
    }
    return ids;
  }

  /** `locate` gives the rows of a path's far end in a table, and that table's length. */
  private inputsOf(
    { roots, hasId, walks }: Walked,
    places: Int32Array,
    locate: (ends: Int32Array, path: number) => [rows: Int32Array, length: number],
  ): TowerInputs {
    return {
      roots: places,
      hasId,
      hasAttributes: hasId.map((_, at) => Number(!((roots.withheld?.[at] ?? 0) & WITHHELD.attributes))),
      paths: walks.map(({ hops }, at) => {
        const last = hops[hops.length - 1];
        const found = locate(last.sources, at);
        return this.towers.plan.history && "levels" in last
          ? historyBlocks(last, ...found)
          : pathBlocks(hops, ...found);
      }),
    };
  }

  /** Towers on a live graph no longer learn. So where no time is given, a node starts as it did in the last pass. */
  private isServed({ roots, walks }: Walked): boolean {
    const { view, device } = this.data;
    const hasTimes = (roots.describedAt ?? roots.visibility?.before) !== undefined || walks.some(hasTime);
    return view.grows && device.sharesMemory && !hasTimes && walks.length > 0;
  }

  /** The same as `feed` gives. The paths read their far ends in a cache, and the pass's own table has only the roots and their histories. */
  private async embedServed(walked: Walked, sequel?: Sequel): Promise<Matrix> {
    const { data, towers, walker } = this;
    const { side } = walked.roots;
    const endTypes = walker.paths.user.map(({ steps }) => steps[steps.length - 1].to);
    this.starts ??= startRows(data, towers, [...new Set(endTypes)], (nodes) => this.idRows(nodes));
    const seeds = walker.seedsOf(walked.roots);
    const ends = walked.walks.map(({ hops }) => hops[hops.length - 1].sources);
    const isNear = (path: number): boolean => isHistoryPath(towers.plan, side, towers.plan.paths[side][path]);
    const nearNodes = concatenate([seeds, ...ends.filter((_, path) => isNear(path))]);
    const [ids, rootRows] = await Promise.all([this.idRows(nearNodes), inputRows(data, towers, seeds)]);
    const all = concatenate(ends);
    return this.starts.use(all, (cached, slots = range(0, all.length)) => {
      const nearSlots = new Int32Array(nearNodes.length - seeds.length);
      let read = 0;
      let near = 0;
      const inputs = this.inputsOf(walked, range(0, seeds.length), ({ length }, path) => {
        read += length;
        const own = slots.subarray(read - length, read);
        if (!isNear(path)) return [own, cached.shape[0]];
        nearSlots.set(own, near);
        near += length;
        return [range(seeds.length + near - length, seeds.length + near), nearNodes.length];
      });
      return runPlan(() => {
        const start = towers.start({ ids: ids.subarray(0, seeds.length), inputs: rootRows?.tensor() }, scoring);
        const table = near > 0 ? concat([start.table, gatherRows(cached, nearSlots)], 0) : start.table;
        return towers.embed(side, inputs, { ids }, { table, described: start.described, ends: cached }, scoring);
      }, sequel);
    });
  }

  private async walk(roots: Roots): Promise<Walked> {
    const { walker, data } = this;
    const ids = roots.side === "item" ? await this.idRows(walker.seedsOf(roots)) : undefined;
    const hasId = idMask(roots, (_, at) => ids !== undefined && ids[at] >= 0);
    const draws = walker.drawsOf(roots, hasId, data.seed);
    const samples = await Promise.all(draws.map((draw) => data.loader.sampleOne(draw)));
    return { roots, hasId, walks: walker.walksOf(roots, samples) };
  }

  private async pastRows(
    nodes: Int32Array,
    parts: readonly { nodes: Int32Array; before?: Moments }[],
  ): Promise<{ places: Int32Array; rows: Matrix } | undefined> {
    const { inputs } = this.data;
    const hasTimes = parts.some(({ before }) => before !== undefined);
    if (!hasTimes || this.towers.plan.inputs === 0 || !inputs.state.readsHistory) return undefined;
    const times = new Float64Array(nodes.length);
    let start = 0;
    for (const { nodes: some, before = Number.POSITIVE_INFINITY } of parts) {
      if (typeof before === "number") times.fill(before, start, start + some.length);
      else times.set(before, start);
      start += some.length;
    }
    return inputs.pastRows(nodes, times);
  }
}

const hasTime = ({ before }: Walk): boolean => before !== undefined;

function idMask({ side, nodes, withheld }: Roots, isKnown: (node: number, at: number) => boolean): Float32Array {
  const mask = new Float32Array(nodes.length);
  for (let at = 0; side === "item" && at < mask.length; at++)
    mask[at] = Number(isKnown(nodes[at], at) && !((withheld?.[at] ?? 0) & WITHHELD.id));
  return mask;
}
