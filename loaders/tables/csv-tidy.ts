/** DuckDB reads regular CSV quickly and strictly. A file that is not regular is first copied into one that is. */
import { isAscii } from "node:buffer";
import { stringify } from "csv-stringify/sync";
import { onDisk } from "../../core/s3/staging.js";
import { MAX_ROW_BYTES, SEPARATORS } from "./csv-head.js";
import type { CsvLayout } from "./csv-layout.js";
import { mayRepeatHeader, readRecords } from "./csv-records.js";
import { isUtf8, readBytes, unreadable } from "./files.js";
import { writeText } from "./table-writer.js";
import type { Workspace } from "./workspace.js";

const NEWLINE = 10;
const RETURN = 13;
const QUOTE = 34;
const APOSTROPHE = 39;
/** What a quoted run is cut down to. */
const QUOTED = { text: 0, nothing: 2 };
const NOTHING: Buffer = Buffer.alloc(0);

/** A file's bytes, cut at line ends. They stop after a line that is too long for a row. */
async function* runsOfLines(path: string): AsyncGenerator<Buffer> {
  let rest = NOTHING;
  try {
    for await (const chunk of readBytes(path, 1 << 20) as AsyncIterable<Buffer>) {
      const bytes = Buffer.concat([rest, chunk]);
      const end = bytes.lastIndexOf(NEWLINE) + 1;
      rest = bytes.subarray(end);
      if (end > 0) yield bytes.subarray(0, end);
      if (rest.length > MAX_ROW_BYTES) break;
    }
  } catch (error) {
    throw unreadable(path, error);
  }
  if (rest.length > 0) yield rest;
}

/** Follows a file's lines, for as long as they are regular. */
class Inspector {
  private lineEnd = "";
  private headerLines: Buffer[] = [];
  /** The start of a row whose quoted cell runs on. */
  private open = NOTHING;
  private readonly markByte: number;
  private readonly marksInRow: number;
  private readonly rare: number[];
  private readonly suspect: RegExp;

  constructor(
    private readonly layout: CsvLayout,
    private readonly mayBeUneven: boolean,
  ) {
    const mark = layout.separator[0];
    const blanks = " \t\v\f".replace(mark, "");
    const space = `[${blanks}\\xa0]`;
    const edge = `[${mark}\\r\\n]`;
    const quoted = String.fromCharCode(QUOTED.text, QUOTED.nothing);
    const [, nothing] = quoted;
    const patterns = [
      `${space}${edge}`,
      `${edge}(?:${space}|[\\xc2\\xe3]|\\xe2\\x80|\`\`\`|')`,
      // A quote in the middle of a cell.
      `[^${mark}\\r\\n${quoted}'][${quoted}]|[${quoted}][^${mark}\\r\\n${quoted}]`,
      // A row of empty cells, some in quotes.
      `\\n[${mark}]*${nothing}[${mark}${nothing}]*\\r?\\n`,
      ...(mark === " " ? ["\\t|\\n[#%]"] : []),
    ];
    this.markByte = mark.charCodeAt(0);
    this.marksInRow = (layout.header.length - 1) * layout.separator.length;
    this.suspect = new RegExp(patterns.join("|"));
    this.rare = [...`${blanks}\r"'\`${mark === " " ? "#%" : ""}`].map((each) => each.charCodeAt(0));
  }

  get endsInQuote(): boolean {
    return this.open.length > 0;
  }

  passes(run: Buffer): boolean {
    const lines = this.lineEnd === "" ? this.belowHeader(run) : run;
    if (!lines) return false;
    const bytes = lines.at(-1) === NEWLINE ? lines : Buffer.concat([lines, Buffer.from(this.lineEnd)]);
    if (this.repeatsHeader(bytes)) return false;
    // Looking for one byte is many times faster than the patterns, and most large files have none of these.
    const isPlain = isAscii(bytes) && !this.rare.some((byte) => bytes.includes(byte));
    if (isPlain && this.lineEnd === "\n" && !this.endsInQuote) return this.areRows(bytes);
    const rows = this.unquoted(bytes);
    if (!rows) return false;
    const text = rows.toString("latin1");
    return !this.hasOtherLineEnds(text) && !this.suspect.test(`\n${text}`) && this.areRows(rows);
  }

  /** Nothing, where DuckDB might count the lines down to the header otherwise. */
  private belowHeader(bytes: Buffer): Buffer | undefined {
    this.lineEnd = bytes[bytes.indexOf(NEWLINE) - 1] === RETURN ? "\r\n" : "\n";
    let rest = bytes;
    for (let row = 1; row <= this.layout.skip; row++) {
      const line = rest.subarray(0, rest.indexOf(NEWLINE) + 1);
      const text = line.toString().replace(/^\ufeff/, "");
      const isOneRow = text.split(this.layout.separator).every((cell) => /^("[^"]*"|[^"]*)\r?\n?$/.test(cell));
      if (text.trim() === "" || !isOneRow || this.hasOtherLineEnds(text)) return undefined;
      if (row === this.layout.headerRow && mayRepeatHeader(this.layout)) {
        const plain = this.layout.header.join(this.layout.separator) + this.lineEnd;
        this.headerLines = [...new Set([text, plain])].map((each) => Buffer.from(each));
      }
      rest = rest.subarray(line.length);
    }
    return rest;
  }

  private hasOtherLineEnds(text: string): boolean {
    return (this.lineEnd === "\n" ? /\r/ : /\r[^\n]|(?<!\r)\n/).test(text);
  }

  private repeatsHeader(bytes: Buffer): boolean {
    for (const line of this.headerLines)
      for (let at = bytes.indexOf(line); at >= 0; at = bytes.indexOf(line, at + 1))
        if (at === 0 || bytes[at - 1] === NEWLINE || bytes[at - 1] === 0xbf) return true;
    return false;
  }

  /** The rows that are now whole, with each quoted run cut down to one byte, after its apostrophe if it starts with one. */
  private unquoted(lines: Buffer): Buffer | undefined {
    const bytes = Buffer.concat([this.open, lines]);
    const { length } = bytes;
    // Only among commas is a quote that spans lines sure to wrap a cell.
    const stop = this.layout.separator === "," ? QUOTE : NEWLINE;
    let kept = 0;
    let at = 0;
    for (; at < length; at++) {
      if (bytes[at] !== QUOTE) {
        bytes[kept++] = bytes[at];
        continue;
      }
      if (bytes[++at] === APOSTROPHE) bytes[kept++] = bytes[at++];
      const first = at;
      while (at < length && bytes[at] !== QUOTE && bytes[at] !== stop) at++;
      bytes[kept++] = at > first ? QUOTED.text : QUOTED.nothing;
      if (bytes[at] === NEWLINE) return undefined;
    }
    const isOpen = at > length;
    const end = isOpen ? bytes.lastIndexOf(NEWLINE, kept - 1) + 1 : kept;
    this.open = isOpen ? Buffer.concat([bytes.subarray(end, kept), Buffer.of(QUOTE)]) : NOTHING;
    return bytes.subarray(0, end);
  }

  /** Whether each line is empty, or has a value and as many cells as the header. */
  private areRows(bytes: Buffer): boolean {
    const { markByte, mayBeUneven } = this;
    // Where the number of cells is free, only a line that starts with an empty one can fail.
    if (mayBeUneven && bytes[0] !== markByte && !bytes.includes(Buffer.of(NEWLINE, markByte))) return true;
    for (let start = 0; start < bytes.length; ) {
      start = this.afterRow(bytes, start);
      if (start < 0) return false;
    }
    return true;
  }

  /** Where the next line starts, or -1 if this one is no such row. As a call for each line, it runs over twice as fast as within one long loop. */
  private afterRow(bytes: Buffer, start: number): number {
    const { markByte } = this;
    let marks = 0;
    let end = start;
    for (; end < bytes.length && bytes[end] !== NEWLINE; end++) marks += +(bytes[end] === markByte);
    const length = end + 1 - start - this.lineEnd.length;
    const isRow = length !== marks && (marks === this.marksInRow || this.mayBeUneven);
    return length <= 0 || isRow ? end + 1 : -1;
  }
}

/**
 * Whether `readRecords` would change nothing below the header but blank lines. It errs towards no, which only costs
 * time. `mayBeUneven` is for a reader that sets aside the rows with too few or too many cells.
 */
async function isRegular(path: string, layout: CsvLayout, mayBeUneven: boolean): Promise<boolean> {
  if (!isUtf8(layout.encoding) || !SEPARATORS.includes(layout.separator)) return false;
  const inspector = new Inspector(layout, mayBeUneven);
  for await (const run of runsOfLines(path)) if (!inspector.passes(run)) return false;
  return !inspector.endsInQuote;
}

/** What DuckDB is to read: the file itself, or a copy of its clean rows, separated by commas. */
export async function regularSourceOf(workspace: Workspace, path: string, layout: CsvLayout): Promise<string> {
  const onBroken = workspace.onBrokenRecord;
  if (await isRegular(path, layout, onBroken !== undefined)) return onDisk(path);
  const copy = workspace.freshFile(".csv");
  const short = { count: 0, first: 0 };
  const onShort = (row: number): void => {
    short.count++;
    short.first ||= row;
  };
  async function* lines(): AsyncGenerator<string> {
    yield stringify([layout.header.map((_, at) => `c${at}`)]);
    for await (const batch of readRecords(path, layout, { onBroken, onShort })) {
      const rows = batch.map(({ cells }) => cells);
      yield stringify(rows, { quoted_string: true });
    }
  }
  await writeText(copy, lines());
  if (short.count === 1)
    workspace.notice(`${path}, row ${short.first}, leaves off its last cells. They count as empty.`);
  else if (short.count > 1)
    workspace.notice(
      `${path}: ${short.count} rows leave off their last cells, which count as empty. The first is row ${short.first}.`,
    );
  return copy;
}
