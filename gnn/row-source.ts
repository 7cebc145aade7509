import type * as tf from "@tensorflow/tfjs-core";
import { batches, range } from "../core/arrays.js";
import type { Watch } from "../graph-store/changes.js";
import type { GraphView } from "../graph-store/graph-view.js";
import type { Device } from "../tensor/device.js";
import { Matrix } from "../tensor/matrix.js";

/** One row of numbers for each node, which a layer can read where it lies. */
export interface RowSource {
  /** Runs `compute` on a table in which `rows[i]` is the row of `nodes[i]`. The table is good until that has finished. */
  use<T>(nodes: Int32Array, compute: (table: tf.Tensor2D, rows: Int32Array | undefined) => T): Promise<T>;
  dispose(): void;
}

/** A matrix as a source. It stays on the device if it fits there; otherwise each batch's rows are sent. */
export class MatrixRows implements RowSource {
  private resident?: tf.Tensor2D;

  constructor(
    private readonly matrix: Matrix,
    private readonly device: Device,
    private readonly mayChange = false,
  ) {}

  async use<T>(rows: Int32Array, compute: (table: tf.Tensor2D, rows: Int32Array | undefined) => T): Promise<T> {
    const { matrix, device } = this;
    if (device.sharesMemory || (!this.mayChange && matrix.values.byteLength <= device.maxTensorBytes)) {
      this.resident ??= matrix.tensor();
      return compute(this.resident, rows);
    }
    const table = matrix.pickRows(rows).tensor();
    try {
      return await compute(table, undefined);
    } finally {
      table.dispose();
    }
  }

  dispose(): void {
    this.resident?.dispose();
    this.resident = undefined;
  }
}

export interface RowWriter {
  readonly width: number;
  write(nodes: Int32Array, into: Matrix, slots: Int32Array): Promise<void>;
  /** For rows that follow a graph which changes. */
  readonly view?: Pick<GraphView, "watch">;
}

const WRITE_BATCH = 4096;

/** Rows that are computed on first use and kept within a budget. When it is full, a row that has been idle makes way. */
export class RowCache implements RowSource {
  private readonly matrix: Matrix;
  private readonly rows: MatrixRows;
  /** For each node, its slot plus 1. For each slot, its node plus 1, and the last batch that used it. */
  private readonly slots: Int32Array;
  private readonly owners: Int32Array;
  private readonly lastUse: Int32Array;
  /** For each slot, 1 where its node has changed since. */
  private readonly isStale: Uint8Array;
  private readonly watch?: Watch;
  private readonly holdsAll: boolean;
  private batch = 0;
  private hand = 0;
  private turn: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly writer: RowWriter,
    nodeCount: number,
    bytes: number,
    private readonly device: Device,
  ) {
    const capacity = Math.min(
      nodeCount,
      Math.floor(bytes / (4 * writer.width + 8)),
      Math.floor(2 ** 31 / writer.width),
    );
    this.holdsAll = capacity === nodeCount;
    this.matrix = new Matrix(capacity, writer.width);
    this.rows = new MatrixRows(this.matrix, device, !this.holdsAll);
    this.slots = new Int32Array(nodeCount);
    [this.owners, this.lastUse] = [new Int32Array(capacity), new Int32Array(capacity)];
    this.isStale = new Uint8Array(capacity);
    this.watch = writer.view?.watch((nodes) => {
      if (!nodes) this.isStale.fill(1);
      else for (const node of nodes) if (this.slots[node] > 0) this.isStale[this.slots[node] - 1] = 1;
    });
  }

  use<T>(nodes: Int32Array, compute: (table: tf.Tensor2D, rows: Int32Array | undefined) => T): Promise<T> {
    return this.inTurn(async () => {
      // A device with memory of its own gets the whole table once, rather than some of it at every step.
      if (this.batch === 0 && this.holdsAll && !this.device.sharesMemory) await this.claim(range(0, this.slots.length));
      if (nodes.length <= this.matrix.rows) return this.rows.use(await this.claim(nodes), compute);
      const rows = new MatrixRows(await this.write(nodes), this.device);
      return rows.use(range(0, nodes.length), compute).finally(() => rows.dispose());
    });
  }

  /** A copy of some nodes' rows, on the host. */
  read(nodes: Int32Array): Promise<Matrix> {
    return this.inTurn(async () => {
      const isSafe = nodes.length <= this.matrix.rows && (this.device.sharesMemory || this.batch > 0);
      return isSafe ? this.matrix.pickRows(await this.claim(nodes)) : this.write(nodes);
    });
  }

  dispose(): void {
    this.rows.dispose();
  }

  /** Calls take turns, since one could otherwise evict a row that another is about to read. */
  private inTurn<T>(work: () => Promise<T>): Promise<T> {
    const { watch } = this;
    const result = this.turn.then(() => {
      watch?.catchUp();
      return watch ? watch.filling(work) : work();
    });
    this.turn = result.catch(() => {});
    return result;
  }

  private async write(
    nodes: Int32Array,
    into = new Matrix(nodes.length, this.writer.width),
    slots = range(0, nodes.length),
  ): Promise<Matrix> {
    for (const [part, offset] of batches(nodes, WRITE_BATCH))
      await this.writer.write(part, into, slots.subarray(offset, offset + part.length));
    return into;
  }

  /** The slot of each node, with its row in it. */
  private async claim(nodes: Int32Array): Promise<Int32Array> {
    const { slots, owners, lastUse, isStale } = this;
    const batch = ++this.batch;
    const found = new Int32Array(nodes.length);
    const absent: number[] = [];
    for (let at = 0; at < nodes.length; at++) found[at] = slots[nodes[at]] - 1;
    for (let at = 0; at < nodes.length; at++) {
      if (found[at] < 0 || isStale[found[at]]) absent.push(nodes[at]);
      if (found[at] >= 0 && !this.holdsAll) lastUse[found[at]] = batch;
    }
    if (absent.length === 0) return found;
    // In key order, reads of the store touch each page once.
    const missing = Int32Array.from(absent)
      .sort()
      .filter((node, at, sorted) => node !== sorted[at - 1]);
    const taken = missing.map((node) => (slots[node] > 0 ? slots[node] - 1 : this.evict(batch)));
    await this.write(missing, this.matrix, taken);
    // A device with memory of its own has an outdated copy.
    if (!this.device.sharesMemory) this.rows.dispose();
    for (const [at, node] of missing.entries()) {
      owners[taken[at]] = node + 1;
      slots[node] = taken[at] + 1;
      isStale[taken[at]] = 0;
    }
    for (let at = 0; at < nodes.length; at++) if (found[at] < 0) found[at] = slots[nodes[at]] - 1;
    return found;
  }

  /** The clock algorithm: a slot that was used since the hand last passed is spared once, and this batch's always. */
  private evict(batch: number): number {
    const { owners, lastUse } = this;
    for (;;) {
      const slot = this.hand;
      this.hand = (slot + 1) % owners.length;
      if (Math.abs(lastUse[slot]) === batch) continue;
      if (lastUse[slot] > 0) {
        lastUse[slot] = 0;
        continue;
      }
      if (owners[slot] > 0) this.slots[owners[slot] - 1] = 0;
      owners[slot] = 0;
      // Negative: safe from this batch, and not yet used again.
      lastUse[slot] = -batch;
      return slot;
    }
  }
}
