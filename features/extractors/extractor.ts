/** What an extractor is, and how it reads raw values. */
import type { z } from "zod";
import { badInput, quoted } from "../../core/errors.js";
import type { Progress } from "../../core/progress.js";
import type { AttributeKind } from "../../core/schema.js";
import type { Matrix } from "../../tensor/matrix.js";
import type { NumberEncoding } from "../number-encoder.js";

/** How a column's cells are read. An id is exact text, and a time is milliseconds since 1970. */
export type ColumnKind = AttributeKind | "id" | "time";

/** `null` is a missing value. */
export type RawValue = number | string | readonly (string | number)[] | Float32Array | null;

/** Some of a feature's ids, with a value for each. */
export interface Entries {
  ids: number[];
  values: number[];
}

/**
 * - `number`, `vector`: `size` dense columns.
 * - `id`: one whole number below `size`.
 * - `bag`: entries, whose values are weights.
 * - `sequence`: entries in the ids of the feature `target`, the latest first. A value's bits say how its entry is near the request.
 * - `text`: for other features to read.
 */
export type OutputKind = "number" | "vector" | "id" | "bag" | "sequence" | "text";

export type Output = RawValue | Entries;

export interface VectorEncoding {
  kind: "vector";
  centre: Float32Array;
  scale: number;
}

/** The most columns that a graph model's dense row gives to one feature's ids. */
export const DENSE_WIDTH = 128;

export interface BuiltFeature {
  kind: OutputKind;
  size: number;
  /** It gets a weight for each id, and no embedding. */
  isWide?: boolean;
  /** For a sequence: the feature whose ids it gives, and the most entries that it has. */
  target?: string;
  length?: number;
  /** How a dense row holds its ids: projected by a matrix, or only the first. By default, they share columns in turn. */
  dense?: Matrix | "first";
  /** Where `extract` does no more than apply this, native code may do that in its place. */
  encoding?: NumberEncoding | VectorEncoding;
  /** Work that has to be waited for, on many rows' inputs. `extract` gets what it returns. */
  prepare?(inputs: RawValue[][]): Promise<RawValue[][]>;
  extract(inputs: RawValue[]): Output;
}

export interface FitContext {
  seed: number;
  isForDenseRows?: boolean;
  progress?: Progress;
}

/** A column, or an earlier feature. Without a kind, a column is read as its cells suggest. */
export interface InputName {
  name: string;
  kind?: ColumnKind;
  /** Where a column and a feature have this name, it means the feature. */
  prefersFeature?: boolean;
}

export interface Extractor<Options = Record<string, unknown>, State = unknown> {
  /** Its own keys in job.yaml. */
  options?: z.ZodRawShape;
  /** The kind of its one input; or else its inputs. `column` is that key of the feature, or its name. */
  reads?: ColumnKind | ((options: Options, column: string) => InputName[]);
  /** Gets the first input's values that are not missing, from a sample of the training rows. Its result is saved as JSON. */
  fit?(values: NonNullable<RawValue>[], options: Options, context: FitContext): State | Promise<State>;
  build(options: Options, state: State, earlier: (name: string) => BuiltFeature): BuiltFeature;
}

/** Lets an extractor's types follow from its options. */
export const extractor = <Shape extends z.ZodRawShape, State>(
  definition: Extractor<z.output<z.ZodObject<Shape>>, State> & { options: Shape },
): Extractor => definition as Extractor;

/** 1 and 1.0 are one category, since a typed file may spell it either way. */
export function asText(value: NonNullable<RawValue>): string {
  const text = String(value);
  return text.endsWith("0") && text.includes(".") ? text.replace(/^(-?\d+)\.0+$/, "$1") : text;
}

export function asNumber(value: NonNullable<RawValue>): number {
  const number = typeof value === "string" && value.trim() !== "" ? Number(value) : value;
  if (typeof number === "number" && Number.isFinite(number)) return number;
  throw badInput(`${quoted(String(value))} is not a number.`, "Fix the value, or read it with `type: enum`.");
}

export const asList = (value: RawValue): readonly (string | number)[] =>
  value === null ? [] : typeof value === "object" ? (value as readonly (string | number)[]) : [value];
