/** Extractors that make a raw value, for the model or for another feature to read. */
import { z } from "zod";
import { badInput, messageOf } from "../../core/errors.js";
import { Condition, type ExpressionValue, type ValueType } from "../../core/expression.js";
import { asNumber, type BuiltFeature, type ColumnKind, extractor, type RawValue } from "./extractor.js";

const as = z.enum(["number", "text"]).default("number");

function giving(kind: "number" | "text", compute: (inputs: RawValue[]) => unknown): BuiltFeature {
  return {
    kind,
    size: 1,
    extract(inputs) {
      const value = compute(inputs);
      if (value === null || value === undefined || value === "") return null;
      if (kind === "text") return Array.isArray(value) ? value.map(String) : String(value);
      if (typeof value === "string" || typeof value === "object") return asNumber(String(value));
      // A division by zero has no value.
      return Number.isFinite(Number(value)) ? Number(value) : null;
    },
  };
}

export const constant = extractor({
  options: { value: z.union([z.number(), z.string()]).default(1) },
  reads: () => [],
  build: ({ value }) => giving(typeof value === "number" ? "number" : "text", () => value),
});

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw badInput(`It is not JSON (${messageOf(error)}).`, "Fix the value, or leave it empty.");
  }
}

/** `path` is keys and list positions, with dots between. */
export const json = extractor({
  options: { path: z.string().min(1), as },
  reads: "category",
  build(options) {
    const keys = options.path
      .replace(/^\$\.?/, "")
      .split(/[.[\]]/)
      .filter(Boolean);
    const step = (value: unknown, key: string): unknown =>
      typeof value === "object" && value !== null && Object.hasOwn(value, key) ? Reflect.get(value, key) : null;
    return giving(options.as, ([text]) => (text === null ? null : keys.reduce(step, parsed(String(text)))));
  },
});

const KINDS: Record<ValueType, ColumnKind> = {
  number: "number",
  text: "category",
  boolean: "category",
  time: "time",
  list: "tokens",
};

export const expression = extractor({
  options: { expression: z.string(), as },
  reads({ expression: source }) {
    const program = new Condition(source, "value");
    return program.names.map((name) => {
      const type = program.typeOf(name);
      return { name, kind: type && KINDS[type] };
    });
  },
  build(options) {
    const program = new Condition(options.expression, "value");
    const { names } = program;
    const types = names.map((name) => program.typeOf(name));
    const convert = (value: RawValue, type?: ValueType): ExpressionValue => {
      if (value === null) return type === "list" ? [] : null;
      if (type === "boolean") return /^(true|yes|1)$/i.test(String(value));
      if (type === "time") return new Date(asNumber(value));
      return value instanceof Float32Array ? Array.from(value) : (value as ExpressionValue);
    };
    return giving(options.as, (inputs) =>
      program.evaluate(Object.fromEntries(names.map((name, at) => [name, convert(inputs[at], types[at])]))),
    );
  },
});
