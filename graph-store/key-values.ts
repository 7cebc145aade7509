import type { Progress } from "../core/progress.js";

/** What the graph asks of a storage engine. Records live in named tables, under byte keys. */
export interface Store {
  /** Pins the live generation, or a named one that another reader has pinned. */
  open(generation?: string): Promise<KeyValues>;
  /** Fills a new generation and then makes it live. If `fill` fails, or the process dies, nothing changes. */
  replace<T>(fill: (writer: BulkWriter) => Promise<T>, progress: Progress): Promise<T>;
}

/** One generation of a store. */
export interface KeyValues {
  readonly generation: string;
  get(table: string, keys: readonly Buffer[]): Promise<(Buffer | undefined)[]>;
  /** Every record of a table, in batches, in key order. */
  scan(table: string): AsyncIterable<Entry[]>;
  /** Applies each change atomically, and returns once all are durable. */
  update(table: string, changes: readonly Change[]): Promise<void>;
  bytes(): Promise<number>;
  close(): Promise<void>;
}

export interface Entry {
  key: Buffer;
  value: Buffer;
}

/** A read-modify-write of some records of one node. */
export interface Change {
  keys: readonly Buffer[];
  /** Gives the new value for each key; `undefined` removes the record. */
  apply(values: (Buffer | undefined)[]): (Buffer | undefined)[];
}

export interface BulkWriter {
  /** A directory for temporary files, removed even after a killed load. */
  readonly scratch: string;
  /** Writes records whose keys ascend, and follow all that the table has been given. */
  append(table: string, entries: readonly Entry[]): Promise<void>;
}
