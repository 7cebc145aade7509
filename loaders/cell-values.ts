/** The numbers and times in a list of people or of labels, whose rows are read as text. */
import { groupBy } from "../core/arrays.js";
import type { TimeFormat } from "../core/time.js";
import type { DecimalMark } from "./tables/number-field.js";
import type { Setting } from "./tables/remedies.js";
import { Source } from "./tables/source.js";
import { Workspace } from "./tables/workspace.js";

export interface CellFormats {
  decimal?: DecimalMark;
  timeFormat?: TimeFormat;
  missing?: string[];
}

const tidy = (text: string): string => text.trim().normalize();

/**
 * The value of each of `texts`, which are cells of a file's column. A blank has none. The whole column is read and
 * checked, since its other cells decide what 1,234 or 03/04/2026 means. A time is in milliseconds since 1970.
 */
export function readCellValues(
  file: string,
  { column, kind }: { column: string; kind: "number" | "time" },
  texts: ReadonlySet<string>,
  { decimal, timeFormat, missing }: CellFormats = {},
  setting?: Setting,
): Promise<Map<string, number>> {
  return Workspace.use(async (workspace) => {
    const source = await Source.open(workspace, ".", setting, { file, decimal, missing, time_format: timeFormat }, [
      { column, kind },
      { column, kind: "category" },
    ]);
    const spellings = groupBy(texts, tidy);
    const values = new Map<string, number>();
    for await (const rows of source.streaming(workspace.stream(`from ${source.sql()} where f0 is not null`))) {
      for (const [value, cell] of rows)
        for (const text of spellings.get(tidy(String(cell))) ?? []) values.set(text, Number(value));
    }
    return values;
  });
}
