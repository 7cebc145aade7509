import { setImmediate } from "node:timers/promises";
import { batches, concatenate, range } from "../core/arrays.js";
import type { Graph } from "../graph-store/graph.js";
import type { GraphView } from "../graph-store/graph-view.js";
import type { Matrix } from "../tensor/matrix.js";

/** The nodes that a model was trained on, by external id, since a reload renumbers them. */
export interface NodeMemoryState {
  generation: string;
  /** In the view's order. */
  types: { type: string; count: number; ids: Uint8Array }[];
}

const NEWCOMER_FANOUT = 100;

/** Ids as JSON strings, each ended by a line break. */
export async function packIds(graph: Graph, type: string, nodes: Int32Array): Promise<Uint8Array> {
  const chunks: Buffer[] = [];
  for (const [batch] of batches(nodes, 4096))
    chunks.push(Buffer.from((await graph.idsOf(type, batch)).map((id) => `${JSON.stringify(id)}\n`).join("")));
  return Buffer.concat(chunks);
}

/** Today's index for each packed id, or -1. A deleted node keeps its own, as it does in a process that saw it go. */
export async function findPacked(graph: Graph, type: string, ids: Uint8Array): Promise<Int32Array> {
  const parts: Int32Array[] = [];
  // A server goes on answering meanwhile.
  for (const batch of idBatches(ids)) parts.push(await graph.lookUp(type, batch).finally(setImmediate));
  const count = graph.nodeCount(type);
  return concatenate(parts).map((index) => (index < count ? index : -1));
}

function* idBatches(ids: Uint8Array): Generator<string[]> {
  const bytes = Buffer.from(ids.buffer, ids.byteOffset, ids.length);
  for (let start = 0, end = 0; start < bytes.length; start = end) {
    end = bytes.indexOf("\n", Math.min(start + (1 << 14), bytes.length - 1)) + 1;
    yield JSON.parse(`[${bytes.toString("utf8", start, end - 1).replaceAll("\n", ",")}]`);
  }
}

/** Finds today's nodes in tables that were computed over the whole graph, and frozen, when a model was trained. */
export class NodeMemory {
  /** `rows` has each node's row, or -1 for a newcomer. Without it, the graph is the one that was trained on. */
  constructor(
    private readonly view: GraphView,
    private readonly seed: number,
    private readonly rows?: Int32Array,
  ) {}

  static async restore(view: GraphView, seed: number, { generation, types }: NodeMemoryState): Promise<NodeMemory> {
    const isSame = generation === view.graph.generation;
    if (isSame && types.every(({ type, count }) => count === view.graph.nodeCount(type)))
      return new NodeMemory(view, seed);
    const rows = new Int32Array(view.nodeCount).fill(-1);
    let row = 0;
    for (const { type, count, ids } of types) {
      for (const index of isSame ? range(0, count) : await findPacked(view.graph, type, ids)) {
        if (index >= 0 && index < view.graph.nodeCount(type)) rows[view.firstOf(type) + index] = row;
        row++;
      }
    }
    return new NodeMemory(view, seed, rows);
  }

  static async remember({ graph, types }: GraphView): Promise<NodeMemoryState> {
    const state: NodeMemoryState = { generation: graph.generation, types: [] };
    for (const type of types)
      state.types.push({
        type,
        count: graph.nodeCount(type),
        ids: await packIds(graph, type, range(0, graph.nodeCount(type))),
      });
    return state;
  }

  /** Each node's row in frozen tables, or -1 for a newcomer. */
  rowsOf(nodes: Int32Array): Int32Array {
    const { rows } = this;
    return rows ? nodes.map((node) => rows[node]) : nodes;
  }

  /** Each node's row of a frozen table. A newcomer gets the mean of its known neighbours' rows, or else zeros. */
  async read(table: Matrix, nodes: Int32Array): Promise<Matrix> {
    const { rows } = this;
    if (!rows) return table.pickRows(nodes);
    const result = table.pickRows(nodes.map((node) => Math.max(0, rows[node])));
    for (const [places] of batches(
      range(0, nodes.length).filter((at) => rows[nodes[at]] < 0),
      4096,
    )) {
      const { offsets, values } = await this.view.neighbors(
        places.map((at) => nodes[at]),
        NEWCOMER_FANOUT,
        this.seed,
        -1,
      );
      for (const [at, place] of places.entries()) {
        const known = values.subarray(offsets[at], offsets[at + 1]).filter((neighbor) => rows[neighbor] >= 0);
        const out = result.row(place).fill(0);
        for (const neighbor of known)
          for (const [column, value] of table.row(rows[neighbor]).entries()) out[column] += value / known.length;
      }
    }
    return result;
  }
}
