/**
 * The embedded store, a directory:
 *
 *     meta.json          {"format": 1, "generation": NAME}; replacing it is what makes a load live
 *     load.lock          held by the one load that may run
 *     g-NAME/data.mdb    a generation: one LMDB file, with a sub-database for each table
 *     g-NAME/readers     every reader holds a shared lock on it, so that no load removes the generation
 */
import { randomBytes } from "node:crypto";
import { mkdir, readdir, readFile, rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { type Database, open, type RootDatabase } from "lmdb";
import { flush, writeAtomically } from "../core/atomic-file.js";
import { checkFormat, GraphkinError, systemCode } from "../core/errors.js";
import { type FileLock, lockIfFree, waitForLock } from "../core/file-lock.js";
import type { Progress } from "../core/progress.js";
import type { BulkWriter, Change, Entry, KeyValues, Store } from "./key-values.js";

const STORE_FORMAT = 1;
const GENERATION = /^g-[0-9a-f]{16}$/;
const SCAN_BATCH = 4096;
const ENCODINGS = { encoding: "binary", keyEncoding: "binary" } as const;

type Table = Database<Buffer, Buffer>;

class LmdbFile {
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

class LmdbGeneration implements KeyValues {
  constructor(
    readonly generation: string,
    private readonly file: LmdbFile,
    private readonly pin: FileLock,
  ) {}

  async get(name: string, keys: readonly Buffer[]): Promise<(Buffer | undefined)[]> {
    const table = this.file.table(name);
    return keys.map((key) => {
      // The fast read reuses its buffer. A copy into Node's pool is cheaper than the allocation of a plain read.
      const shared = table.getBinaryFast(key);
      if (!shared) return undefined;
      const value = Buffer.allocUnsafe(shared.length);
      value.set(new Uint8Array(shared.buffer, shared.byteOffset, shared.length));
      return value;
    });
  }

  async *scan(name: string): AsyncIterable<Entry[]> {
    let start: Buffer | undefined;
    for (;;) {
      const range = this.file.table(name).getRange({ start, exclusiveStart: start !== undefined, limit: SCAN_BATCH });
      const entries = [...range];
      if (entries.length === 0) return;
      start = entries[entries.length - 1].key;
      yield entries;
    }
  }

  async update(name: string, changes: readonly Change[]): Promise<void> {
    const table = this.file.table(name);
    table.transactionSync(() => {
      for (const { keys, apply } of changes) {
        apply(keys.map((key) => table.getBinary(key))).forEach((value, at) => {
          if (value) table.putSync(keys[at], value);
          else table.removeSync(keys[at]);
        });
      }
    });
  }

  async bytes(): Promise<number> {
    return (await stat(this.file.path)).size;
  }

  async close(): Promise<void> {
    await this.file.root.close();
    this.pin.release();
  }
}

export class LmdbStore implements Store {
  constructor(private readonly directory: string) {}

  async open(generation?: string): Promise<KeyValues> {
    const name = generation ?? (await this.live());
    if (!name) {
      throw new GraphkinError(
        "not-found",
        `There is no graph in ${this.directory}.`,
        "Run `graphkin load graph.yaml` first, or name another store with --store.",
      );
    }
    const pin = await this.pin(name);
    if (pin) return new LmdbGeneration(name, new LmdbFile(join(this.directory, name, "data.mdb"), {}), pin);
    // A load may have replaced the generation between the two reads.
    if (!generation && (await this.live()) !== name) return this.open();
    throw this.damaged(`its generation ${name} is missing`);
  }

  async replace<T>(fill: (writer: BulkWriter) => Promise<T>, progress: Progress): Promise<T> {
    await mkdir(this.directory, { recursive: true });
    const lock = await waitForLock(join(this.directory, "load.lock"), () =>
      progress.notice(`Another load is writing to ${this.directory}; waiting for it.`),
    );
    try {
      await this.sweep();
      const generation = `g-${randomBytes(8).toString("hex")}`;
      try {
        const result = await this.build(join(this.directory, generation), fill);
        const meta = JSON.stringify({ format: STORE_FORMAT, generation });
        await writeAtomically(join(this.directory, "meta.json"), (draft) => writeFile(draft, `${meta}\n`));
        return result;
      } finally {
        await this.sweep();
      }
    } finally {
      lock.release();
    }
  }

  private async build<T>(folder: string, fill: (writer: BulkWriter) => Promise<T>): Promise<T> {
    const scratch = join(folder, "scratch");
    await mkdir(scratch, { recursive: true });
    await writeFile(join(folder, "readers"), "");
    // LMDB maps its lock file, and a mapped write to a full disk is a bus error. So claim the room first.
    await writeFile(join(folder, "data.mdb-lock"), Buffer.alloc(16_384));
    await writeFile(join(scratch, "room"), Buffer.alloc(65_536));
    await rm(join(scratch, "room"));
    const file = new LmdbFile(join(folder, "data.mdb"), { noSync: true });
    const append = async (name: string, entries: readonly Entry[]): Promise<void> => {
      const table = file.table(name);
      table.transactionSync(() => {
        for (const { key, value } of entries) {
          // The declared type is void, but a key that is out of order gives false.
          const written: unknown = table.putSync(key, value, { append: true });
          if (written === false) throw new Error(`The keys of table ${name} are out of order.`);
        }
      });
    };
    const result = await fill({ scratch, append }).finally(() => file.root.close());
    await rm(scratch, { recursive: true });
    await flush(folder);
    return result;
  }

  private async pin(generation: string): Promise<FileLock | undefined> {
    const folder = join(this.directory, generation);
    let pin: FileLock | undefined;
    try {
      pin = lockIfFree(join(folder, "readers"), "shared");
      // The lock may have been won on a file that a sweep had just removed.
      await stat(join(folder, "data.mdb"));
      return pin;
    } catch (error) {
      pin?.release();
      if (systemCode(error) === "ENOENT") return undefined;
      throw error;
    }
  }

  /** Removes what killed loads left, and the generations that are neither live nor pinned. */
  private async sweep(): Promise<void> {
    const live = await this.live();
    for (const name of await readdir(this.directory)) {
      const path = join(this.directory, name);
      if (/^\.draft-\w+-meta\.json$/.test(name)) await rm(path);
      if (!GENERATION.test(name) || name === live) continue;
      const hasReaders = (await readdir(path)).includes("readers");
      const lock = hasReaders ? lockIfFree(join(path, "readers"), "exclusive") : undefined;
      if (lock || !hasReaders) await rm(path, { recursive: true }).finally(() => lock?.release());
    }
  }

  private async live(): Promise<string | undefined> {
    let meta: { format?: unknown; generation?: unknown } | null;
    try {
      meta = JSON.parse(await readFile(join(this.directory, "meta.json"), "utf8"));
    } catch (error) {
      if (systemCode(error) === "ENOENT") return undefined;
      throw error instanceof SyntaxError ? this.damaged("meta.json is not JSON") : error;
    }
    checkFormat(`The store in ${this.directory}`, meta?.format, STORE_FORMAT);
    if (!GENERATION.test(String(meta?.generation))) throw this.damaged("meta.json names no generation");
    return String(meta?.generation);
  }

  private damaged(reason: string): GraphkinError {
    return new GraphkinError(
      "incompatible",
      `The store in ${this.directory} is damaged: ${reason}.`,
      "Restore it from a copy, or load the graph into a new directory.",
    );
  }
}
