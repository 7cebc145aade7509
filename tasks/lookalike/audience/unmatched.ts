import { writeAtomically } from "../../../core/atomic-file.js";
import type { ListOptions } from "../../../loaders/people/column-survey.js";
import { fileOf, type IdList, sourceName } from "../../../loaders/people/id-list.js";
import type { People } from "../../../loaders/people/people.js";
import { resolveRows } from "../../../loaders/people/resolver.js";
import { type Cell, writeTable } from "../../../loaders/tables/table-writer.js";
import { checkOutput } from "../../output.js";

const COLUMNS = [{ name: "list" }, { name: "row", type: "integer" }, { name: "status" }, { name: "entry" }];

/** Writes the rows of some lists that name nobody in the graph. Call it before a job can refuse one of them. */
export async function writeUnmatched(path: string, people: People, lists: [IdList, ListOptions][]): Promise<void> {
  const inputs = lists.map(([list]) => fileOf(list));
  await checkOutput(path, inputs);
  async function* unmatched(): AsyncGenerator<Cell[][]> {
    for (const [list, options] of lists) {
      for await (const { source, survey, rows } of resolveRows(people, list, options))
        yield rows
          .filter(({ status }) => status !== "matched")
          .map(({ row, status, cells }) => [
            sourceName(list, source),
            row,
            status,
            survey.columns.flatMap(({ at }) => cells[at] || []).join(", "),
          ]);
    }
  }
  await writeAtomically(path, (draft) => writeTable(draft, COLUMNS, unmatched()));
}
