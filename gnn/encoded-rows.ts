import { range } from "../core/arrays.js";
import { coldArray, largeArray, release } from "../core/large-arrays.js";
import type { Progress } from "../core/progress.js";
import type { Watch } from "../graph-store/watch.js";
import type { GraphView } from "../sampling/graph-view.js";
import { Matrix } from "../tensor/matrix.js";
import type { Workers } from "../training/distributed/workers.js";
import { NodeRanges } from "./node-ranges.js";

type Encode = (nodes: Int32Array, into: Matrix, slots: Int32Array) => Promise<void>;

/**
 * Every node's encoded attributes and degrees, made in one pass over the store. It is for a job that reads more rows than
 * its cache holds, again and again and in no order: copying a row from here costs a twentieth of encoding it.
 */
export class EncodedRows {
  private readonly table: Matrix;
  /** 1 for a node that has changed since. */
  private readonly isStale: Uint8Array;
  private readonly watch: Watch;

  private constructor(
    view: GraphView,
    width: number,
    private readonly encode: Encode,
  ) {
    this.table = new Matrix(view.nodeCount, width, coldArray(Float32Array, view.nodeCount * width));
    this.isStale = largeArray(Uint8Array, view.nodeCount);
    this.watch = view.watch((nodes) => {
      if (!nodes) this.isStale.fill(1);
      else for (const node of nodes) this.isStale[node] = 1;
    });
  }

  /** `view` does not grow. Each worker encodes its own nodes. */
  static async of(
    view: GraphView,
    width: number,
    encode: Encode,
    workers: Workers,
    progress: Progress,
  ): Promise<EncodedRows> {
    const rows = new EncodedRows(view, width, encode);
    const ranges = new NodeRanges(view, workers);
    for (const { start, end, place } of ranges.blocks()) {
      progress.step("Encoding attributes", place, ranges.countOf());
      await encode(range(start, end), rows.table, range(start, end));
    }
    progress.step("Encoding attributes", 1, 1);
    ranges.join("the encoded attributes", rows.table.values);
    return rows;
  }

  /** Writes the first columns of the rows `slots` of `into`. */
  async write(nodes: Int32Array, into: Matrix, slots: Int32Array): Promise<void> {
    const { isStale } = this;
    const { columns, values } = this.table;
    this.watch.catchUp();
    const stale: number[] = [];
    for (let row = 0; row < nodes.length; row++) {
      if (isStale[nodes[row]]) stale.push(row);
      for (let at = 0, from = nodes[row] * columns, to = slots[row] * into.columns; at < columns; at++)
        into.values[to + at] = values[from + at];
    }
    const pick = (from: Int32Array): Int32Array => Int32Array.from(stale, (row) => from[row]);
    if (stale.length > 0) await this.encode(pick(nodes), into, pick(slots));
  }

  release(): void {
    release(this.table.values, this.isStale);
  }
}
