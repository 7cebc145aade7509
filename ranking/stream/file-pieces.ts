/** One file of a stream. A malformed sample does not stop it, and is handed on with its reason. */
import { JSDuckDBValueConverter } from "@duckdb/node-api";
import { range } from "../../core/arrays.js";
import type { RawValue } from "../../features/extractors/extractor.js";
import { formatOf, numberedLines } from "../../loaders/tables/files.js";
import { Workspace } from "../../loaders/tables/workspace.js";
import type { Row } from "../requests.js";
import { type Glance, glance, SampleTable } from "../sample-table.js";
import { CHUNK_ROWS, hashColumn } from "./column-keys.js";
import { FIRST_SAMPLES } from "./feed.js";
import {
  attempt,
  glanceAtObjects,
  type Intake,
  objectOf,
  type Piece,
  type Sample,
  type SampleReader,
} from "./intake.js";

export interface Fault {
  /** Its row in the file; or, where that is not known, its number among the file's well-formed records. */
  place: { row: number } | { record: number };
  reason: string;
  sample: unknown;
}

/** Some records in order. Each is a sample of the piece, is malformed, or is dropped by the job's filter. */
export interface Records {
  count: number;
  /** It is costly, and a resumed job passes over many. */
  read(intake: Intake): Promise<{ piece: Piece; placeOf(record: number): number }>;
  samples(): Sample[];
  faults: Map<number, string>;
  describe(record: number): Omit<Fault, "reason">;
}

const LINES = 1024;
const NO_ROW: RawValue[] = [];

export class SampleFile {
  /** Records that have the wrong number of cells. They are known in full once the file has been read. */
  readonly broken = new Map<number, Fault>();

  private constructor(
    readonly path: string,
    private readonly workspace: Workspace,
  ) {
    workspace.onBrokenRecord = (row, sample, reason) => this.broken.set(row, { place: { row }, reason, sample });
  }

  static async open(path: string): Promise<SampleFile> {
    return new SampleFile(path, await Workspace.open());
  }

  async glance(wanted: readonly string[], missing?: string[]): Promise<Glance> {
    const { workspace, path } = this;
    if (formatOf(path) === "jsonl") {
      const objects: Row[] = [];
      for await (const [line] of numberedLines(path)) {
        if (attempt(() => objects.push(objectOf(line))) === FIRST_SAMPLES) break;
      }
      return glanceAtObjects(objects);
    }
    return glance(workspace, path, wanted, missing, FIRST_SAMPLES);
  }

  /** `hashed` are the columns that nothing needs as text. */
  records(reader: SampleReader, hashed: readonly number[] = []): AsyncGenerator<Records> {
    return formatOf(this.path) === "jsonl" ? this.lines(reader) : this.chunks(reader, hashed);
  }

  close(): Promise<void> {
    return this.workspace.close();
  }

  private async *lines(reader: SampleReader): AsyncGenerator<Records> {
    const recordsOf = (lines: [string, number][]): Records => {
      const [faults, places] = [new Map<number, string>(), new Int32Array(lines.length).fill(-1)];
      const samples = (): Sample[] => {
        const found: Sample[] = [];
        for (const [at, [line]] of lines.entries()) {
          const sample = attempt(
            () => reader.read(objectOf(line)),
            ({ message }) => faults.set(at, message),
          );
          if (sample) places[at] = found.push(sample) - 1;
        }
        return found;
      };
      return {
        count: lines.length,
        faults,
        samples,
        read: async (intake) => ({ piece: await intake.pieceOf(samples()), placeOf: (at) => places[at] }),
        describe: (at) => ({ place: { row: lines[at][1] }, sample: lines[at][0] }),
      };
    };
    const lines: [string, number][] = [];
    for await (const line of numberedLines(this.path)) if (lines.push(line) === LINES) yield recordsOf(lines.splice(0));
    yield recordsOf(lines);
  }

  private async *chunks({ inputs, label }: SampleReader, hashed: readonly number[]): AsyncGenerator<Records> {
    const { given, state } = inputs;
    const { weight, group = state.roles.user } = state.roles;
    const grouped =
      label?.objective === "pairwise" && group !== undefined ? [{ name: group, kind: "category" as const }] : [];
    const columns = [...given, ...grouped];
    const { source } = await SampleTable.open(this.workspace, this.path, state.reading, {
      columns,
      labels: label && [label],
      weight,
    });
    const [labelAt, weightAt] = [columns.length, columns.length + Number(label !== undefined)];
    const { sql, describe } = source.leniently(
      (at) => hashed.includes(at) || (at >= given.length && at < columns.length),
    );
    // A piece is used up before the next is read.
    const rooms = given.map(() => new Int32Array(2 * CHUNK_ROWS));
    const faultAt = source.fields.length;
    const stream = this.workspace.chunks(sql);
    try {
      for (
        let next = await source.reading(() => stream.next());
        !next.done;
        next = await source.reading(() => stream.next())
      ) {
        const chunk = next.value;
        const count = chunk.rowCount;
        const column = (at: number): RawValue[] => chunk.convertColumnValues(at, JSDuckDBValueConverter) as RawValue[];
        const cells = (at: number): RawValue[] => chunk.convertRowValues(at, JSDuckDBValueConverter) as RawValue[];
        const numbers = (at: number, has: boolean): Float32Array =>
          has ? new Float32Array(column(at) as number[]) : new Float32Array(count).fill(1);
        const faults = new Map<number, string>();
        const read = (): Omit<Piece, "hashes"> => {
          for (const [at, check] of column(faultAt).entries())
            if (check !== null) faults.set(at, describe(Number(check), String(cells(at)[faultAt + 1] ?? "")));
          const values = given.map((_, at) => (hashed.includes(at) ? undefined : column(at)));
          const groups =
            grouped.length > 0
              ? hashColumn(chunk, given.length).filter((_, at) => at % 2 === 0)
              : new Int32Array(count);
          return {
            rows:
              hashed.length === given.length
                ? new Array(count).fill(NO_ROW)
                : Array.from(range(0, count), (at) =>
                    values.map((each) => (each && !faults.has(at) ? each[at] : null)),
                  ),
            labels: numbers(labelAt, label !== undefined),
            weights: numbers(weightAt, weight !== undefined),
            groups,
            wholeRow: (at) => cells(at).slice(0, given.length),
          };
        };
        const samples = (): Sample[] => {
          const { rows, labels, weights, groups } = read();
          return rows.map((row, at) => ({
            row: row as RawValue[],
            label: labels[at],
            weight: weights[at],
            group: groups[at],
          }));
        };
        yield {
          count,
          faults,
          samples: () => samples().filter((_, at) => !faults.has(at)),
          async read(intake) {
            const placeOf = (at: number): number => (faults.has(at) ? -1 : at);
            if (hashed.length === 0) return { piece: await intake.pieceOf(samples()), placeOf };
            const hashes = Array.from(intake.features.plainColumns, (at) => hashColumn(chunk, at, rooms[at]));
            return { piece: { ...read(), hashes }, placeOf };
          },
          describe(at) {
            const row = cells(at);
            const sample = Object.fromEntries(
              source.table.columns.slice(0, faultAt).map(({ name }, place) => [name, row[place]]),
            );
            return { place: { record: Number(row[faultAt + 2]) }, sample };
          },
        };
      }
    } finally {
      await stream.return(undefined);
    }
  }
}
