/**
 * Tables of records in a directory, for any number of processes: a log-structured merge tree. A transaction is one
 * append to a log, which every reader lays over the sorted runs, so it is visible everywhere at once. Logs are sorted
 * into runs on another thread.
 *
 *     manifest.json            see manifest.ts
 *     NUMBER-SALT.log          see log-file.ts
 *     NAME.run                 see run-file.ts
 *     write.lock, turn.lock    held by the one writer, and by the one that is next
 *     merge.lock               held by the one merger
 *
 * Locks belong to open files and not to process ids, so containers can share a directory.
 */
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { sum } from "../../core/arrays.js";
import { writeFailure } from "../../core/disk-errors.js";
import { type FileLock, waitForLock } from "../../core/file-lock.js";
import type { LogFile, Section } from "./log-file.js";
import type { InPlace } from "./mapped-table.js";
import { mergeInBackground } from "./merge-thread.js";
import { FILE_BYTES, LOG_BYTES, type LsmOptions, MAX_LOGS } from "./options.js";
import { Reader, type Scan } from "./reader.js";
import type { Entry } from "./record.js";
import { type Tables, Transaction } from "./transaction.js";
import type { Staged } from "./unsorted.js";

export type { Tables, Transaction };

export class Lsm implements Tables {
  private readonly reader: Reader;
  private readonly staged = new Map<string, Staged>();
  private merging?: Promise<void>;

  /** Opens a directory that `buildLsm` has made. */
  constructor(
    readonly directory: string,
    private readonly options: LsmOptions,
  ) {
    this.reader = new Reader(directory, options.isOrdered);
  }

  get(table: string, keys: readonly Buffer[]): (Buffer | undefined)[] {
    return this.reader.get(table, keys);
  }

  scan(table: string, scan: Scan = {}): Entry[] {
    return this.reader.scan(table, scan);
  }

  readonly inPlace: InPlace = (read) => this.reader.reading(() => read(this.reader.mapped));

  async begin(): Promise<Transaction> {
    const { reader, staged } = this;
    const { release } = await this.writing(() => this.lock());
    const append = (sections: readonly Section[]): void => {
      try {
        this.log.append(sections);
      } catch (error) {
        throw writeFailure(error, this.directory);
      }
    };
    return new Transaction({ reader, staged, append, release });
  }

  async transaction<T>(work: (transaction: Transaction) => T | Promise<T>): Promise<T> {
    const transaction = await this.begin();
    try {
      const result = await work(transaction);
      transaction.commit();
      return result;
    } finally {
      transaction.abort();
    }
  }

  /** Returns once all that is visible would outlive a power cut. It outlives a killed process from the start. */
  confirm(): Promise<void> {
    return this.writing(async () => {
      for (const log of this.reader.reading(() => [...this.reader.logs])) await log.flush();
    });
  }

  /** Sorts all that has been written into runs. With `isWhole`, no file is left with a replaced or deleted record. */
  async settle({ isWhole = false } = {}): Promise<void> {
    await this.writing(async () => {
      const lock = await this.lock();
      try {
        if (this.log.end > 0) this.log.seal();
      } finally {
        lock.release();
      }
      await this.merge(isWhole);
    });
    this.reader.reload();
  }

  /** Throws if any run does not match its checksum. */
  verify(): void {
    this.reader.reading(() => {
      for (const file of this.reader.files) file.verify();
    });
  }

  /** The bytes of the runs, and of the logs that are in none yet. */
  size(): { runs: number; logs: number } {
    const { reader } = this;
    reader.reload();
    return reader.reading(() => ({
      runs: sum(reader.files.map(({ info }) => info.bytes)),
      logs: sum(reader.logs.map(({ end }) => end)),
    }));
  }

  async close(): Promise<void> {
    await this.merging?.catch(() => {});
    this.reader.close();
  }

  private get log(): LogFile {
    return this.reader.reading(() => this.reader.logs[this.reader.logs.length - 1]);
  }

  private writing<T>(work: () => Promise<T>): Promise<T> {
    return work().catch((error: unknown) => Promise.reject(writeFailure(error, this.directory)));
  }

  /** Takes the write lock, with room in the log. */
  private async lock(): Promise<FileLock> {
    const { reader, directory } = this;
    while (reader.reading(() => reader.logs.length) >= MAX_LOGS) {
      if (!reader.reload()) await Promise.race([this.startMerging(), setTimeout(20)]);
    }
    // Without the turn, a writer that is never idle would take the lock back before one that waits could see it free.
    const turn = await waitForLock(join(directory, "turn.lock"), 1);
    const lock = await waitForLock(join(directory, "write.lock"), 1).finally(() => turn.release());
    try {
      if (this.log.end >= (this.options.logBytes ?? LOG_BYTES)) {
        this.log.seal();
        // A failure matters once the logs pile up, and is then passed to the writer.
        this.startMerging().catch(() => {});
      }
      return lock;
    } catch (error) {
      lock.release();
      throw error;
    }
  }

  private startMerging(): Promise<void> {
    this.merging ??= this.merge(false).finally(() => {
      this.merging = undefined;
    });
    return this.merging;
  }

  private merge(isWhole: boolean): Promise<void> {
    return mergeInBackground({ directory: this.directory, fileBytes: this.options.fileBytes ?? FILE_BYTES, isWhole });
  }
}
