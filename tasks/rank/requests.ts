/** Rows that come as objects, read as a table's cells would be. */
import { badInput, choices, GraphkinError, quoted } from "../../core/errors.js";
import { parseTime } from "../../core/time.js";
import type { RawValue } from "../../features/extractors/extractor.js";
import type { Column } from "../../features/feature-set.js";
import { type Layout, type ReadyRow, type Samples, SamplesBuilder } from "../../features/samples.js";
import { folded } from "../../loaders/tables/column-names.js";
import { attributeOf, idOf } from "../../loaders/updates/values.js";
import type { Inputs } from "./inputs.js";

export type Row = Readonly<Record<string, unknown>>;

/** A value as a table's cell would spell it. */
export function cellText(value: unknown): string | null {
  if (value === undefined || value === null) return null;
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}

function cellOf({ name, kind }: Column, value: unknown, missing: readonly string[]): RawValue {
  if (
    value === undefined ||
    value === null ||
    value === "" ||
    (typeof value !== "object" && missing.includes(String(value)))
  )
    return null;
  if (kind === "id") return idOf(name, value);
  if (kind === "time") return parseTime(value instanceof Date ? value : String(value));
  if ((kind === "category" || kind === "text") && typeof value === "object") return JSON.stringify(value);
  const isListText = typeof value === "string" && (kind === "vector" || (kind === "tokens" && value.startsWith("[")));
  const list = isListText
    ? (value.match(/"(?:[^"\\]|\\.)*"|[^\s,;|[\]()]+/g) ?? []).map((item) =>
        item.startsWith('"') ? item.slice(1, -1).replace(/\\(.)/g, "$1") : item,
      )
    : value;
  return attributeOf(name, kind, list instanceof Float32Array ? [...list] : list);
}

export class RowReader {
  /** For each of the table's columns, by its exact and its folded name: the places that it is read into. */
  private readonly places = new Map<string, number[]>();

  constructor(private readonly inputs: Inputs) {
    for (const spell of [folded, (name: string) => name])
      for (const name of inputs.state.header)
        this.places.set(
          spell(name),
          inputs.given.flatMap((column, at) => (column.name === name ? [at] : [])),
        );
  }

  /** A column that a row lacks is missing, or has its value in `base`. One that the table never had is refused, as it is likely misspelt, unless `isOpen`. */
  read(row: Row, base?: readonly RawValue[], isOpen = false): RawValue[] {
    const { given, state } = this.inputs;
    const values = base?.slice() ?? given.map((): RawValue => null);
    for (const [key, value] of Object.entries(row)) {
      const places = this.places.get(key) ?? this.places.get(folded(key));
      if (!places && isOpen) continue;
      if (!places) throw badInput(`The model knows no column ${quoted(key)}.`, choices(key, state.header));
      for (const at of places) values[at] = cellOf(given[at], value, state.reading.missing ?? []);
    }
    return values;
  }

  readAll(rows: readonly Row[], base?: readonly RawValue[]): RawValue[][] {
    return rows.map((row, at) => {
      try {
        return this.read(row, base);
      } catch (error) {
        throw error instanceof GraphkinError ? badInput(`Row ${at + 1}: ${error.problem}`, error.remedy) : error;
      }
    });
  }
}

export function samplesOf(layout: Layout, rows: readonly ReadyRow[]): Samples {
  const builder = new SamplesBuilder(rows.length, layout);
  for (const [row, { indexes, values }] of rows.entries()) {
    const refuse = (problem: string): never => {
      throw badInput(`Row ${row + 1} of the features ${problem}.`, "Send what `debug` returns as `features`.");
    };
    if (
      indexes.length !== values.length ||
      indexes.some((index) => !(Number.isInteger(index) && index >= 0 && index < layout.size))
    )
      refuse(`needs a value for each index, and indexes below ${layout.size}`);
    for (const [at, index] of indexes.entries())
      if (index < layout.width) builder.numbers.values[row * layout.width + index] = values[at];
    for (const { name, kind, start, size, length = kind === "id" ? 1 : size } of layout.fields) {
      const places = indexes.flatMap((index, at) => (index >= start && index < start + size ? [at] : []));
      if (places.length > length) refuse(`has too many ids of ${name}`);
      for (const at of places) builder.add(indexes[at], values[at]);
      builder.endField();
    }
  }
  return builder.finish();
}
