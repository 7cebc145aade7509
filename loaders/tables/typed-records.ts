/** The rows of JSON Lines or Parquet, as text. DuckDB loads only when such a file is read. */

import type { NumberedRow } from "./csv-records.js";
import type { TableFile } from "./file-contract.js";
import type { OutputColumn } from "./table-writer.js";

/** `namesIn` chooses the columns. The first batch is empty, so even a file with no rows shows them. */
export async function* readTypedRecords(
  path: string,
  { namesIn, isId }: { namesIn(file: TableFile): string[]; isId(name: string): boolean },
): AsyncGenerator<{ columns: OutputColumn[]; records: NumberedRow[] }> {
  const { exactPath, Workspace } = await import("./workspace.js");
  const { openTableFile } = await import("./table-file.js");
  const workspace = await Workspace.open();
  try {
    const file = await openTableFile(workspace, path, []);
    const columns = namesIn(file).map((name) => ({ name, type: file.typeOf(name) }));
    const cells = columns.map(({ name }) => (isId(name) ? file.id(name) : file.text(name)));
    yield { columns, records: [] };
    let row = 0;
    for await (const batch of workspace.stream(`select ${cells.join(", ")} from ${file.from(exactPath(file.source))}`))
      yield { columns, records: batch.map((each) => ({ row: ++row, cells: each as (string | null)[] })) };
  } finally {
    await workspace.close();
  }
}
