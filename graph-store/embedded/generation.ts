/**
 * One generation of the embedded store, in the tables of storage/lsm. Beside the graph's tables (tables.ts) it has:
 *
 *     tallies, marks   by name; decimal text
 *     log, log-ends    see log.ts
 */
import type { FileLock } from "../../core/file-lock.js";
import type { Lsm, Tables, Transaction } from "../../storage/lsm/lsm.js";
import { canReadInPlace, type InPlace } from "../../storage/lsm/mapped-table.js";
import type { LsmOptions } from "../../storage/lsm/options.js";
import type { Place } from "../../storage/lsm/record.js";
import type { Advance, ChangeLog, Entry, KeyValues, ValueEdit, Write } from "../key-values.js";
import { HEAD, isByNode, nodeKey } from "../tables.js";
import { appendEntry, LOG, lastPosition, readEntries, rewriteEntries, trimEntries } from "./log.js";

export const TALLIES = "tallies";
export const MARKS = "marks";

const HEAD_SUFFIX = Buffer.of(HEAD);

export const TABLE_OPTIONS: LsmOptions = { isOrdered: (table) => table === LOG || isByNode(table) };

/** A log of more than this is worth sorting while the store is idle, since every process that opens the store reads it. */
const IDLE_LOG_BYTES = 1 << 20;

export const numbersOf = (entries: readonly Entry[]): Record<string, number> =>
  Object.fromEntries(entries.map(({ key, value }) => [key.toString(), Number(value.toString())]));

const numberIn = (tables: Tables, table: string, name: string): number =>
  Number(tables.get(table, [Buffer.from(name)])[0]?.toString() ?? 0);

const setNumber = (transaction: Transaction, table: string, name: string, value: number): void =>
  transaction.put(table, Buffer.from(name), Buffer.from(String(value)));

function commitWrites(transaction: Transaction, writes: readonly Write[], wereRead: boolean): boolean[] {
  const changes = new Map<string, number>();
  const done = writes.map(({ slots, tally }) => {
    for (const { table, key, before } of slots) if (!transaction.holds(table, key, before, wereRead)) return false;
    for (const { table, key, before, after } of slots) if (after !== before) transaction.put(table, key, after);
    if (tally?.change) changes.set(tally.name, (changes.get(tally.name) ?? 0) + tally.change);
    return true;
  });
  for (const [name, change] of changes)
    setNumber(transaction, TALLIES, name, numberIn(transaction, TALLIES, name) + change);
  return done;
}

/** Each write is a transaction of its own, except within `together`. */
export class EmbeddedGeneration implements KeyValues {
  /** Few enough that what is made for a slice, and for a batch, is collected young. */
  readonly sliceSize = 128;
  readonly batchSize = 1000;
  readonly log: ChangeLog = {
    append: (bytes) => this.writing((transaction) => appendEntry(transaction, bytes)).then(() => this.endStep()),
    read: async (after, limit) => readEntries(this.lsm, after, limit),
    last: async () => lastPosition(this.lsm),
    trim: (upTo) => trimEntries(this.lsm, upTo),
    rewrite: (edit) => rewriteEntries(this.lsm, edit),
  };

  constructor(
    readonly generation: string,
    protected readonly lsm: Lsm,
    private readonly pin: FileLock,
  ) {}

  get inPlace(): InPlace | undefined {
    return canReadInPlace ? this.lsm.inPlace : undefined;
  }

  async get(table: string, keys: readonly Buffer[]): Promise<(Buffer | undefined)[]> {
    return keys.length === 0 ? [] : this.reading((tables) => tables.get(table, keys));
  }

  async range(table: string, first: number, end: number): Promise<Entry[]> {
    return this.reading((tables) => tables.scan(table, { from: nodeKey(first), endHome: end }));
  }

  async all(table: string): Promise<Entry[]> {
    return this.reading((tables) => tables.scan(table));
  }

  async commit(writes: readonly Write[]): Promise<boolean[]> {
    return writes.length === 0 ? [] : this.writing((transaction) => commitWrites(transaction, writes, false));
  }

  async together<T>(work: (records: KeyValues) => Promise<T>): Promise<T> {
    const steps = new Steps(this.generation, this.lsm, this.pin);
    try {
      const result = await work(steps);
      await steps.endStep();
      return result;
    } finally {
      await steps.abort();
    }
  }

  confirm(): Promise<void> {
    return this.lsm.confirm();
  }

  async tallies(): Promise<Record<string, number>> {
    return numbersOf(await this.all(TALLIES));
  }

  async marks(): Promise<Record<string, number>> {
    return numbersOf(await this.all(MARKS));
  }

  async advance(moves: readonly Advance[]): Promise<boolean> {
    if (moves.length === 0) return true;
    return this.writing((transaction) => {
      if (moves.some(({ name, from }) => numberIn(transaction, MARKS, name) < from)) return false;
      for (const { name, to } of moves) setNumber(transaction, MARKS, name, to);
      return true;
    });
  }

  async reclaim(isWhole: boolean): Promise<void> {
    const { runs, logs } = this.lsm.size();
    if (isWhole || logs > Math.min(runs, IDLE_LOG_BYTES)) await this.lsm.settle({ isWhole });
  }

  async verify(): Promise<void> {
    this.lsm.verify();
  }

  async bytes(): Promise<number> {
    const { runs, logs } = this.lsm.size();
    return runs + logs;
  }

  async close(): Promise<void> {
    await this.lsm.close();
    this.pin.release();
  }

  protected reading<T>(read: (tables: Tables) => T): T | Promise<T> {
    return read(this.lsm);
  }

  protected writing<T>(write: (transaction: Transaction) => T): Promise<T> {
    return this.lsm.transaction(write);
  }

  protected async endStep(): Promise<void> {}
}

/** A transaction begins with the first read or write, and ends with the next entry of the log. */
class Steps extends EmbeddedGeneration {
  private open?: Promise<Transaction>;
  private isOver = false;

  /** Its own writes are in no file yet. */
  override get inPlace(): undefined {
    return undefined;
  }

  override together<T>(work: (records: KeyValues) => Promise<T>): Promise<T> {
    return work(this);
  }

  override async commit(writes: readonly Write[], wereRead = false): Promise<boolean[]> {
    return this.writing((transaction) => commitWrites(transaction, writes, wereRead));
  }

  editHeads(table: string, nodes: Int32Array, edit: ValueEdit): Promise<(boolean | undefined)[]> {
    const places: Place[] = [];
    for (let at = 0; at < nodes.length; at++) places.push({ home: nodes[at], key: HEAD_SUFFIX, skip: 0 });
    return this.writing((transaction) => transaction.edit(table, places, edit));
  }

  /** What it commits cannot be lost in part, so there is nothing to wait for. */
  override async confirm(): Promise<void> {}

  override async endStep(): Promise<void> {
    const { open } = this;
    this.open = undefined;
    (await open)?.commit();
  }

  async abort(): Promise<void> {
    this.isOver = true;
    (await this.open?.catch(() => undefined))?.abort();
  }

  protected override reading<T>(read: (tables: Tables) => T): Promise<T> {
    return this.writing(read);
  }

  protected override async writing<T>(write: (transaction: Transaction) => T): Promise<T> {
    if (this.isOver) throw new Error("The batch has ended.");
    this.open ??= this.lsm.begin();
    return write(await this.open);
  }
}
