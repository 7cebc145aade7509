import { stat } from "node:fs/promises";
import { type Database, open, type RootDatabase } from "lmdb";
import type { FileLock } from "../core/file-lock.js";
import type { Advance, ChangeLog, Entry, KeyValues, Write } from "./key-values.js";
import { nodeKey } from "./tables.js";

const ENCODINGS = { encoding: "binary", keyEncoding: "binary" } as const;
/** The engine's own tables. Tallies and marks are decimal text by name; the log's keys are twelve hex digits. */
const [TALLIES, MARKS, LOG] = ["tallies", "marks", "log"];

type Table = Database<Buffer, Buffer>;

export class LmdbFile {
  readonly root: RootDatabase<Buffer, Buffer>;
  private readonly tables = new Map<string, Table>();

  constructor(
    readonly path: string,
    options: { noSync?: boolean },
  ) {
    this.root = open({ path, maxDbs: 1024, pageSize: 4096, overlappingSync: false, ...ENCODINGS, ...options });
  }

  table(name: string): Table {
    const table = this.tables.get(name) ?? this.root.openDB<Buffer, Buffer>({ name, ...ENCODINGS });
    this.tables.set(name, table);
    return table;
  }
}

/** The record, in a buffer that the next read reuses. */
function peek(table: Table, key: Buffer): Uint8Array | undefined {
  const shared = table.getBinaryFast(key);
  return shared && new Uint8Array(shared.buffer, shared.byteOffset, shared.length);
}

/** Every commit is flushed to the disk before it returns. */
export class LmdbGeneration implements KeyValues {
  readonly log: ChangeLog;

  constructor(
    readonly generation: string,
    private readonly file: LmdbFile,
    private readonly pin: FileLock,
  ) {
    const lastOf = (log: Table): string | undefined => [...log.getKeys({ reverse: true, limit: 1 })][0]?.toString();
    this.log = {
      append: async (bytes) =>
        this.write([LOG], ([log]) => {
          // The clock keeps positions rising even after the whole log has been removed.
          const position = Math.max(Date.now(), Number.parseInt(lastOf(log) ?? "0", 16) + 1);
          log.putSync(Buffer.from(position.toString(16).padStart(12, "0")), bytes);
        }),
      read: async (after, limit) =>
        [...this.fresh(LOG).getRange({ start: after === undefined ? undefined : Buffer.from(`${after}+`), limit })].map(
          ({ key, value }) => ({
            position: key.toString(),
            bytes: value,
          }),
        ),
      last: async () => lastOf(this.fresh(LOG)),
      remove: async (positions) =>
        this.write([LOG], ([log]) => {
          for (const position of positions) log.removeSync(Buffer.from(position));
        }),
    };
  }

  async get(name: string, keys: readonly Buffer[]): Promise<(Buffer | undefined)[]> {
    const table = this.file.table(name);
    return keys.map((key) => {
      // A copy into Node's pool is cheaper than the allocation of a plain read.
      const shared = peek(table, key);
      if (!shared) return undefined;
      const value = Buffer.allocUnsafe(shared.length);
      value.set(shared);
      return value;
    });
  }

  async range(name: string, first: number, end: number): Promise<Entry[]> {
    return [...this.file.table(name).getRange({ start: nodeKey(first), end: nodeKey(end) })];
  }

  async all(name: string): Promise<Entry[]> {
    return [...this.fresh(name).getRange()];
  }

  async commit(writes: readonly Write[]): Promise<boolean[]> {
    if (writes.length === 0) return [];
    const names = new Set<string>();
    for (const { slots } of writes) for (const { table } of slots) names.add(table);
    return this.write([TALLIES, ...names], ([tallies]) => {
      const changes = new Map<string, number>();
      const done = writes.map(({ slots, tally }) => {
        for (const { table, key, before } of slots) {
          const found = peek(this.file.table(table), key);
          if (found && before ? !before.equals(found) : found !== before) return false;
        }
        for (const { table, key, before, after } of slots) {
          if (after === before) continue;
          if (after) this.file.table(table).putSync(key, after);
          else this.file.table(table).removeSync(key);
        }
        if (tally?.change) changes.set(tally.name, (changes.get(tally.name) ?? 0) + tally.change);
        return true;
      });
      for (const [name, change] of changes) setNumber(tallies, name, numberIn(tallies, name) + change);
      return done;
    });
  }

  async confirm(): Promise<void> {}

  tallies(): Promise<Record<string, number>> {
    return this.numbers(TALLIES);
  }

  marks(): Promise<Record<string, number>> {
    return this.numbers(MARKS);
  }

  async advance(moves: readonly Advance[]): Promise<boolean> {
    if (moves.length === 0) return true;
    return this.write([MARKS], ([marks]) => {
      if (moves.some(({ name, from }) => numberIn(marks, name) < from)) return false;
      for (const { name, to } of moves) setNumber(marks, name, to);
      return true;
    });
  }

  async bytes(): Promise<number> {
    return (await stat(this.file.path)).size;
  }

  async close(): Promise<void> {
    await this.file.root.close();
    this.pin.release();
  }

  /** A table, as it is now. Reads otherwise share a snapshot until the next turn of the event loop. */
  private fresh(name: string): Table {
    const table = this.file.table(name);
    this.file.root.resetReadTxn();
    return table;
  }

  private write<T>(names: string[], work: (tables: Table[]) => T): T {
    const tables = names.map((name) => this.file.table(name));
    const result = this.file.root.transactionSync(() => work(tables));
    this.file.root.resetReadTxn();
    return result;
  }

  private async numbers(name: string): Promise<Record<string, number>> {
    return Object.fromEntries(
      (await this.all(name)).map(({ key, value }) => [key.toString(), Number(value.toString())]),
    );
  }
}

const numberIn = (table: Table, name: string): number => Number(table.getBinary(Buffer.from(name))?.toString() ?? 0);
const setNumber = (table: Table, name: string, value: number): unknown =>
  table.putSync(Buffer.from(name), Buffer.from(String(value)));
