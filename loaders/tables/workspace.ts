import { join } from "node:path";
import {
  type DuckDBConnection,
  type DuckDBDataChunk,
  DuckDBInstance,
  type JS,
  JSDuckDBValueConverter,
} from "@duckdb/node-api";
import bindings from "@duckdb/node-bindings";
import { type Closable, closing } from "../../core/closing.js";
import { memoryBudget, memoryFor, RESERVED_BYTES } from "../../core/memory.js";
import { remembered } from "../../core/remembered.js";
import { TemporaryFolder } from "../../core/temporary-folder.js";
import type { OnBrokenRecord } from "./csv-records.js";

/** What each of DuckDB's threads needs of its memory to make progress. */
const THREAD_BYTES = 140 * 2 ** 20;
/** With fewer, DuckDB doubles a grouping's hash table until it passes the memory limit, where it should spill. */
const SPILLING_THREADS = 3;
/** Besides, a thread holds about four copies of a row group of this many rows. */
const HELD_ROWS = 4 * 122_880;

export const literal = (text: string): string => `'${text.replaceAll("'", "''")}'`;
export const identifier = (name: string): string => `"${name.replaceAll('"', '""')}"`;

/** A path that DuckDB will not take for a pattern. */
export const exactPath = (path: string): string => literal(path.replace(/[*?[]/g, "[$&]"));

/**
 * A query's rows in order, to be streamed. DuckDB would keep a sort that only just fits in memory, and then have no room
 * for the stream's rows. One that is marked external goes to disk only as it needs to, and is little slower.
 */
export const sortedBy = (sql: string, keys: readonly string[]): string =>
  `set session debug_force_external = true; ${sql} order by ${keys.join(", ")}`;

/** DuckDB keeps them in a table of the connection's own, which only a scan of CSV makes. */
async function reportBroken(connection: DuckDBConnection, onBroken: OnBrokenRecord): Promise<void> {
  const rows = async (sql: string): Promise<JS[][]> => (await connection.runAndReadAll(sql)).getRowsJS();
  if ((await rows("from duckdb_tables() where table_name = 'reject_errors'")).length === 0) return;
  for (const [row, text, reason] of await rows(
    "select line, min(csv_line), min(error_message) from reject_errors group by line order by line",
  ))
    onBroken(Number(row), String(text).trim(), `${reason}.`);
}

/** A private DuckDB database, and a directory for the files that go with it. */
export class Workspace {
  /** With this, a CSV record that has the wrong number of cells is left out, and does not stop a query. */
  onBrokenRecord?: OnBrokenRecord;
  /** Hears what the user should know about the files. */
  notice: (message: string) => void = () => {};
  private readonly kept = new Map<string, Promise<unknown>>();
  private latest?: { key: string; result: Promise<unknown> };
  private names = 0;

  private constructor(
    readonly connection: DuckDBConnection,
    private readonly instance: DuckDBInstance,
    private readonly folder: TemporaryFolder,
  ) {}

  /** Opens a workspace under `parent`. Closing it removes its files. */
  static async open(parent?: string): Promise<Workspace> {
    const folder = new TemporaryFolder(parent);
    const memory = memoryFor("tables");
    const instance = await DuckDBInstance.create(":memory:", {
      memory_limit: `${memory}B`,
      temp_directory: join(folder.path, "spill"),
      autoinstall_known_extensions: "false",
      autoload_known_extensions: "false",
    });
    const workspace = new Workspace(await instance.connect(), instance, folder);
    const affordable = Math.floor(memory / THREAD_BYTES);
    const chosen = Math.max(SPILLING_THREADS, Math.min(await workspace.threads(), affordable));
    await workspace.run(`set threads = ${chosen}; set global TimeZone = 'UTC'`);
    // DuckDB cannot know how long a text file is, and would build its hash tables on the edges rather than the ids.
    await workspace.run("set disabled_optimizers = 'join_order,build_side_probe_side'");
    return workspace;
  }

  static use<T>(work: (workspace: Workspace) => Promise<T>, parent?: string): Promise<T> {
    return closing(Workspace.open(parent), work);
  }

  /**
   * Until the result is closed, it has no more threads than can each hold their rows of this many bytes; and where even one
   * cannot, more of the budget.
   */
  async allowFor(rowBytes: number): Promise<Closable> {
    if (rowBytes === 0) return { close: () => {} };
    const usual = { threads: await this.threads(), memory: memoryFor("tables") };
    const needed = THREAD_BYTES + HELD_ROWS * rowBytes;
    const memory = Math.max(usual.memory, Math.min(needed, Math.floor(memoryBudget() - RESERVED_BYTES)));
    const set = (limits: typeof usual): Promise<void> =>
      this.run(`set threads = ${limits.threads}; set memory_limit = '${limits.memory}B'`);
    await set({ threads: Math.max(1, Math.min(usual.threads, Math.floor(memory / needed))), memory });
    return { close: () => set(usual) };
  }

  /** A name that no other table or file of this workspace has. */
  fresh(prefix: string): string {
    return `${prefix}_${this.names++}`;
  }

  /** The result of `work`, which runs once for each `key`. It is for what takes a pass over a file. */
  once<T>(key: unknown[], work: () => Promise<T>): Promise<T> {
    return remembered(this.kept, JSON.stringify(key), work);
  }

  /** As `once`, for a result so large that only the latest is kept. */
  last<T>(key: unknown[], work: () => Promise<T>): Promise<T> {
    if (this.latest?.key !== JSON.stringify(key)) this.latest = { key: JSON.stringify(key), result: work() };
    return this.latest.result as Promise<T>;
  }

  freshFile(extension: string): string {
    return join(this.folder.path, `${this.fresh("file")}${extension}`);
  }

  async run(sql: string): Promise<void> {
    await this.connection.run(sql);
  }

  async rows(sql: string): Promise<JS[][]> {
    return (await this.connection.runAndReadAll(sql)).getRowsJS();
  }

  async count(from: string): Promise<number> {
    return Number((await this.rows(`select count(*) from ${from}`))[0][0]);
  }

  async *stream(sql: string): AsyncGenerator<JS[][]> {
    // A connection runs nothing else while it streams, so a stream has its own.
    const connection = await this.instance.connect();
    try {
      yield* (await connection.stream(sql)).yieldRowsJs();
    } finally {
      connection.closeSync();
    }
  }

  /** A query's chunks, each good until the next. After the last, `onBrokenRecord` hears of the records that it left out. */
  async *chunks(sql: string): AsyncGenerator<DuckDBDataChunk> {
    const connection = await this.instance.connect();
    let next: Promise<DuckDBDataChunk | null> | undefined;
    try {
      // With the usual buffer of 1 MB, DuckDB waits for each chunk of a wide table to be used.
      await connection.run("set streaming_buffer_size = '32MB'");
      const result = await connection.stream(sql);
      next = result.fetchChunk();
      for (let chunk = await next; chunk && chunk.rowCount > 0; chunk = await next) {
        // DuckDB prepares the next chunk on its own threads while this one is used.
        next = result.fetchChunk();
        next.catch(() => {});
        yield chunk;
      }
      if (this.onBrokenRecord) await reportBroken(connection, this.onBrokenRecord);
    } finally {
      await next?.catch(() => {});
      connection.closeSync();
    }
  }

  /** Streams `integers` INTEGER columns and then DOUBLE ones, none null, as typed arrays; and the last `others` as values. */
  async *streamColumns(
    sql: string,
    integers: number,
    others = 0,
  ): AsyncGenerator<{ integers: Int32Array[]; doubles: Float64Array[]; others: JS[][] }> {
    for await (const columns of this.chunks(sql)) {
      const { chunk, rowCount } = columns;
      const typed = columns.columnCount - others;
      const buffers = Array.from({ length: typed }, (_, at) =>
        bindings.vector_get_data(bindings.data_chunk_get_vector(chunk, at), rowCount * (at < integers ? 4 : 8)),
      );
      yield {
        integers: buffers.slice(0, integers).map((bytes) => new Int32Array(bytes.buffer, bytes.byteOffset, rowCount)),
        doubles: buffers.slice(integers).map((bytes) => new Float64Array(bytes.buffer, bytes.byteOffset, rowCount)),
        others: Array.from({ length: others }, (_, at) =>
          columns.convertColumnValues(typed + at, JSDuckDBValueConverter),
        ),
      };
    }
  }

  async close(): Promise<void> {
    this.connection.closeSync();
    this.instance.closeSync();
    await this.folder.close();
  }

  private async threads(): Promise<number> {
    const [[threads]] = await this.rows("select current_setting('threads')::int");
    return Number(threads);
  }
}
