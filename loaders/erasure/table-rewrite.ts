/**
 * Copies a table without some rows. Text keeps its bytes, and so its dialect. Which lines make a row is only guessed
 * here, so a copy counts once the table's own reader finds exactly the other rows in it.
 */
import { createHash } from "node:crypto";
import { GraphkinError } from "../../core/errors.js";
import type { ListRecords } from "../people/list-file.js";
import { formatOf, readBytes } from "../tables/files.js";
import { writeText } from "../tables/table-writer.js";

type Rows = ReadonlySet<number>;
export type TableReader = (path: string) => AsyncIterable<ListRecords>;

/** Each line with its line break, a byte to a character. */
export async function* rawLines(path: string): AsyncGenerator<string[]> {
  let rest = "";
  for await (const bytes of readBytes(path)) {
    const lines = (rest + bytes.toString("latin1")).split(/(?<=\n)/);
    rest = lines.pop() ?? "";
    yield lines;
  }
  yield [rest];
}

/** `startsRow` is asked about each line in turn. */
function copyLines(path: string, to: string, dropped: Rows, startsRow: (line: string) => boolean): Promise<void> {
  async function* kept(): AsyncGenerator<Buffer> {
    let row = 0;
    for await (const lines of rawLines(path)) {
      const keptLines = lines.filter((line) => {
        if (startsRow(line)) row++;
        return !dropped.has(row);
      });
      yield Buffer.from(keptLines.join(""), "latin1");
    }
  }
  return writeText(to, kept());
}

function outsideQuotes(): (line: string) => boolean {
  let quotes = 0;
  return (line) => {
    const isOutside = quotes % 2 === 0;
    quotes += line.split('"').length - 1;
    return isOutside;
  };
}

async function copyParquet(path: string, to: string, dropped: Rows): Promise<void> {
  const { exactPath, literal, Workspace } = await import("../tables/workspace.js");
  const source = `read_parquet(${exactPath(path)}, file_row_number = true, hive_partitioning = false)`;
  const others = `select * exclude (file_row_number) from ${source} where file_row_number + 1 not in (${[...dropped]})`;
  await Workspace.use((workspace) =>
    workspace.run(`copy (${others} order by file_row_number) to ${literal(to)} (format parquet)`),
  );
}

async function digestOf(table: AsyncIterable<ListRecords>, without: Rows = new Set()): Promise<string> {
  const hash = createHash("sha256");
  for await (const { records } of table)
    hash.update(
      records.map(({ row, cells }) => (without.has(row) ? "" : JSON.stringify(cells.filter(Boolean)))).join(""),
    );
  return hash.digest("hex");
}

/** False where it cannot be done, as for a workbook. `to` has the extension of `path`. */
export async function copyWithout(path: string, to: string, dropped: Rows, read: TableReader): Promise<boolean> {
  const ways: Record<string, (() => Promise<void>)[]> = {
    csv: [() => copyLines(path, to, dropped, outsideQuotes()), () => copyLines(path, to, dropped, () => true)],
    jsonl: [() => copyLines(path, to, dropped, (line) => line.trim() !== "")],
    parquet: [() => copyParquet(path, to, dropped)],
  };
  const expected = await digestOf(read(path), dropped);
  for (const copy of ways[formatOf(path)] ?? []) {
    await copy();
    const found = await digestOf(read(to)).catch((error: unknown) => {
      if (!(error instanceof GraphkinError)) throw error;
    });
    if (found === expected) return true;
  }
  return false;
}
