/** DuckDB reads regular CSV quickly and strictly. A file that is not regular is first copied into one that is. */
import { isAscii } from "node:buffer";
import { createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import { stringify } from "csv-stringify/sync";
import { type CsvLayout, type OnBrokenRecord, readRecords } from "./csv-records.js";
import { readBytes, unreadable } from "./files.js";

/** The part of a text that lies outside quotes, with each quoted run cut down to a mark of how it starts. */
class Unquoter {
  inside = false;
  private atStart = false;

  next(text: string): string {
    if (!this.inside && !text.includes('"')) return text;
    let outside = "";
    for (const [at, run] of text.split('"').entries()) {
      if (at > 0) this.inside = this.atStart = !this.inside;
      if (!this.inside) outside += run;
      else if (this.atStart && run !== "") {
        outside += run[0] === "'" ? "'" : "q";
        this.atStart = false;
      }
    }
    return outside;
  }
}

/** Whether `readRecords` would change nothing but blank lines. It errs towards no, which only costs time. */
export async function isRegular(path: string, { separator, header, headerRow }: CsvLayout): Promise<boolean> {
  if (headerRow !== 1 || separator === " ") return false;
  const space = `[ \\xa0\\v\\f${separator === "\t" ? "" : "\\t"}]`;
  const edge = `[${separator}\\r\\n]`;
  const spaced = new RegExp(
    `${space}${edge}|${edge}(?:${space}|[\\xc2\\xe3]|\\xe2\\x80|\`\`\`|')|\\n[${separator}]+[\\r\\n]`,
  );
  const unquoter = new Unquoter();
  const lineEnds = new Set<string>();
  let text = "";
  const passes = (more: string): boolean => {
    const isFirst = text === "";
    text = text.slice(-header.length - 8) + more;
    if (isFirst && text.split(/[\r\n]/, 1)[0].split(separator).length !== header.length) return false;
    if (!text.includes("\r")) lineEnds.add(text.includes("\n", 1) ? "LF" : "");
    else
      for (const [name, pattern] of [
        ["CR", /\r[^\n]/],
        ["LF", /[^\r]\n/],
        ["CRLF", /\r\n/],
      ] as const)
        if (pattern.test(text)) lineEnds.add(name);
    lineEnds.delete("");
    return lineEnds.size <= 1 && !lineEnds.has("CR") && !spaced.test(text);
  };
  // Looking for one byte is many times faster than the pattern, and most large files have none of these.
  const suspects = [...` \v\f\r"'\`${separator === "\t" ? "" : "\t"}`].map((each) => each.charCodeAt(0));
  const isPlain = (bytes: Buffer): boolean =>
    isAscii(bytes) && !suspects.some((byte) => bytes.includes(byte)) && !bytes.includes(`\n${separator}`);
  try {
    for await (const bytes of readBytes(path, 1 << 20) as AsyncIterable<Buffer>) {
      // Of a plain run, only where it meets the others, and one line end, can matter.
      const [start, end] = [bytes.indexOf(10) + 2, bytes.lastIndexOf(10, bytes.length - header.length - 10) - 1];
      const isCut = !unquoter.inside && 1 < start && start < end && isPlain(bytes);
      const own = isCut
        ? `${bytes.toString("latin1", 0, start)}x${bytes.toString("latin1", end)}`
        : bytes.toString("latin1");
      if (!passes(unquoter.next(own))) return false;
    }
  } catch (error) {
    throw unreadable(path, error);
  }
  return !unquoter.inside && passes(lineEnds.has("CRLF") ? "\r\n" : "\n");
}

/** Writes the clean rows of `path` to `copy`, under a header, separated by commas. */
export async function writeTidyCopy(
  path: string,
  layout: CsvLayout,
  copy: string,
  onBroken?: OnBrokenRecord,
): Promise<void> {
  async function* lines(): AsyncGenerator<string> {
    yield stringify([layout.header.map((_, at) => `c${at}`)]);
    for await (const batch of readRecords(path, layout, onBroken))
      yield stringify(
        batch.map(({ cells }) => cells),
        { quoted_string: true },
      );
  }
  await pipeline(lines, createWriteStream(copy));
}
