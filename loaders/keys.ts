/** Email addresses and phone numbers in the form that ad platforms match on. */
import { createHash } from "node:crypto";
import { badInput } from "../core/errors.js";
import { findNamed, type Key, nodeType } from "../core/schema.js";
import type { Graph } from "../graph-store/graph.js";

export const sha256 = (text: string): string => createHash("sha256").update(text).digest("hex");

const isHash = (text: string): boolean => /^[0-9a-f]{64}$/i.test(text);

/** An email address in lower case; a phone number as its digits, after a + if it has a country code. A hash stays one. */
export function normalizeKey(kind: Key["kind"], value: string): string {
  const text = value.trim().normalize();
  if (isHash(text) || kind === "email") return text.toLowerCase();
  if (kind === "text") return text;
  const dialled = text
    .replace(/^(\+\d+)\s*\(0\)/, "$1")
    .replace(/[^\d+]/g, "")
    .replace(/^00/, "+");
  return /\d/.test(dialled) ? dialled[0] + dialled.slice(1).replaceAll("+", "") : "";
}

export function hashKey(normalized: string): string {
  return isHash(normalized) ? normalized : sha256(normalized);
}

/** The hashes under which a key may be listed. Platforms disagree on whether a phone number keeps its +. */
export function hashesOf(kind: Key["kind"], value: string): string[] {
  const normalized = normalizeKey(kind, value);
  if (normalized === "") return [];
  const digits = normalized.replace(/^\+/, "");
  return kind === "phone" && !isHash(normalized) ? [sha256(digits), sha256(`+${digits}`)] : [hashKey(normalized)];
}

/** A node type's key, with its place among the keys. */
export function findKey(graph: Graph, type: string, name: string): Key & { column: number } {
  const { keys } = nodeType(graph.schema, type);
  if (keys.length === 0)
    throw badInput(
      `The node type ${type} has no keys.`,
      `Add \`keys: [${name}]\` to nodes.${type} in graph.yaml, and load it again.`,
    );
  const key = findNamed("key", keys, name);
  return { ...key, column: keys.indexOf(key) };
}
