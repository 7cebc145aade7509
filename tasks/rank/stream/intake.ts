/** From a stream's raw samples to batches. Every feed comes through here. */
import { badInput, GraphkinError, quoted } from "../../../core/errors.js";
import { Condition, identifierOf, type ValueType } from "../../../core/expression.js";
import { keyOf } from "../../../core/random.js";
import type { RawValue } from "../../../features/extractors/extractor.js";
import type { KeyEncoder } from "../../../features/key-encoder.js";
import { KeyedRowsBuilder } from "../../../features/keyed-rows.js";
import { folded } from "../../../loaders/tables/column-names.js";
import { numberOf, operandOf, operandTypeOf, parseJson, weightOf } from "../../../loaders/updates/values.js";
import type { Inputs } from "../inputs.js";
import type { Label } from "../options.js";
import { cellText, type Row, RowReader } from "../requests.js";
import { NO, type TablePreview, YES } from "../sample-table.js";
import type { Batch } from "./learner.js";

export interface Sample {
  /** A value for each of the columns that are given. */
  row: RawValue[];
  label: number;
  weight: number;
  group: number;
}

/** Some samples, a column at a time. `rows` are whole, though they may lack the columns that only `hashes` stand for. */
export interface SampleChunk {
  hashes: Int32Array;
  rows: readonly (readonly RawValue[])[];
  labels: ArrayLike<number>;
  weights: ArrayLike<number>;
  groups: ArrayLike<number>;
  wholeRow(at: number): RawValue[];
}

const [IS_YES, IS_NO] = [YES, NO].map((pattern) => new RegExp(`^\\s*(${pattern})\\s*$`, "i"));
const [FIRST_ROWS, RECENT_ROWS, TOGETHER] = [500, 2000, 16];

/** Nothing, where `work` finds fault with a sample. */
export function attempt<T>(work: () => T, onFault: (error: GraphkinError) => unknown = () => {}): T | undefined {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof GraphkinError)) throw error;
    onFault(error);
  }
}

export function objectOf(text: string): Row {
  const value = parseJson(text);
  if (value !== null && typeof value === "object" && !Array.isArray(value)) return value as Row;
  throw badInput("It is not a JSON object.", "Write one object for each sample.");
}

/** A key's value, however the message spells it. */
export const valueAt = (message: Row, name: string): unknown =>
  Object.hasOwn(message, name)
    ? message[name]
    : Object.entries(message).find(([key]) => folded(key) === folded(name))?.[1];

export function previewObjects(messages: readonly Row[]): TablePreview {
  const names = new Map(messages.flatMap((message) => Object.keys(message).map((key) => [folded(key), key] as const)));
  const header = [...names.values()];
  return {
    header,
    cells: header.map((name) => messages.map((each) => cellText(valueAt(each, name)) || null)),
    count: messages.length,
  };
}

/** Reads samples that come as objects. Keys that the first samples did not have are passed over. */
export class SampleReader {
  private readonly rows: RowReader;
  private readonly filter?: Condition;
  private readonly operands: { name: string; column: string; type?: ValueType }[] = [];

  /** With no `label`, every sample is a positive. */
  constructor(
    readonly inputs: Inputs,
    readonly label: Pick<Label, "name" | "objective"> | undefined,
  ) {
    const { reading, header, roles } = inputs.state;
    this.rows = new RowReader(inputs);
    if (reading.where === undefined) return;
    const filter = new Condition(reading.where);
    const columns = header.map((column) => {
      const name = identifierOf(column);
      return { name, column, type: operandTypeOf(filter, name, column === roles.time) };
    });
    filter.check(new Map(columns.map(({ name, type }) => [name, type ?? "text"])), "the stream");
    this.operands = columns.filter(({ name }) => filter.names.includes(name));
    this.filter = filter;
  }

  /** Nothing, for one that the job's `where` drops. */
  read(message: Row): Sample | undefined {
    const { roles } = this.inputs.state;
    if (this.filter && !this.passes(this.filter, message)) return undefined;
    const group = roles.group ?? roles.user;
    return {
      row: this.rows.read(message, undefined, true),
      label: this.labelOf(message),
      weight: roles.weight === undefined ? 1 : weightOf("weight", valueAt(message, roles.weight)),
      group: group === undefined ? 0 : keyOf(String(valueAt(message, group))),
    };
  }

  private labelOf(message: Row): number {
    if (!this.label) return 1;
    const [{ name, objective }, value] = [this.label, valueAt(message, this.label.name) ?? ""];
    if (value === "") throw badInput(`The label ${name} is empty.`, "Fill it in.");
    if (objective !== "binary")
      return numberOf(`The label ${name}`, typeof value === "boolean" ? Number(value) : value);
    if (IS_YES.test(String(value)) || IS_NO.test(String(value))) return Number(IS_YES.test(String(value)));
    throw badInput(
      `The label ${name} is ${quoted(String(value))}, and a binary label is 0 or 1.`,
      "Use 0 and 1, or set `objective: regression`.",
    );
  }

  private passes(filter: Condition, message: Row): boolean {
    const values = this.operands.map(({ name, column, type }) => [
      name,
      operandOf(name, type, valueAt(message, column)),
    ]);
    return filter.holds(Object.fromEntries(values));
  }
}

export class Intake {
  /** Whole rows from the latest batches, for the profile that a version keeps. */
  readonly recent: RawValue[][] = [];
  /** Whether a batch that begins now is to come with its whole rows. */
  wantsRows = (): boolean => false;
  private wholeRows?: RawValue[][];
  private taken = 0;
  private readonly builder: KeyedRowsBuilder;
  private readonly pending: Record<"labels" | "weights" | "groups", number[]> = { labels: [], weights: [], groups: [] };

  constructor(
    readonly reader: SampleReader,
    readonly features: KeyEncoder,
    readonly batchSize: () => number,
  ) {
    this.builder = new KeyedRowsBuilder(features.salts);
  }

  get isFull(): boolean {
    return this.builder.count >= this.batchSize();
  }

  async chunkOf(samples: readonly Sample[]): Promise<SampleChunk> {
    const rows = await this.reader.inputs.complete(samples.map(({ row }) => row));
    return {
      rows,
      hashes: this.features.hashesOf(rows),
      labels: samples.map(({ label }) => label),
      weights: samples.map(({ weight }) => weight),
      groups: samples.map(({ group }) => group),
      wholeRow: (at) => rows[at],
    };
  }

  /** Adds a sample to the batch, or returns why a feature cannot read it. */
  add(chunk: SampleChunk, at: number): string | undefined {
    const { builder, pending, recent } = this;
    try {
      this.features.addRow(builder, chunk.hashes, at, chunk.rows[at]);
    } catch (error) {
      if (error instanceof GraphkinError) return error.message;
      throw error;
    }
    // Rows are taken a few together, since a file's first costs as much as all of those.
    const isKept = recent.length < FIRST_ROWS || (this.taken % TOGETHER === 0 && builder.count <= TOGETHER);
    if (isKept && recent.push(chunk.wholeRow(at)) > RECENT_ROWS) recent.shift();
    if (pending.labels.length === 0) this.wholeRows = this.wantsRows() ? [] : undefined;
    this.wholeRows?.push(chunk.wholeRow(at));
    pending.labels.push(chunk.labels[at]);
    pending.weights.push(chunk.weights[at]);
    pending.groups.push(chunk.groups[at]);
  }

  /** The samples that have been added, if any have. */
  take(): Batch | undefined {
    const { labels, weights, groups } = this.pending;
    if (labels.length === 0) return undefined;
    this.taken++;
    return {
      rows: this.builder.finish(),
      wholeRows: this.wholeRows,
      labels: new Float32Array(labels.splice(0)),
      weights: new Float32Array(weights.splice(0)),
      groups: new Int32Array(groups.splice(0)),
    };
  }
}
