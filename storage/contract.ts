/** What works alike locally and on Redis. `test/storage/contract.test.ts` holds both to it. */

/** Small values, each replaced whole. A name may have folders, as in `shoes/live`. */
export interface Records {
  /** The records that start with `prefix` and are in its folder, each with a stamp that changes whenever the record does. */
  list(prefix: string): Promise<Map<string, string>>;
  read(name: string): Promise<Buffer | undefined>;
  /**
   * Changes a record atomically and durably. `undefined` stands for no record, and returning `before` itself writes
   * nothing. `change` may be called more than once.
   */
  amend(name: string, change: (before: Buffer | undefined) => Buffer | undefined): Promise<void>;
}

/** Numbered series of blobs. A blob is a few files of any size, which appear together. */
export interface Blobs {
  series(): Promise<string[]>;
  numbers(series: string): Promise<number[]>;
  /** Takes a number that the series has never used, and has `write` fill a directory with the files. */
  add(series: string, write: (directory: string, number: number) => Promise<void>): Promise<number>;
  /** The absolute path of a directory that has these files of a blob, or else all, until the storage is closed. */
  fetch(series: string, number: number, files?: readonly string[]): Promise<string>;
  /** Frees such a directory sooner. */
  release(directory: string): Promise<void>;
  /** Puts new files in the place of a blob's, unless it has been removed. A reader may meanwhile get some of each. */
  replace(series: string, number: number, write: (directory: string) => Promise<void>): Promise<void>;
  remove(series: string, number: number): Promise<void>;
  /** Removes what writers that were killed have left. */
  sweep(series: string): Promise<void>;
  /** The directory in which a blob lies, where it has one. */
  pathOf?(series: string, number: number): string;
}

/** The right to do something alone. It ends when it is released, or when its holder dies. */
export interface Lease {
  /** Whether another may have it by now, since it could not be renewed. */
  readonly isLost: boolean;
  release(): Promise<void>;
}

export interface Leases {
  /** Nothing, while another has it. */
  tryAcquire(name: string): Promise<Lease | undefined>;
  isHeld(name: string): Promise<boolean>;
}

export interface Storage {
  readonly records: Records;
  readonly blobs: Blobs;
  readonly leases: Leases;
  close(): Promise<void>;
}

/** Named hashes and lists, for what changes many times a second. They are in a process's memory or on Redis. */
export interface Tables {
  get(hash: string, ...fields: string[]): Promise<(string | undefined)[]>;
  all(hash: string): Promise<Record<string, string>>;
  /** With `unless`, it writes nothing to a hash that has that field. */
  set(hash: string, fields: Record<string, string | number>, unless?: string): Promise<void>;
  /** Returns the sum. */
  add(hash: string, field: string, amount: number): Promise<number>;
  items(list: string): Promise<Uint8Array[]>;
  /** Only the last `most` items stay. */
  append(list: string, item: Uint8Array, most: number): Promise<void>;
  dropFirst(list: string, count: number): Promise<void>;
  /** `time` is the milliseconds for which a lease outlives a holder that has gone silent. */
  leases(time: number): Leases;
}
