/** The values of an update, checked as the loader checks cells. */
import { isUtf8 } from "node:buffer";
import { parse } from "lossless-json";
import { badInput, messageOf, quoted } from "../../core/errors.js";
import type { Condition, ExpressionValue, ValueType } from "../../core/expression.js";
import { type AttributeKind, MAX_ID_BYTES } from "../../core/schema.js";
import { parseTime } from "../../core/time.js";
import type { UpdateValue } from "../../graph-store/updates/update.js";

const shown = (value: unknown): string =>
  typeof value === "string" ? quoted(value) : (JSON.stringify(value) ?? "missing").slice(0, 80);

/** A message's text, without any byte order mark. */
export function textOf(bytes: Buffer): string {
  const text = bytes.toString();
  if (text.includes("\ufffd") && !isUtf8(bytes))
    throw badInput("The message is not UTF-8 text.", "Check what writes to this topic.");
  return text.charCodeAt(0) === 0xfeff ? text.slice(1) : text;
}

/** A whole number that a double cannot hold stays text, so that a 64-bit id keeps every digit. */
export const wholeNumberOf = (digits: string): number | string =>
  Number.isSafeInteger(Number(digits)) ? Number(digits) : digits;

const LONG_NUMBER = /(^|[:,[])\s*(-?[1-9]\d{15,})(?=\s*(?:[,\]}]|$))/g;

/** Every change event has times in nanoseconds, and a parser in JavaScript is several times slower than the engine's. */
function parseExactly(text: string): unknown {
  const quote = (whole: string, before: string, digits: string): string =>
    typeof wholeNumberOf(digits) === "string" ? `${before}"${digits}"` : whole;
  try {
    return JSON.parse(text.replace(LONG_NUMBER, quote));
  } catch {
    // Quotes that land within a string always break the syntax.
    return parse(text, null, (digits) => (/^-?\d+$/.test(digits) ? wholeNumberOf(digits) : Number(digits)));
  }
}

export function parseJson(text: string): unknown {
  try {
    return /\d{16}/.test(text) ? parseExactly(text) : JSON.parse(text);
  } catch (error) {
    throw badInput(`It is not JSON (${messageOf(error).split(/,? "|\n/)[0]}).`, "Write one whole JSON object.");
  }
}

export function idOf(name: string, value: unknown): string {
  const id = Number.isSafeInteger(value) ? String(value) : value;
  if (typeof id !== "string" || id.trim() === "")
    throw badInput(
      `The id ${name} is ${id === "" ? "empty" : shown(value)}.`,
      "Give it as text, or as a whole number.",
    );
  if (id.length > MAX_ID_BYTES / 3 && Buffer.byteLength(id) > MAX_ID_BYTES)
    throw badInput(`The id ${quoted(id)} has over ${MAX_ID_BYTES} bytes.`, "Use shorter ids, or hashes of them.");
  // Two halves of different characters would be stored as the same bytes.
  return /\p{Cs}/u.test(id) ? Buffer.from(id).toString() : id;
}

export function numberOf(name: string, value: unknown): number {
  const number =
    typeof value === "string" && /^\s*[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?\s*$/i.test(value) ? Number(value) : value;
  if (typeof number === "number" && Number.isFinite(number)) return number;
  const remedy = /^[\w+/]{2,}==?$/.test(String(value))
    ? "If it is a decimal from Debezium, send the schemas too, or set decimal.handling.mode=string."
    : "Write it like 12.5.";
  throw badInput(`${name} is ${shown(value)}, which is not a number.`, remedy);
}

export function weightOf(name: string, value: unknown): number {
  if (value === undefined || value === null) return 1;
  const weight = numberOf(`The ${name}`, value);
  if (weight >= 0 && weight <= 1e30) return weight;
  throw badInput(`The ${name} is ${weight}, which is negative or too large.`, "Give a weight from 0 to 1e30.");
}

function wordsOf(name: string, value: unknown): string {
  if (typeof value === "object")
    throw badInput(`${name} holds ${shown(value)}, which is not text.`, "Write it in quotes.");
  return String(value).trim().normalize();
}

/** `length` is that of the attribute's vectors so far. */
export function attributeOf(name: string, kind: AttributeKind, value: unknown, length?: number): UpdateValue {
  if (value === null || value === "" || (Array.isArray(value) && value.length === 0)) return null;
  if (kind === "number") return numberOf(name, value);
  if (kind === "category" || kind === "text") return wordsOf(name, value) || null;
  if (kind === "tokens") {
    const tokens = (
      Array.isArray(value) ? value.map((each) => wordsOf(name, each)) : wordsOf(name, value).split(/[\s,;|]+/)
    ).filter(Boolean);
    return tokens.length > 0 ? tokens : null;
  }
  const vector = Array.isArray(value) ? value.map((each) => Math.fround(numberOf(`A part of ${name}`, each))) : [];
  if (vector.length === (length ?? (vector.length || 1)) && vector.every(Number.isFinite)) return vector;
  throw badInput(
    `${name} is ${shown(value)}, which is not a list of ${length ?? "some"} numbers.`,
    "Give every vector the same length.",
  );
}

/** What a filter takes a message's field for, as it would a file's column. `isTime` is for the one that has the row's time. */
export function operandTypeOf(filter: Condition, name: string, isTime: boolean): ValueType | undefined {
  return isTime ? "time" : filter.impliedTypeOf(name);
}

export function operandOf(name: string, type: ValueType | undefined, value: unknown): ExpressionValue {
  if (type === "list" && Array.isArray(value)) return value;
  if (value === undefined || value === null || value === "") return type === "list" ? [] : null;
  if (type === "time") return new Date(parseTime(String(value)));
  const kind = type && type !== "boolean" && ({ number: "number", text: "category", list: "tokens" } as const)[type];
  return (kind ? attributeOf(name, kind, value) : value) as ExpressionValue;
}
