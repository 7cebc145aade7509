/** One file of a stream. A malformed sample does not stop it, and is handed on with its reason. */
import { open, writeFile } from "node:fs/promises";
import { extname } from "node:path";
import { closing } from "../../../../core/closing.js";
import { GraphkinError } from "../../../../core/errors.js";
import { onDisk } from "../../../../core/s3/staging.js";
import { formatOf, isDelimitedText, numberedLines } from "../../../../loaders/tables/files.js";
import type { TableOptions } from "../../../../loaders/tables/table.js";
import type { Workspace } from "../../../../loaders/tables/workspace.js";
import type { Row } from "../../requests.js";
import { previewTable, type TablePreview } from "../../sample-table.js";
import { FIRST_SAMPLES } from "../feed.js";
import { attempt, type Intake, objectOf, previewObjects, type Sample, type SampleReader } from "../intake.js";
import { jsonRecords } from "./json-records.js";
import { plainRecords } from "./plain-records.js";
import type { Fault, Records, TypedRecords } from "./records.js";
import { tableRecords } from "./table-records.js";

const HEAD_BYTES = 4 << 20;

/** A copy of a large CSV file's first lines. */
async function copyHead(workspace: Workspace, path: string): Promise<string | undefined> {
  if (!isDelimitedText(path)) return undefined;
  const { buffer, bytesRead } = await closing(open(onDisk(path)), (file) => file.read(Buffer.alloc(HEAD_BYTES)));
  if (bytesRead < HEAD_BYTES) return undefined;
  const head = workspace.freshFile(extname(path));
  await writeFile(head, buffer.subarray(0, buffer.lastIndexOf("\n") + 1));
  return head;
}

export class SampleFile {
  /** Records that have the wrong number of cells. They are known in full once the file has been read. */
  readonly broken = new Map<number, Fault>();
  /** Where the first samples are read. It is the file itself once its head has not sufficed. */
  private start?: string;

  constructor(
    readonly path: string,
    private readonly workspace: Workspace,
  ) {
    workspace.onBrokenRecord = (row, sample, reason) => this.broken.set(row, { place: { row }, reason, sample });
  }

  async preview(wanted: readonly string[], reading: TableOptions): Promise<TablePreview> {
    const { workspace, path } = this;
    if (formatOf(path) === "jsonl") {
      const objects: Row[] = [];
      for await (const [line] of numberedLines(path)) {
        if (attempt(() => objects.push(objectOf(line))) === FIRST_SAMPLES) break;
      }
      return previewObjects(objects);
    }
    return this.fromStart(
      (start) => previewTable(workspace, start, wanted, reading, FIRST_SAMPLES),
      ({ count }) => count,
    );
  }

  first(reader: SampleReader): Promise<Sample[]> {
    const read = async (start: string): Promise<Sample[]> => {
      const samples: Sample[] = [];
      const faults: string[] = [];
      let seen = 0;
      for await (const records of this.typedRecords(start, reader)) {
        samples.push(...records.samples());
        faults.push(...records.faults.values());
        seen += records.count;
        if (samples.length >= FIRST_SAMPLES || (faults.length > samples.length && seen >= FIRST_SAMPLES)) break;
      }
      if (faults.length > samples.length)
        throw new GraphkinError("bad-input", `Most of the first samples of ${start} are malformed.`, faults[0]);
      return samples.slice(0, FIRST_SAMPLES);
    };
    return this.fromStart(read, ({ length }) => length);
  }

  /** The parser surveys a whole file before it gives a row. So the head is tried alone, and serves unless it is short or in doubt. */
  private async fromStart<T>(read: (start: string) => Promise<T>, countOf: (result: T) => number): Promise<T> {
    this.start ??= (await copyHead(this.workspace, this.path)) ?? this.path;
    if (this.start !== this.path) {
      const result = await read(this.start).catch((error: unknown) => {
        if (!(error instanceof GraphkinError)) throw error;
      });
      this.broken.clear();
      if (result && countOf(result) === FIRST_SAMPLES) return result;
      this.start = this.path;
    }
    return read(this.path);
  }

  private typedRecords(path: string, reader: SampleReader, hashed: number[] = []): AsyncGenerator<TypedRecords> {
    const { workspace } = this;
    return formatOf(path) === "jsonl" ? jsonRecords(path, reader) : tableRecords(workspace, path, reader, hashed);
  }

  /** The quickest way, each with the number of records before it. Where that way gives up, the next starts from the top. */
  async *records(intake: Intake): AsyncGenerator<[Records, before: number]> {
    const { features, reader } = intake;
    const hashed = reader.inputs.usesGraph
      ? []
      : [...new Set(features.plainColumns)].filter((at) => !features.readColumns.has(at));
    for (const way of [plainRecords(this.path, intake, hashed), this.typedRecords(this.path, reader, hashed)]) {
      let before = 0;
      for await (const records of way) {
        if (records === "end") return;
        yield [records, before];
        before += records.count;
      }
    }
  }

  close(): Promise<void> {
    return this.workspace.close();
  }
}
