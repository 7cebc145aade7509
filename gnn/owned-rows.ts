import type * as tf from "@tensorflow/tfjs-core";
import { bytesOf } from "../core/fingerprints.js";
import { release } from "../core/large-arrays.js";
import { MatrixRows, type RowSource } from "../sampling/row-source.js";
import { Csr } from "../tensor/csr.js";
import type { Device } from "../tensor/device.js";
import { Matrix } from "../tensor/matrix.js";
import type { NodeRanges } from "./node-ranges.js";

/** Rows this narrow cost little more than the request for them, so every worker gets them all. */
const NARROW = 4;

/** A row for each node, of which a worker holds its own. The workers read in step: each `use` here meets a `use` or an `answer` on every other. */
export class OwnedRows implements RowSource {
  private readonly held: Matrix;
  /** Where `held` has every node's. */
  private readonly local?: MatrixRows;

  /** It takes `own` over. */
  constructor(
    private readonly ranges: NodeRanges,
    own: Matrix,
    private readonly device: Device,
  ) {
    const isAlone = ranges.workers.size === 1;
    this.held = isAlone || own.columns > NARROW ? own : new Matrix(ranges.nodeCount, own.columns);
    if (this.held !== own) {
      ranges.gather("a layer", own.values, this.held.values);
      release(own.values);
    }
    if (isAlone || this.held !== own) this.local = new MatrixRows(this.held, device);
  }

  async use<T>(nodes: Int32Array, compute: (table: tf.Tensor2D, rows: Int32Array | undefined) => T): Promise<T> {
    if (this.local) return this.local.use(nodes, compute);
    const { ranges } = this;
    const owners = nodes.map((node) => ranges.ownerOf(node));
    const { csr, order } = Csr.picking(owners, ranges.workers.size).transposed;
    const rows = new Int32Array(nodes.length);
    for (let at = 0; at < rows.length; at++) rows[order[at]] = at;
    const replies = await this.exchange((rank) => csr.row(rank).map((at) => nodes[at]));
    const table = new Matrix(nodes.length, this.held.columns);
    for (const [rank, reply] of replies.entries())
      bytesOf(table.values).set(reply, 4 * csr.offsets[rank] * table.columns);
    const fetched = new MatrixRows(table, this.device);
    return fetched.use(rows, compute).finally(() => fetched.dispose());
  }

  /** A turn in which this worker wants no rows. */
  async answer(): Promise<void> {
    if (!this.local) await this.exchange(() => new Int32Array(0));
  }

  dispose(): void {
    this.local?.dispose();
    release(this.held.values);
  }

  private async exchange(wantedFrom: (rank: number) => Int32Array): Promise<Uint8Array[]> {
    const { ranges, held } = this;
    const { workers } = ranges;
    const asking = Array.from({ length: workers.size }, (_, rank) => bytesOf(wantedFrom(rank)));
    const replies = (await workers.deal("the rows that they need", asking)).map((asked) => {
      const nodes = new Int32Array(new Uint8Array(asked).buffer);
      return bytesOf(held.pickRows(nodes.map((node) => ranges.placeOf(node))).values);
    });
    return workers.deal("the rows", replies);
  }
}
