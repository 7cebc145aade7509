import * as tf from "@tensorflow/tfjs-core";
import { batches, grown, range } from "../core/arrays.js";
import { enlarged, populate, release, spareScratch } from "../core/large-arrays.js";
import { Mutex } from "../core/mutex.js";
import { integers } from "../core/slabs.js";
import type { Watch } from "../graph-store/watch.js";
import type { Device } from "../tensor/device.js";
import { hasKernel, runKernel } from "../tensor/kernel-contract.js";
import { Matrix } from "../tensor/matrix.js";
import type { GraphView } from "./graph-view.js";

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
    const mayStay = matrix.values.byteLength <= device.maxTensorBytes && (!this.mayChange || hasKernel("PutRows"));
    if (device.sharesMemory || mayStay) {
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

  /** Some distinct rows of the matrix have changed. A device with memory of its own is sent just those, if it can take them. */
  update(rows: Int32Array): void {
    const { resident: table, matrix, device } = this;
    if (!table || device.sharesMemory) return;
    if (hasKernel("PutRows"))
      tf.tidy(() => runKernel("PutRows", { table, values: matrix.pickRows(rows).tensor() }, { rows }));
    else this.dispose();
  }

  dispose(): void {
    this.resident?.dispose();
    this.resident = undefined;
  }
}

export interface RowWriter {
  readonly width: number;
  write(nodes: Int32Array, into: Matrix, slots: Int32Array): Promise<void>;
  /** Whether a row is only copied, which is quicker than keeping it in a file, or making another give way to it. */
  readonly isEncoded?: boolean;
  /** For rows that follow a graph which changes. */
  readonly view?: Pick<GraphView, "watch" | "grows"> & { nodeCount?: number };
  /** Those of `nodes` whose rows depend on more than their own records, so that no change of theirs says when they are outdated. */
  volatile?(nodes: Int32Array): Int32Array;
}

const MAX_FLOATS = 2 ** 31;
const WRITE_BATCH = 4096;
const PAGE_BITS = 16;
const IN_PAGE = (1 << PAGE_BITS) - 1;
const LAST_BATCH = 2 ** 30;

/** Each node's slot, or -1. It is in pages, since the numbers of a view that grows lie far apart. */
class SlotTable {
  private readonly pages = new Array<Int32Array | undefined>(2 ** (31 - PAGE_BITS)).fill(undefined);

  get(node: number): number {
    const page = this.pages[node >>> PAGE_BITS];
    return page === undefined ? -1 : page[node & IN_PAGE] - 1;
  }

  getAll(nodes: Int32Array): Int32Array {
    const slots = integers(nodes.length);
    for (let at = 0; at < nodes.length; at++) slots[at] = this.get(nodes[at]);
    return slots;
  }

  set(node: number, slot: number): void {
    const page = this.pages[node >>> PAGE_BITS] ?? new Int32Array(IN_PAGE + 1);
    this.pages[node >>> PAGE_BITS] = page;
    page[node & IN_PAGE] = slot + 1;
  }
}

/**
 * Rows that are computed on first use and kept within a budget. When it is full, a row that has been idle makes way. But
 * over a fixed set of nodes, whose rows every epoch asks for again, it first tries to move to a scratch file that holds them
 * all. The system keeps what it can of that in memory, and takes it back at need.
 */
export class FeatureCache implements RowSource {
  private matrix = new Matrix(0, 0);
  private rows: MatrixRows;
  /** For the rows of a batch that are not kept. */
  private passing: Float32Array = new Float32Array(0);
  private slots = new SlotTable();
  /** For each slot: its node, the last batch that used it, and 1 where the node's row has yet to be written, or has changed since. */
  private owners = new Int32Array(0);
  private lastUse = new Int32Array(0);
  private isStale = new Uint8Array(0);
  /** Until a row has changed or a write has failed, no read has to look at `isStale`. */
  private mayBeStale = false;
  private readonly watch?: Watch;
  /** The most slots that there may be. */
  private limit = 0;
  private holdsAll = false;
  private scratch: "untried" | "refused" | "in use" = "untried";
  /** Whether each node's slot is its own number, which spares a miss of the CPU's cache for each row. */
  private isDirect = false;
  private taken = 0;
  /** Slots below `taken` that have no node. */
  private readonly free: number[] = [];
  private batch = 0;
  private hand = 0;
  private readonly turns = new Mutex();

  constructor(
    private readonly writer: RowWriter,
    private readonly nodeCount: number,
    bytes: number,
    private readonly device: Device,
    /** If all the rows are larger than this, it tries the scratch file at once. */
    private readonly privateBytes = Number.POSITIVE_INFINITY,
  ) {
    this.rows = new MatrixRows(this.matrix, device);
    this.fitInto(bytes);
    this.watch = writer.view?.watch((nodes) => this.outdate(nodes));
  }

  use<T>(nodes: Int32Array, compute: (table: tf.Tensor2D, rows: Int32Array | undefined) => T): Promise<T> {
    return this.inTurn(async () => {
      // A device with memory of its own gets the whole table once, rather than some of it at every step.
      if (this.batch === 0 && this.holdsAll && !this.device.sharesMemory) {
        await this.claim(range(0, this.limit));
        this.mayBeStale = this.isStale.includes(1);
      }
      if (this.passesBy) return this.useUncached(nodes, compute);
      const overflows = !this.holdsAll && this.taken + nodes.length > this.limit;
      if (overflows || this.nodeCount * this.bytesPerRow > this.privateBytes) this.tryScratch();
      if (nodes.length > this.limit) return this.useUncached(nodes, compute);
      // A claim may replace `rows`.
      const slots = await this.claim(nodes);
      return this.rows.use(slots, compute);
    });
  }

  /** A copy of some nodes' rows, on the host. */
  read(nodes: Int32Array): Promise<Matrix> {
    return this.inTurn(async () => {
      const isSafe = !this.passesBy && nodes.length <= this.limit && (this.device.sharesMemory || this.batch > 0);
      if (!isSafe) return this.write(nodes);
      const slots = await this.claim(nodes);
      return this.matrix.pickRows(slots);
    });
  }

  /** The private memory of the rows that it holds. */
  get bytes(): number {
    return this.scratch === "in use" ? 0 : this.taken * this.bytesPerRow;
  }

  /** Has another thread take the memory for `count` more rows, whose first use would otherwise wait for the system. */
  async reserve(count: number): Promise<void> {
    const { matrix, taken } = this;
    await populate(matrix.values.subarray(taken * matrix.columns, (taken + count) * matrix.columns));
  }

  /** Changes its budget. */
  resize(bytes: number): Promise<void> {
    return this.inTurn(async () => this.fitInto(bytes));
  }

  dispose(): void {
    this.rows.dispose();
    release(this.matrix.values, this.passing);
    this.passing = new Float32Array(0);
  }

  private get passesBy(): boolean {
    const staysInMemory = this.holdsAll && this.nodeCount * this.bytesPerRow <= this.privateBytes;
    return this.writer.isEncoded === true && !staysInMemory;
  }

  private async useUncached<T>(
    nodes: Int32Array,
    compute: (table: tf.Tensor2D, rows: Int32Array | undefined) => T,
  ): Promise<T> {
    const { width } = this.writer;
    this.passing = enlarged(this.passing, nodes.length * width);
    const matrix = new Matrix(nodes.length, width, this.passing.subarray(0, nodes.length * width));
    const rows = new MatrixRows(await this.write(nodes, matrix), this.device);
    return rows.use(range(0, nodes.length), compute).finally(() => rows.dispose());
  }

  private get bytesPerRow(): number {
    return 4 * this.writer.width + 8;
  }

  private tryScratch(): void {
    const { nodeCount, writer, limit } = this;
    const isFixed = writer.view?.grows === false && this.device.sharesMemory;
    if (this.scratch !== "untried" || limit === 0 || !isFixed) return;
    const values = nodeCount * writer.width <= MAX_FLOATS && spareScratch(Float32Array, nodeCount * writer.width);
    this.scratch = values ? "in use" : "refused";
    if (!values) return;
    this.limit = nodeCount;
    this.holdsAll = true;
    const { matrix, owners, isStale, taken } = this;
    const scratch = new Matrix(nodeCount, writer.width, values);
    if (!this.hasEveryNumber) {
      this.allocate(nodeCount, scratch);
      return;
    }
    const isUnwritten = new Uint8Array(nodeCount).fill(1);
    for (let slot = 0; slot < taken; slot++) {
      if (isStale[slot]) continue;
      const node = this.isDirect ? slot : owners[slot];
      scratch.row(node).set(matrix.row(slot));
      isUnwritten[node] = 0;
    }
    this.startDirect(scratch, isUnwritten);
  }

  /** Whether a table of `nodeCount` rows has one for each number that a node can have. */
  private get hasEveryNumber(): boolean {
    const { view } = this.writer;
    return view?.grows === false && view.nodeCount !== undefined && view.nodeCount <= this.nodeCount;
  }

  private startDirect(matrix: Matrix, isStale = new Uint8Array(matrix.rows).fill(1)): void {
    this.taken = 0;
    this.allocate(0, matrix);
    this.isStale = isStale;
    this.mayBeStale = true;
    this.isDirect = true;
    this.taken = matrix.rows;
  }

  private fitInto(bytes: number): void {
    if (this.scratch === "in use") return;
    const grows = this.writer.view?.grows === true;
    const affordable = Math.floor(Math.min(bytes / this.bytesPerRow, MAX_FLOATS / this.writer.width));
    const capacity = Math.min(this.nodeCount, affordable);
    this.limit = grows ? affordable : capacity;
    this.holdsAll = !grows && capacity === this.nodeCount;
    if (this.taken > this.limit) {
      this.slots = new SlotTable();
      this.free.length = 0;
      this.taken = 0;
      this.hand = 0;
      this.isDirect = false;
    }
    if (this.taken > 0) return;
    if (this.holdsAll && this.hasEveryNumber) this.startDirect(new Matrix(capacity, this.writer.width));
    else if (capacity !== this.matrix.rows) this.allocate(capacity);
  }

  /** Calls take turns, since one could otherwise evict a row that another is about to read. What changes during a turn is forgotten before the next. */
  private inTurn<T>(work: () => Promise<T>): Promise<T> {
    return this.turns.run(() => {
      this.watch?.catchUp();
      return work();
    });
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

  /** By default, all of them. */
  private outdate(nodes?: Int32Array): void {
    if (!nodes) this.isStale.fill(1);
    this.mayBeStale ||= nodes?.length !== 0;
    for (const node of nodes ?? []) {
      const slot = this.slotOf(node);
      if (slot >= 0) this.isStale[slot] = 1;
    }
  }

  private slotOf(node: number): number {
    return this.isDirect ? node : this.slots.get(node);
  }

  /** The slot of each node, with its row in it. */
  private async claim(nodes: Int32Array): Promise<Int32Array> {
    const { lastUse, mayBeStale } = this;
    // While there is room, nothing is evicted, and a mark would be one more miss of the CPU's cache for each row.
    const marksUse = !this.holdsAll && this.taken + nodes.length > Math.min(this.matrix.rows, this.limit);
    if (this.batch === LAST_BATCH) lastUse.fill(0);
    const batch = (this.batch % LAST_BATCH) + 1;
    this.batch = batch;
    const found = this.isDirect ? nodes : this.slots.getAll(nodes);
    if (marksUse) this.markUse(found);
    const absent = this.unwritten(found);
    if (absent.length === 0) return found;
    // In key order, reads of the store touch each page once.
    const missing = Int32Array.from(absent, (at) => nodes[at])
      .sort()
      .filter((node, at, sorted) => node !== sorted[at - 1]);
    // If anything fails from here on, the slots stay with their nodes, and stale.
    this.mayBeStale = true;
    for (const node of missing) if (this.slotOf(node) < 0) this.assign(node, batch);
    const taken = missing.map((node) => this.slotOf(node));
    await this.write(missing, this.matrix, taken);
    this.mayBeStale = mayBeStale;
    for (const slot of taken) this.isStale[slot] = 0;
    if (this.writer.volatile) this.outdate(this.writer.volatile(missing));
    this.rows.update(taken);
    for (const at of absent) found[at] = this.slotOf(nodes[at]);
    return found;
  }

  private markUse(slots: Int32Array): void {
    const { lastUse, batch } = this;
    for (let at = 0; at < slots.length; at++) if (slots[at] >= 0) lastUse[slots[at]] = batch;
  }

  /** The places in `slots` of those that are -1 or stale. */
  private unwritten(slots: Int32Array): number[] {
    const { mayBeStale, isStale } = this;
    const places: number[] = [];
    for (let at = 0; at < slots.length; at++) if (slots[at] < 0 || (mayBeStale && isStale[slots[at]])) places.push(at);
    return places;
  }

  private assign(node: number, batch: number): void {
    if (this.free.length === 0 && this.taken === this.matrix.rows && this.taken < this.limit) {
      this.freeStale(batch);
      if (this.free.length <= this.taken / 4) this.allocate(Math.min(this.limit, Math.ceil(1.5 * this.taken) + 1));
    }
    const slot =
      this.free.pop() ?? (this.taken < Math.min(this.matrix.rows, this.limit) ? this.taken++ : this.evict(batch));
    this.slots.set(node, slot);
    this.owners[slot] = node;
    this.isStale[slot] = 1;
    // Negative: safe from this batch, and not yet used again.
    this.lastUse[slot] = -batch;
  }

  /** The rows of deleted nodes are among these, so the cache grows with the nodes that there are, and not with all that there have been. */
  private freeStale(batch: number): void {
    for (let slot = 0; slot < this.taken; slot++) {
      if (!this.isStale[slot] || Math.abs(this.lastUse[slot]) === batch) continue;
      this.slots.set(this.owners[slot], -1);
      this.free.push(slot);
    }
  }

  private allocate(capacity: number, matrix = new Matrix(capacity, this.writer.width)): void {
    matrix.values.set(this.matrix.values.subarray(0, this.taken * matrix.columns));
    this.dispose();
    this.matrix = matrix;
    this.rows = new MatrixRows(matrix, this.device, !this.holdsAll);
    this.owners = grown(this.owners, capacity);
    this.lastUse = grown(this.lastUse, capacity);
    this.isStale = grown(this.isStale, capacity);
  }

  /** The clock algorithm: a slot that was used since the hand last passed is spared once, and this batch's always. */
  private evict(batch: number): number {
    const { owners, lastUse } = this;
    for (;;) {
      const slot = this.hand;
      this.hand = (slot + 1) % this.taken;
      if (Math.abs(lastUse[slot]) === batch) continue;
      if (lastUse[slot] > 0) {
        lastUse[slot] = 0;
        continue;
      }
      this.slots.set(owners[slot], -1);
      return slot;
    }
  }
}
