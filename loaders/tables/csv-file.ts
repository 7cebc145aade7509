import { onDisk } from "../../core/s3/staging.js";
import { findColumn } from "./column-names.js";
import { MAX_ROW_BYTES, readHead } from "./csv-head.js";
import { findLayout } from "./csv-layout.js";
import { readRecords } from "./csv-records.js";
import { regularSourceOf } from "./csv-tidy.js";
import type { Dialect } from "./dialect.js";
import { compressionOf, type FormatFile } from "./file-contract.js";
import { literal, type Workspace } from "./workspace.js";

/** Delimited text, or a sheet of a workbook. */
export async function openGrid(
  workspace: Workspace,
  path: string,
  wanted: readonly string[],
  dialect: Dialect,
): Promise<FormatFile> {
  const readings = await workspace.last([path, dialect.separator, dialect.encoding, dialect.sheet], () =>
    readHead(path, dialect),
  );
  const layout = findLayout(path, readings, wanted, dialect.header);
  const { header, headerRow, separator, skip } = layout;
  const text = (name: string): string => `c${findColumn(header, name, headerRow ? `${path}, row ${headerRow}` : path)}`;
  wanted.forEach(text);
  const source = await workspace.once([path, { ...layout, sheet: layout.sheet?.name }], () =>
    regularSourceOf(workspace, path, layout),
  );
  const isTidied = source !== onDisk(path);
  const onBroken = workspace.onBrokenRecord;
  const options = `auto_detect = false, header = false, quote = '"', escape = '"', ${onBroken ? "store_rejects = true," : ""}
    skip = ${isTidied ? 1 : skip}, delim = ${literal(isTidied ? "," : separator)}, ${compressionOf(source)},
    max_line_size = ${MAX_ROW_BYTES}, columns = {${header.map((_, at) => `c${at}: 'VARCHAR'`).join(", ")}}`;
  const rowOf = async (ordinal: number): Promise<number> => {
    let before = 0;
    for await (const batch of readRecords(path, layout, { onBroken })) {
      if (ordinal <= before + batch.length) return batch[ordinal - before - 1].row;
      before += batch.length;
    }
    return ordinal + skip;
  };
  const namesSheet = dialect.sheet || readings.length > 1;
  return {
    path,
    header,
    fields: header,
    grid: { separator, hasHeader: headerRow > 0, sheet: namesSheet ? layout.sheet?.name : undefined },
    source,
    // In a table of one column, DuckDB takes a blank line for a row.
    from: (sources, more) =>
      `(from read_csv(${sources}, ${options}, ${more}) ${header.length === 1 ? "where c0 is not null" : ""})`,
    text,
    rowOf,
    diagnose: async () => void (await rowOf(Number.POSITIVE_INFINITY)),
  };
}
