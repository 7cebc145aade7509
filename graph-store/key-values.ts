/** What the graph asks of a storage engine. Records live in named tables, under byte keys; see tables.ts. */

import type { GraphkinError } from "../core/errors.js";
import type { Leases } from "../storage/contract.js";
import type { InPlace } from "../storage/lsm/mapped-table.js";
import type { Entry } from "../storage/lsm/record.js";
import type { ValueEdit } from "../storage/lsm/transaction.js";

export type { Entry, ValueEdit };

/** A record as a writer read it, and as it should become. `undefined` is no record. */
export interface Slot {
  table: string;
  key: Buffer;
  before?: Buffer;
  after?: Buffer;
}

/** Some records of one node, or one record of any table. They change together, and only if all are as they were read. */
export interface Write {
  slots: Slot[];
  /** What the write adds to a running total. */
  tally?: { name: string; change: number };
}

/** Batches of updates in the order in which they were written. A position is opaque, and later ones sort higher. */
export interface ChangeLog {
  append(bytes: Buffer): Promise<void>;
  read(after: string | undefined, limit: number): Promise<{ position: string; bytes: Buffer }[]>;
  last(): Promise<string | undefined>;
  /** Removes the entries up to this one, and this one. */
  trim(upTo: string): Promise<void>;
  /** Replaces each entry with what `edit` makes of it, in the same position. One rewrite runs at a time. */
  rewrite(edit: (bytes: Buffer) => Buffer): Promise<void>;
}

/** What writers are about to change, by token. It outlives a writer that dies before its entry is in the log. */
export interface Announcements {
  add(token: string, bytes: Buffer): Promise<void>;
  tokens(): Promise<string[]>;
  get(token: string): Promise<Buffer | undefined>;
  remove(tokens: readonly string[]): Promise<void>;
}

/** A stream's updates from `from` up to `to` have been written. */
export interface Advance {
  name: string;
  from: number;
  to: number;
}

/** Which of a node's edges a draw is about to read, so that a remote engine can send them with the head. */
export interface DrawPlan {
  count: number;
  /** The key of a uniform draw; or the end of the window to take from. */
  from: number | "first" | "last";
  oldest?: number;
  before?: number | Float64Array;
}

/** One generation of a store. */
export interface KeyValues {
  /** How many nodes to change at a time: on a server, in one round trip. */
  readonly sliceSize?: number;
  /** How many of a stream's updates to write at a time, at most. */
  readonly batchSize?: number;
  readonly generation: string;
  get(table: string, keys: readonly Buffer[]): Promise<(Buffer | undefined)[]>;
  /** The records of the nodes from `first` up to `end`, in key order. Each node's are read at one moment. */
  range(table: string, first: number, end: number): Promise<Entry[]>;
  /** Every record of a small table that is not keyed by node. */
  all(table: string): Promise<Entry[]>;
  /** For each node, its head, and by number the parts that the draw will read. */
  draw?(table: string, nodes: Int32Array, plan: DrawPlan): Promise<{ head?: Buffer; parts: Map<number, Buffer> }[]>;
  /** Where native code can read the tables that are keyed by node as they lie. */
  readonly inPlace?: InPlace;
  /** Says which of the writes took place. `wereRead` says that they were read from this view, since its last log entry. */
  commit(writes: readonly Write[], wereRead?: boolean): Promise<boolean[]>;
  /**
   * Runs `work` on a view whose commits take place with its next entry of the log, or at its end, or else not at all.
   * An engine that cannot do this has `announcements`.
   */
  together?<T>(work: (records: KeyValues) => Promise<T>): Promise<T>;
  /** Within `together`: edits the heads that these nodes have, where they lie, and says which were changed. */
  editHeads?(table: string, nodes: Int32Array, edit: ValueEdit): Promise<(boolean | undefined)[]>;
  readonly announcements?: Announcements;
  /** Returns once what was committed would outlive a crash or a failover. */
  confirm(): Promise<void>;
  tallies(): Promise<Record<string, number>>;
  readonly log: ChangeLog;
  /** For each stream, the offset below which everything has survived. */
  marks(): Promise<Record<string, number>>;
  /** False, where a mark is below `from`: something before it was lost. */
  advance(moves: readonly Advance[]): Promise<boolean>;
  /** Gives back the space of replaced records where that is cheap, or with `isWhole`, leaves no byte of them. */
  reclaim?(isWhole: boolean): Promise<void>;
  /** Throws where what is stored does not match its checksums. */
  verify?(): Promise<void>;
  bytes(): Promise<number>;
  close(): Promise<void>;
}

export interface BulkWriter {
  /** A directory for temporary files. */
  readonly scratch: string;
  /** Where other processes may write to the same generation, the name to give to `Engine.join`. */
  readonly shared?: string;
  /** Writes new records, and may return before they are stored. It is fastest where their keys ascend. */
  append(table: string, entries: readonly Entry[]): Promise<void>;
}

export interface Engine {
  /** Its address, without any password. */
  readonly name: string;
  /** The text that names the live generation. */
  readPointer(role: "reader" | "writer"): Promise<string | undefined>;
  /** Atomic and durable. It fails if a lock has been lost. */
  writePointer(text: string): Promise<void>;
  /** Brings `generations` from format 1 to today's, and changes the pointer, unless it is no longer `before`. */
  upgrade(before: string, after: string, generations: readonly string[]): Promise<void>;
  /** `load` is held for the whole of a load, and `flip` for its last moments, during which writers wait. */
  readonly leases: Leases;
  /** It changes whenever committed writes may have been lost. */
  epoch(): Promise<string>;
  /** Fills a new generation, which nobody reads yet, and returns its name. */
  create(fill: (writer: BulkWriter) => Promise<void>): Promise<string>;
  /** Helps to fill a generation that another process is creating. */
  join?(generation: string, fill: (writer: BulkWriter) => Promise<void>): Promise<void>;
  /** Pins a generation, if it is still there. A writer reads no replica. `refusal` is why the store is still in format 1. */
  attach(generation: string, role: "reader" | "writer", refusal?: GraphkinError): Promise<KeyValues | undefined>;
  /** All that exist, including those that only a reader keeps. */
  generations(): Promise<string[]>;
  /** Removes the generations that are neither in `keep` nor pinned. */
  sweep(keep: readonly string[]): Promise<void>;
  close(): Promise<void>;
}
