/** The tables as they are now: the logs, laid over the runs. It takes no lock and writes nothing. */
import { damagedStore, systemCode, unlessMissing } from "../../core/errors.js";
import { MergedCursor } from "./cursor.js";
import { LogFile } from "./log-file.js";
import { manifestText, parseManifest } from "./manifest.js";
import { type MappedTable, openRuns } from "./mapped-table.js";
import {
  type Entry,
  FIRST_PLACE,
  HOMES,
  keyOfRecord,
  type Place,
  placeOf,
  type RecordReader,
  valueOfRecord,
} from "./record.js";
import { Run, RunFile } from "./run-file.js";
import type { Unsorted } from "./unsorted.js";

/** Within about this many milliseconds of a merge, every reader has let go of the files that it replaced. */
const RELOAD_INTERVAL = 500;

export interface Scan {
  /** In an ordered table: the first key, and the home before which to stop. By default, all of it. */
  from?: Buffer;
  endHome?: number;
  limit?: number;
}

export class Reader {
  /** The oldest first. The last is the one that takes writes. */
  logs: LogFile[] = [];
  private runs = new Map<string, Run[]>();
  private readonly opened = new Map<string, object>();
  private manifest = "";
  private isClosed = false;
  private readonly timer: NodeJS.Timeout;
  private reloadAt = 0;

  constructor(
    private readonly directory: string,
    readonly isOrdered: (table: string) => boolean,
  ) {
    this.reload();
    // A failure is met again by the next read, which has a caller to tell.
    this.timer = setInterval(() => Promise.resolve().then(this.catchUp).catch(String), RELOAD_INTERVAL).unref();
  }

  get files(): RunFile[] {
    return [...this.runs.values()].flat().flatMap(({ files }) => files);
  }

  readonly catchUp = (): void => this.reading(() => {});

  /** `staged` lies over everything else. */
  get(table: string, keys: readonly Buffer[], staged?: Unsorted): (Buffer | undefined)[] {
    const isOrdered = this.isOrdered(table);
    const places = keys.map((key) => placeOf(key, isOrdered));
    return this.reading(() => {
      const found = new Array<Buffer | null | undefined>(keys.length).fill(undefined);
      this.fill(table, places, found, valueOfRecord, staged);
      return found.map((value) => value ?? undefined);
    });
  }

  /** Within `reading`: reads the newest record of each place that has nothing `found` yet. */
  fill<T>(
    table: string,
    places: readonly Place[],
    found: (T | undefined)[],
    read: RecordReader<T>,
    staged?: Unsorted,
  ): void {
    for (const tail of this.tailsOf(table, staged))
      for (let at = 0; at < places.length; at++)
        if (found[at] === undefined) found[at] = tail.get(places[at], read, at);
    for (const run of this.runs.get(table) ?? []) run.fill(places, found, read);
  }

  /** Within `reading`: an ordered table, for native code. */
  readonly mapped = (table: string): MappedTable => {
    const runs = this.opened.get(table) ?? openRuns(this.directory, this.runs.get(table) ?? []);
    this.opened.set(table, runs);
    const mapped: [...MappedTable] = [runs];
    for (let at = this.logs.length - 1; at >= 0; at--) {
      const tail = this.logs[at].tables.get(table)?.index();
      if (tail) mapped.push(tail.bytes, this.logs[at].end, tail.slots);
    }
    return mapped;
  };

  scan(table: string, { from, endHome = HOMES, limit }: Scan, staged?: Unsorted): Entry[] {
    return this.reading(() => {
      const isOrdered = this.isOrdered(table);
      const place = from ? placeOf(from, isOrdered) : FIRST_PLACE;
      const merged = new MergedCursor([
        ...this.tailsOf(table, staged).map((tail) => [tail.sorted(place, endHome)]),
        ...(this.runs.get(table) ?? []).map((run) => run.from(place, endHome)),
      ]);
      const entries: Entry[] = [];
      for (let at = merged.next(); at && at.home < endHome && entries.length !== limit; at = merged.next()) {
        const value = valueOfRecord(at.bytes, at.start, at.end);
        if (value) entries.push({ key: keyOfRecord(at.bytes, at.start, at.home, isOrdered), value });
      }
      return entries;
    });
  }

  /** Takes up the manifest, and returns whether it had changed. */
  reload(): boolean {
    this.reloadAt = performance.now() + RELOAD_INTERVAL;
    const text = manifestText(this.directory);
    if (text === this.manifest) return false;
    const { log, tables } = parseManifest(this.directory, text);
    const logs = this.logs.filter(({ name }) => name >= log);
    try {
      if (logs.length === 0) logs.push(new LogFile(this.directory, log));
    } catch (error) {
      unlessMissing(error);
      if (manifestText(this.directory) === text) throw damagedStore(this.directory, `${log} is missing`);
      return this.reload();
    }
    const old = new Map(this.files.map((file) => [file.info.name, file]));
    this.runs = new Map();
    this.opened.clear();
    for (const [table, runs] of tables)
      this.runs.set(
        table,
        runs.map((run) => new Run(run.map((info) => old.get(info.name) ?? new RunFile(this.directory, info)))),
      );
    for (const { info } of this.files) old.delete(info.name);
    for (const gone of [...old.values(), ...this.logs.filter((each) => !logs.includes(each))]) gone.close();
    this.logs = logs;
    this.manifest = text;
    return true;
  }

  close(): void {
    if (this.isClosed) return;
    this.isClosed = true;
    clearInterval(this.timer);
    for (const each of [...this.logs, ...this.files]) each.close();
  }

  /** Runs `read` on everything that has been written, and again if a merge has removed a file that it needed. */
  reading<T>(read: () => T): T {
    if (this.isClosed) throw new Error("The store has been closed.");
    try {
      if (performance.now() > this.reloadAt) this.reload();
    } catch (error) {
      // What is open of a directory that was removed can still be read.
      unlessMissing(error);
    }
    for (;;) {
      try {
        this.follow();
        return read();
      } catch (error) {
        if (systemCode(error) !== "ENOENT") throw error;
        if (!this.reload()) throw damagedStore(this.directory, "one of its files is missing");
      }
    }
  }

  private follow(): void {
    for (;;) {
      const log = this.logs[this.logs.length - 1];
      log.catchUp();
      if (log.next === undefined) return;
      this.logs.push(new LogFile(this.directory, log.next));
    }
  }

  private tailsOf(table: string, staged: Unsorted | undefined): Unsorted[] {
    const tails = staged ? [staged] : [];
    for (let at = this.logs.length - 1; at >= 0; at--) {
      const tail = this.logs[at].tables.get(table);
      if (tail) tails.push(tail);
    }
    return tails;
  }
}
