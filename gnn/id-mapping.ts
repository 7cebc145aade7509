import { setImmediate } from "node:timers/promises";
import { z } from "zod";
import { batches, concatenate, grown, range } from "../core/arrays.js";
import { enlarged, largeArray } from "../core/large-arrays.js";
import { bytesShape } from "../core/shapes.js";
import type { Graph } from "../graph-store/graph.js";
import type { GraphView } from "../sampling/graph-view.js";
import type { Matrix } from "../tensor/matrix.js";
import { IdIndex, lineEnd } from "./id-index.js";

/** The nodes that a model was trained on, by external id, since a reload renumbers them. */
export const idMappingShape = z.object({
  generation: z.string(),
  /** In the view's order. */
  types: z.array(z.object({ type: z.string(), count: z.int(), ids: bytesShape })),
});
export type IdMappingState = z.output<typeof idMappingShape>;

/** A row for each node that a model was trained on. */
type FrozenTable = Pick<Matrix, "columns" | "pickRows">;

const NEWCOMER_FANOUT = 100;

/** Among a type's places: a node whose id has not been looked at, and one that is known to be new. */
const UNSEEN = 0;
const NEWCOMER = -1;

/** Ids as JSON strings, each ended by a line break. */
export const pack = (ids: readonly string[]): Buffer =>
  Buffer.from(ids.map((id) => `${JSON.stringify(id)}\n`).join(""));

/** Packs ids as they come, so that no more than a batch of them is on the heap. */
export class IdPacker {
  private bytes = new Uint8Array(0);
  private length = 0;

  add(ids: readonly string[]): void {
    const packed = pack(ids);
    this.bytes = enlarged(this.bytes, this.length + packed.length);
    this.bytes.set(packed, this.length);
    this.length += packed.length;
  }

  get packed(): Uint8Array {
    return Buffer.from(this.bytes.buffer, 0, this.length);
  }
}

export async function packIds(graph: Graph, type: string, nodes: Int32Array): Promise<Uint8Array> {
  const packer = new IdPacker();
  for (const [batch] of batches(nodes, 4096)) packer.add(await graph.idsOf(type, batch));
  return packer.packed;
}

/** Today's index for each packed id, or -1, a batch at a time. A deleted node keeps its own, as it does in a process that saw it go. */
async function* findBatches(graph: Graph, type: string, ids: Uint8Array): AsyncGenerator<Int32Array> {
  const count = graph.nodeCount(type);
  // A server goes on answering meanwhile.
  for (const batch of idBatches(ids))
    yield (await graph.lookUp(type, batch).finally(setImmediate)).map((index) => (index < count ? index : -1));
}

export async function findPacked(graph: Graph, type: string, ids: Uint8Array): Promise<Int32Array> {
  const parts: Int32Array[] = [];
  for await (const nodes of findBatches(graph, type, ids)) parts.push(nodes);
  return concatenate(parts);
}

export function* idBatches(ids: Uint8Array): Generator<string[]> {
  const bytes = Buffer.from(ids.buffer, ids.byteOffset, ids.length);
  for (let start = 0, end = 0; start < bytes.length; start = end) {
    end = lineEnd(bytes, Math.min(start + (1 << 14), bytes.length - 1));
    const lines = bytes.subarray(start, end - 1).toString();
    yield JSON.parse(`[${lines.replaceAll("\n", ",")}]`);
  }
}

/** The nodes of one type that a model was trained on: `count` rows of its tables, from `first`. */
class TrainedNodes {
  /** The nodes below this have their indexes from training. */
  private unmoved: number;
  /** For each node from there on: its place among those of training, plus 1. */
  private places = new Int32Array(0);
  private index?: Promise<IdIndex>;

  constructor(
    private readonly graph: Graph,
    readonly type: string,
    private readonly first: number,
    readonly count: number,
    /** Absent in training itself. */
    private readonly ids?: Uint8Array,
  ) {
    this.unmoved = count;
  }

  /** After a load, which renumbers them. */
  async findAgain(ids: Uint8Array): Promise<void> {
    const places = largeArray(Int32Array, this.graph.nodeCount(this.type));
    let place = 0;
    for await (const nodes of findBatches(this.graph, this.type, ids))
      for (let at = 0; at < nodes.length; at++, place++) if (nodes[at] >= 0) places[nodes[at]] = place + 1;
    this.unmoved = 0;
    this.places = places;
  }

  /** Looks up the ids of nodes that it has not met. An id that has left the graph gets a new index if it comes back. */
  async recognize(nodes: Int32Array): Promise<void> {
    const { graph, type, ids, unmoved, places } = this;
    const unseen = nodes.filter((node) => node >= unmoved && (places[node - unmoved] ?? UNSEEN) === UNSEEN);
    if (!ids || unseen.length === 0) return;
    this.index ??= IdIndex.of(ids, this.count);
    const index = await this.index;
    for (const [batch] of batches(unseen, 4096)) {
      for (const [at, id] of (await graph.idsOf(type, batch)).entries()) {
        // An index is given out before its id is written.
        if (id === "") continue;
        const place = index.placeOf(pack([id]));
        this.places = grown(this.places, batch[at] - unmoved + 1);
        this.places[batch[at] - unmoved] = place < 0 ? NEWCOMER : place + 1;
      }
    }
  }

  /** For a node that has been through `recognize`. */
  rowOf(node: number): number {
    const place = node < this.unmoved ? node : (this.places[node - this.unmoved] ?? UNSEEN) - 1;
    return place < 0 ? -1 : this.first + place;
  }

  /** In the order of training. They are read from the graph, so one that has been erased since is empty. */
  async packedIds(): Promise<Uint8Array> {
    const { graph, type, ids } = this;
    const packer = new IdPacker();
    for (let first = 0; !ids && first < this.count; first += 4096)
      packer.add(await graph.idsOf(type, range(first, Math.min(this.count, first + 4096))));
    for (const batch of ids ? idBatches(ids) : []) {
      const nodes = await graph.lookUp(type, batch);
      packer.add(batch.map((id, at) => (nodes[at] < 0 ? "" : id)));
    }
    return packer.packed;
  }
}

/** Finds today's nodes in tables that were computed over the whole graph, and frozen, when a model was trained. */
export class IdMapping {
  private readonly trained: TrainedNodes[] = [];
  /** Whether the view's numbers are the rows. */
  private readonly isAsTrained: boolean;
  private readonly generation: string;

  /** Without `saved`, the model is trained on the nodes that the view has. */
  constructor(
    private readonly view: GraphView,
    private readonly seed: number,
    saved?: IdMappingState,
  ) {
    const { graph } = view;
    let first = 0;
    for (const [at, type] of view.types.entries()) {
      const count = saved?.types[at].count ?? graph.nodeCount(type);
      this.trained.push(new TrainedNodes(graph, type, first, count, saved?.types[at].ids));
      first += count;
    }
    this.generation = saved?.generation ?? graph.generation;
    const hasSameNodes = this.trained.every(({ type, count }) => count === graph.nodeCount(type));
    this.isAsTrained = this.generation === graph.generation && hasSameNodes && !view.grows;
  }

  static async restore(view: GraphView, seed: number, saved: IdMappingState): Promise<IdMapping> {
    const mapping = new IdMapping(view, seed, saved);
    if (saved.generation !== view.graph.generation)
      for (const [at, { ids }] of saved.types.entries()) await mapping.trained[at].findAgain(ids);
    return mapping;
  }

  async state(): Promise<IdMappingState> {
    const state: IdMappingState = { generation: this.generation, types: [] };
    for (const nodes of this.trained)
      state.types.push({ type: nodes.type, count: nodes.count, ids: await nodes.packedIds() });
    return state;
  }

  /** Each node's row in frozen tables, or -1 for a newcomer. */
  async rowsOf(nodes: Int32Array): Promise<Int32Array> {
    if (this.isAsTrained) return nodes;
    const found = new Int32Array(nodes.length);
    for (const [at, { rows, nodes: local }] of this.view.byType(nodes).entries()) {
      const trained = this.trained[at];
      await trained.recognize(local);
      for (let each = 0; each < rows.length; each++) found[rows[each]] = trained.rowOf(local[each]);
    }
    return found;
  }

  /** Each node's row of a frozen table. A newcomer gets the mean of its known neighbours' rows, or else zeros. */
  async read(table: FrozenTable, nodes: Int32Array): Promise<Matrix> {
    const rows = await this.rowsOf(nodes);
    if (!rows.includes(-1)) return table.pickRows(rows);
    const result = table.pickRows(rows.map((row) => Math.max(0, row)));
    const newcomers = range(0, nodes.length).filter((at) => rows[at] < 0);
    for (const [places] of batches(newcomers, 4096)) {
      const batch = places.map((at) => nodes[at]);
      const { offsets, values } = await this.view.neighbors(batch, NEWCOMER_FANOUT, this.seed, -1);
      const neighborRows = await this.rowsOf(values);
      for (const [at, place] of places.entries()) {
        const known = neighborRows.subarray(offsets[at], offsets[at + 1]).filter((row) => row >= 0);
        const out = result.row(place).fill(0);
        for (const [cell, value] of table.pickRows(known).values.entries())
          out[cell % table.columns] += value / known.length;
      }
    }
    return result;
  }

  /** Of nodes that have been `read`, those whose rows depend on their neighbours' attributes: newcomers, where the view filters neighbours. */
  volatile(nodes: Int32Array): Int32Array {
    if (this.isAsTrained || this.view.plan.where === undefined) return new Int32Array(0);
    return concatenate(
      this.view
        .byType(nodes)
        .map(({ rows, nodes: local }, at) =>
          rows.filter((_, each) => this.trained[at].rowOf(local[each]) < 0).map((row) => nodes[row]),
        ),
    );
  }
}
