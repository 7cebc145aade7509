import { countBelow } from "../core/arrays.js";
import type { Adjacency, Ahead } from "./adjacency.js";
import {
  consecutivePositions,
  type EdgeLists,
  type Lists,
  type Moments,
  momentAt,
  type OpenNodes,
} from "./edge-lists.js";

const FILL_BATCH = 4096;
/** A list is read whole to be cached, which is not worth it for one that would push out very many others. */
const LARGEST_SHARE = 1 / 16;

/**
 * The visible edges of nodes that have been asked for, decoded, within a budget. It fills until it is full and
 * evicts nothing: sampling meets the nodes of high degree first, and they are the ones worth keeping.
 * Positions mean what they mean in the store, so a draw is the same whether or not its node is here.
 */
export class NeighborCache {
  /** For each node: where its neighbours start in the arena (0 if they are not there), and how many there are. */
  private readonly places: Int32Array;
  private readonly arena: Int32Array;
  private readonly weights?: Float64Array;
  private readonly times?: Float64Array;
  private used = 1;

  constructor(
    private readonly adjacency: Adjacency,
    private readonly now: number,
    nodeCount: number,
    capacity: number,
  ) {
    this.places = new Int32Array(2 * nodeCount);
    this.arena = new Int32Array(capacity + 1);
    if (adjacency.relation.edge.weighted) this.weights = new Float64Array(capacity + 1);
    if (adjacency.relation.edge.timed) this.times = new Float64Array(capacity + 1);
  }

  /** Makes a cache of at most `bytes`, unless the table of places alone would take over half of that. */
  static within(
    bytes: number,
    adjacency: Adjacency,
    now: number,
    nodeCount: number,
    edgeCount: number,
  ): NeighborCache | undefined {
    if (16 * nodeCount > bytes) return undefined;
    const { weighted, timed } = adjacency.relation.edge;
    const edgeBytes = 4 + 8 * (Number(weighted) + Number(timed));
    const capacity = Math.min(Math.floor((bytes - 8 * nodeCount) / edgeBytes), edgeCount, 2 ** 30);
    return new NeighborCache(adjacency, now, nodeCount, capacity);
  }

  /** The degrees of `nodes`, if all of them are here. */
  degrees(nodes: Int32Array): Int32Array | undefined {
    const { places } = this;
    return nodes.every((node) => places[2 * node] !== 0) ? nodes.map((node) => places[2 * node + 1]) : undefined;
  }

  async open(nodes: Int32Array, before?: Moments, ahead?: Ahead): Promise<OpenNodes> {
    const { places, arena } = this;
    const starts = new Int32Array(nodes.length);
    const ends = new Int32Array(nodes.length);
    const bases = new Int32Array(nodes.length);
    let absent: number[] = [];
    const look = (row: number): void => {
      bases[row] = places[2 * nodes[row]];
      ends[row] = places[2 * nodes[row] + 1];
    };
    for (let row = 0; row < nodes.length; row++) look(row);
    for (let row = 0; row < nodes.length; row++) if (bases[row] === 0) absent.push(row);
    if (absent.length > 0 && this.used < 0.999 * arena.length) {
      for (let at = 0; at < absent.length; at += FILL_BATCH) {
        await this.admit(Int32Array.from(new Set(absent.slice(at, at + FILL_BATCH).map((row) => nodes[row]))));
      }
      absent.forEach(look);
      absent = absent.filter((row) => bases[row] === 0);
    }
    const stored = await this.adjacency.open(
      Int32Array.from(absent, (row) => nodes[row]),
      this.now,
      before instanceof Float64Array ? Float64Array.from(absent, (row) => before[row]) : before,
      ahead,
    );
    if (this.times && before !== undefined)
      for (let row = 0; row < nodes.length; row++)
        ends[row] = countBelow(this.times, momentAt(before, row), bases[row], bases[row] + ends[row]);

    for (const [at, row] of absent.entries()) ends[row] = stored.ends[at] - stored.starts[at];

    const read = async ({ offsets, values: positions }: Lists): Promise<EdgeLists> => {
      const values = new Int32Array(positions.length);
      for (let row = 0; row < nodes.length; row++) {
        const base = bases[row];
        if (base !== 0)
          for (let at = offsets[row]; at < offsets[row + 1]; at++) values[at] = arena[base + positions[at]];
      }
      const detail = (kept?: Float64Array): Float64Array | undefined => {
        if (!kept) return undefined;
        const column = new Float64Array(positions.length);
        for (let row = 0; row < nodes.length; row++)
          if (bases[row] !== 0)
            for (let at = offsets[row]; at < offsets[row + 1]; at++) column[at] = kept[bases[row] + positions[at]];
        return column;
      };
      const lists = { offsets, values, weights: detail(this.weights), times: detail(this.times) };
      const rest = { offsets: new Int32Array(absent.length + 1), values: [] as number[] };
      for (const [at, row] of absent.entries()) {
        for (let slot = offsets[row]; slot < offsets[row + 1]; slot++)
          rest.values.push(stored.starts[at] + positions[slot]);
        rest.offsets[at + 1] = rest.values.length;
      }
      const found = await stored.read({ offsets: rest.offsets, values: Int32Array.from(rest.values) });
      for (const [at, row] of absent.entries())
        for (const name of ["values", "weights", "times"] as const)
          lists[name]?.set(found[name]?.subarray(rest.offsets[at], rest.offsets[at + 1]) ?? [], offsets[row]);
      return lists;
    };
    return { starts, ends, read };
  }

  private async admit(nodes: Int32Array): Promise<void> {
    const largest = Math.max(1 << 16, this.arena.length * LARGEST_SHARE);
    const open = await this.adjacency.untorn((whole) =>
      this.adjacency.open(nodes, this.now, undefined, whole ?? { wholeUpTo: largest }),
    );
    const admitted: number[] = [];
    // Room is claimed before the read and published after it, so that calls which overlap cannot see half a list.
    const first = this.used;
    for (let row = 0; row < nodes.length; row++) {
      const degree = open.ends[row] - open.starts[row];
      if (open.heads[row].degree <= largest && this.used + degree <= this.arena.length) {
        admitted.push(row);
        this.used += degree;
      } else open.ends[row] = open.starts[row];
    }
    const { offsets, values, weights, times } = await open.read(
      consecutivePositions(open, Number.POSITIVE_INFINITY, "first"),
    );
    this.arena.set(values, first);
    this.weights?.set(weights ?? [], first);
    this.times?.set(times ?? [], first);
    for (const row of admitted) {
      this.places[2 * nodes[row]] = first + offsets[row];
      this.places[2 * nodes[row] + 1] = offsets[row + 1] - offsets[row];
    }
  }
}
