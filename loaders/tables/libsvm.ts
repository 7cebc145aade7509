import { onDisk } from "../../core/s3/staging.js";
import type { ReadyRow } from "../../features/samples.js";
import { findColumn } from "./column-names.js";
import { MAX_ROW_BYTES } from "./csv-head.js";
import { compressionOf, type FormatFile } from "./file-contract.js";
import { numberedLines } from "./files.js";
import { shortFloat, writeText } from "./table-writer.js";

const CELLS: Record<string, string> = {
  label: "regexp_extract(line, '^[^\\s:]+(\\s|$)').trim(E' \\t')",
  qid: "regexp_extract(line, '\\sqid:(\\S+)', 1)",
  features: "regexp_replace(line, '^([^\\s:]+(\\s+|$))?(qid:\\S+\\s*)?', '')",
};

const isData = (line: string): boolean => !line.trimStart().startsWith("#");

export async function openLibsvm(path: string): Promise<FormatFile> {
  let hasGroups = false;
  for await (const [line] of numberedLines(path)) {
    hasGroups = /\sqid:/.test(line);
    if (isData(line)) break;
  }
  const header = Object.keys(CELLS).filter((name) => name !== "qid" || hasGroups);
  const options = `auto_detect = false, header = false, quote = '', escape = '', delim = E'\\x01',
    strict_mode = false, max_line_size = ${MAX_ROW_BYTES}, ${compressionOf(path)}, columns = {raw: 'VARCHAR'}`;
  const rowOf = async (ordinal: number): Promise<number> => {
    let seen = 0;
    for await (const [line, row] of numberedLines(path)) if (isData(line) && ++seen === ordinal) return row;
    return ordinal;
  };
  return {
    path,
    header,
    fields: header,
    source: onDisk(path),
    from: (sources, more) =>
      `(from (select *, regexp_replace(raw, '^\\s+|\\s*(#.*)?$', '', 'g') as line from read_csv(${sources}, ${options}, ${more})) where line <> '')`,
    text: (name) => `nullif(${CELLS[header[findColumn(header, name, path)]]}, '')`,
    rowOf,
    diagnose: async () => void (await rowOf(Number.POSITIVE_INFINITY)),
  };
}

/** Indexes are written from 1 and ascending, and those that repeat are added up. */
export function writeLibsvm(path: string, batches: AsyncIterable<(ReadyRow & { label: number })[]>): Promise<void> {
  const lineOf = ({ label, indexes, values }: ReadyRow & { label: number }): string => {
    const totals = new Map<number, number>();
    for (const [at, index] of indexes.entries()) totals.set(index, (totals.get(index) ?? 0) + values[at]);
    const pairs = [...totals].sort(([a], [b]) => a - b).map(([index, value]) => `${index + 1}:${shortFloat(value)}`);
    return `${[shortFloat(label), ...pairs].join(" ")}\n`;
  };
  async function* text(): AsyncGenerator<string> {
    for await (const batch of batches) yield batch.map(lineOf).join("");
  }
  return writeText(path, text());
}
