/** A rank model over the rows of a table. */
import { writeAtomically } from "../../core/atomic-file.js";
import { closing } from "../../core/closing.js";
import { badInput } from "../../core/errors.js";
import type { RawValue } from "../../features/extractors/extractor.js";
import { readyRow } from "../../features/samples.js";
import type { Graph } from "../../graph-store/graph.js";
import { folded, hasColumn } from "../../loaders/tables/column-names.js";
import { dialectOf } from "../../loaders/tables/dialect.js";
import type { TableFile } from "../../loaders/tables/file-contract.js";
import { isLibsvm } from "../../loaders/tables/files.js";
import { writeLibsvm } from "../../loaders/tables/libsvm.js";
import { Table } from "../../loaders/tables/table.js";
import { firstTableFile } from "../../loaders/tables/table-file.js";
import type { Cell } from "../../loaders/tables/table-writer.js";
import { Workspace } from "../../loaders/tables/workspace.js";
import { SOLO, type Team } from "../../training/distributed/team.js";
import { checkOutput } from "../output.js";
import { writeShared, writesRows } from "../shared-table.js";
import type { JobOptions } from "../task.js";
import { openVersion } from "../tasks.js";
import type { RankModel } from "./model.js";
import type { Label } from "./options.js";
import { SampleTable } from "./sample-table.js";

export interface TableFiles {
  input: string;
  out: string;
}

async function firstFile(workspace: Workspace, { inputs }: RankModel, pattern: string): Promise<TableFile> {
  const wanted = inputs.given.map(({ name }) => name);
  return firstTableFile(workspace, pattern, wanted, dialectOf(inputs.state.reading));
}

/** The result of `work` on each part of a table, in order. Workers take turns at the parts. */
async function* overSamples<T>(
  workspace: Workspace,
  { inputs }: RankModel,
  { pattern, labels = [], team = SOLO }: { pattern: string; labels?: Label[]; team?: Team },
  work: (rows: RawValue[][], labels?: Float32Array) => Promise<T>,
): AsyncGenerator<T> {
  const unfiltered = { ...inputs.state.reading, where: undefined };
  const table = await SampleTable.open(workspace, pattern, unfiltered, { columns: inputs.given, labels });
  const results = team.map(
    ({ ordinals }) => `scoring ${ordinals.length} rows from ${ordinals[0]}`,
    table.read(),
    async (part) => {
      const rows = await inputs.complete(part.rows);
      return table.locating({ ...part, rows }, (whole) => work(whole, part.labels[0]));
    },
  );
  for await (const [, result] of results) yield result;
}

/** Writes the rows in order, with `score` for the first label and, where there are several, `score_LABEL` for each. Returns their number. */
export function rankTable(model: RankModel, { input, out }: TableFiles, team = SOLO): Promise<number> {
  return Workspace.use(async (workspace) => {
    const { header, types } = await firstFile(workspace, model, input);
    const kept = header.flatMap((name, at) => (name ? [{ name, type: types?.[at] }] : []));
    const { labels } = model.state;
    const added = ["score", ...(labels.length > 1 ? labels.map(({ name }) => `score_${name}`) : [])];
    const table = await Table.open(workspace, input, ".", kept, dialectOf(model.inputs.state.reading));
    const cells = workspace.stream(`from ${table.sql()}`);
    let count = 0;
    async function* rows(): AsyncGenerator<Cell[][]> {
      const waiting: Cell[][] = [];
      for await (const scores of overSamples(workspace, model, { pattern: input, team }, (part) => model.score(part))) {
        count += scores[0].length;
        if (!writesRows(team, out)) continue;
        while (waiting.length < scores[0].length) waiting.push(...((await cells.next()).value as Cell[][]));
        yield waiting
          .splice(0, scores[0].length)
          .map((row, at) => [...row, ...added.map((_, place) => scores[Math.max(0, place - 1)][at])]);
      }
    }
    const columns = kept.map((column) =>
      added.map(folded).includes(folded(column.name)) ? { ...column, name: `input_${column.name}` } : column,
    );
    await writeShared(team, out, [...columns, ...added.map((name) => ({ name, type: "double" }))], rows()).finally(() =>
      cells.return(undefined),
    );
    return count;
  });
}

/** Writes a table as a rank model encodes it, in libsvm's format. The label is the model's first, or 0 where the table lacks it. */
export async function encodeTable(
  graph: Graph,
  reference: string,
  { input, out }: TableFiles,
  options: JobOptions = {},
): Promise<{ out: string; rows: number }> {
  if (!isLibsvm(out)) throw badInput(`${out} is not the name of a libsvm file.`, "End it in .libsvm or .libsvm.gz.");
  await checkOutput(out, [input], true);
  const { model, name, task } = await openVersion(graph, reference, options);
  let rows = 0;
  async function* lines(workspace: Workspace, ranker: RankModel): Parameters<typeof writeLibsvm>[1] {
    const { header } = await firstFile(workspace, ranker, input);
    const labels = ranker.state.labels.slice(0, 1).filter((label) => hasColumn(header, label.name));
    const { encoder } = ranker.encoded;
    yield* overSamples(workspace, ranker, { pattern: input, labels }, async (part, values) => {
      const samples = await encoder.encode(part);
      rows += part.length;
      return part.map((_, row) => ({ ...readyRow(encoder.layout, samples, row), label: values?.[row] ?? 0 }));
    });
  }
  return closing(model, async ({ rowScorer }) => {
    if (!rowScorer) throw badInput(`${name} is a ${task} model.`, "Name a rank model.");
    await Workspace.use((workspace) =>
      writeAtomically(out, (draft) => writeLibsvm(draft, lines(workspace, rowScorer))),
    );
    rowScorer.inputs.reportTooOld(options.progress);
    return { out, rows };
  });
}
