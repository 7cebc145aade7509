/**
 * Dated partitions, in the order of their names. Workers take a file each, and a file has these marks:
 *
 *     FILE          the number of its records that have been learned from
 *     FILE:bytes    its size when it was opened, and FILE:sum a checksum of its ends then. They tell one that has grown
 *                   from another of the same name.
 *     FILE:stamp    a hash of its size and time, once it is finished
 */

import { appendFile, mkdir, open } from "node:fs/promises";
import { dirname } from "node:path";
import crc32 from "crc-32";
import { closing } from "../../../../core/closing.js";
import { pathFrom } from "../../../../core/paths.js";
import { keyOf } from "../../../../core/random.js";
import { bring, forget, onDisk } from "../../../../core/s3/staging.js";
import { pause } from "../../../../core/waiting.js";
import { findFiles, listFiles, statOf } from "../../../../loaders/tables/listing.js";
import type { TableOptions } from "../../../../loaders/tables/table.js";
import { Workspace } from "../../../../loaders/tables/workspace.js";
import type { Lease } from "../../../../storage/contract.js";
import type { TablePreview } from "../../sample-table.js";
import { type Feed, type FeedContext, FIRST_SAMPLES, type Step } from "../feed.js";
import type { Intake, Sample, SampleReader } from "../intake.js";
import type { Fault } from "./records.js";
import { SampleFile } from "./sample-file.js";

export interface FileOptions extends TableOptions {
  pattern: string;
  /** Marks name files from here, so that the job's directory can move. */
  base: string;
  /** The columns that tell a header from a title. */
  wanted: string[];
  deadLetters: string;
}

const POLL = 250;
/** A file that changed this lately may still be being written. */
const SETTLING = 2000;

interface Partition {
  path: string;
  name: string;
  bytes: number;
  stamp: number;
}

const SUMMED = 1 << 16;

/** Of the start and the end of a file's first `bytes`. */
function checksumOf(path: string, bytes: number): Promise<number> {
  return closing(open(onDisk(path)), async (file) => {
    const read = async (from: number): Promise<Buffer> =>
      (await file.read(Buffer.alloc(Math.min(bytes, SUMMED)), { position: from })).buffer;
    return crc32.buf(Buffer.concat([await read(0), await read(Math.max(0, bytes - SUMMED))]));
  });
}

export class FileFeed implements Feed {
  readonly deadLetters: string;
  private current?: SampleFile;

  constructor(
    private readonly options: FileOptions,
    private readonly context: FeedContext,
  ) {
    this.deadLetters = options.deadLetters;
  }

  async preview(): Promise<TablePreview | undefined> {
    const { follow, signal } = this.context;
    do {
      for (const { path } of await this.unfinished()) {
        const preview = await (await this.open(path)).preview(this.options.wanted, this.options);
        if (preview.count > 0) return preview;
      }
    } while (follow && (await pause(POLL, signal)));
  }

  async first(reader: SampleReader): Promise<Sample[]> {
    return this.current?.first(reader) ?? [];
  }

  async *steps(intake: Intake): AsyncGenerator<Step> {
    const { journal, follow, progress } = this.context;
    for (let done = 0; ; ) {
      const left = await this.unfinished();
      const before = done;
      if (left.length === 0 && !follow) return;
      for (const [at, partition] of left.entries()) {
        const lease = await journal.claim(`file:${partition.name}`);
        if (!lease) continue;
        progress.step("Learning", done, done + left.length - at);
        try {
          yield* this.read(partition, intake, lease);
        } finally {
          await lease.release();
        }
        done++;
      }
      if (done === before) await pause(POLL);
      yield { marks: {} };
    }
  }

  async close(): Promise<void> {
    await this.current?.close();
    this.current = undefined;
  }

  private async unfinished(): Promise<Partition[]> {
    const { pattern, base } = this.options;
    const { journal, follow } = this.context;
    const paths = await (follow && /[*?{]/.test(pattern) ? findFiles : listFiles)(pattern);
    const marks: Record<string, number> = await journal.marks();
    const found: Partition[] = [];
    for (const path of paths) {
      const { size, mtimeMs } = await statOf(path);
      const name = pathFrom(base, path);
      const stamp = keyOf(size, Math.floor(mtimeMs));
      const isSettled = !follow || Math.abs(Date.now() - mtimeMs) > SETTLING;
      if (isSettled && size > 0 && marks[`${name}:stamp`] !== stamp) found.push({ path, name, bytes: size, stamp });
    }
    return found;
  }

  private async open(path: string): Promise<SampleFile> {
    if (this.current?.path === path) return this.current;
    await this.close();
    await bring([path]);
    this.current = new SampleFile(path, await Workspace.open());
    return this.current;
  }

  private async *read({ path, name, bytes, stamp }: Partition, intake: Intake, lease: Lease): AsyncGenerator<Step> {
    const marks = await this.context.journal.marks();
    if (marks[`${name}:stamp`] === stamp) return;
    await bring([path]);
    const known = marks[`${name}:bytes`];
    const isSame = known <= bytes && (await checksumOf(path, known)) === marks[`${name}:sum`];
    const identity = { [`${name}:bytes`]: bytes, [`${name}:sum`]: await checksumOf(path, bytes) };
    const file: SampleFile = await this.open(path);
    const start: number = isSame ? marks[name] : 0;
    const faults: Fault[] = [];
    let passed = start;
    for await (const [records, before] of file.records(intake)) {
      const first = passed - before;
      if (first >= records.count) continue;
      passed = before + records.count;
      const { chunk, placeOf } = await records.read(intake);
      for (let record = first; record < records.count; record++) {
        const place = placeOf(record);
        const reason = place < 0 ? records.faults.get(record) : intake.add(chunk, place);
        if (reason !== undefined) faults.push({ ...records.describe(record), reason });
        if (!intake.isFull && faults.length < FIRST_SAMPLES) continue;
        await this.bury(path, faults.splice(0));
        yield { batch: intake.take(), marks: { ...identity, [name]: before + record + 1 } };
        if (lease.isLost) return;
      }
    }
    await this.bury(path, [...faults, ...file.broken.values()]);
    await this.close();
    await forget(path);
    yield { batch: intake.take(), marks: { ...identity, [name]: passed, [`${name}:stamp`]: stamp } };
  }

  private async bury(file: string, faults: readonly Fault[]): Promise<void> {
    if (faults.length === 0) return;
    this.context.journal.statistics.malformed += faults.length;
    await mkdir(dirname(this.deadLetters), { recursive: true });
    const lines = faults.map(({ place, ...fault }) => `${JSON.stringify({ file, ...place, ...fault })}\n`);
    await appendFile(this.deadLetters, lines.join(""));
  }
}
