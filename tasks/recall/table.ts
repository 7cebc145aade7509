/** A recall model's answers as tables. */

import { batches, range } from "../../core/arrays.js";
import { option, perSurface } from "../../core/controls.js";
import { badInput } from "../../core/errors.js";
import { type Progress, silent } from "../../core/progress.js";
import type { Side } from "../../gnn/towers/metapaths.js";
import { type Graph, SCAN_NODES } from "../../graph-store/graph.js";
import { type IdColumn, idColumnOf, nodesOfRows, readIdTable } from "../../loaders/tables/id-table.js";
import { type Cell, encodeRows, type OutputColumn, shortFloat } from "../../loaders/tables/table-writer.js";
import type { Team } from "../../training/distributed/team.js";
import { listable } from "../embed.js";
import type { TeamOptions } from "../resuming.js";
import { batchJob, writeShared } from "../shared-table.js";
import type { RecallModel, RecallOptions, Recommendation } from "./model.js";

export interface RecallJob extends Omit<RecallOptions, "exclude" | "items" | "fields" | "outside"> {
  /** One of these three: a list of users; a list of items, to find similar ones; or which embeddings to write. */
  users?: string;
  items?: string;
  embeddings?: Side;
  /** A list of items to leave out. */
  exclude?: string;
  out: string;
}

export interface RecallResult {
  out: string;
  name: string;
  version: number;
  rows: number;
  /** Listed ids that the graph does not have. */
  unknown: number;
}

/** Half of a worker's turn. The halves are answered side by side: one's lists are made while the other's search runs on a thread. */
const halfTurn = (top = 0): number => (top > 100 ? 128 : 1024);

export const RANKED: OutputColumn[] = [
  { name: "score", type: "double" },
  { name: "rank", type: "integer" },
  { name: "channel" },
];

export const itemColumnOf = (graph: Graph, type: string): IdColumn => ({
  ...idColumnOf(graph, type),
  names: ["id", ...["item", type].flatMap((name) => [name, `${name}_id`, `${name} id`, `${name}id`])],
});

/** The distinct ids of a list, in its order, and how many of them the graph lacks. */
async function readIds(
  graph: Graph,
  type: string,
  path: string,
  column: IdColumn,
): Promise<{ ids: string[]; unknown: number }> {
  const [ids, unknown] = [new Set<string>(), new Set<string>()];
  for await (const { rows } of readIdTable(path, column)) {
    const nodes = await nodesOfRows(graph, type, rows);
    for (const [at, { id }] of rows.entries()) (nodes[at] < 0 ? [ids, unknown] : [ids]).map((each) => each.add(id));
  }
  return { ids: [...ids], unknown: unknown.size };
}

/** The same, with a notice of what those that the graph lacks get. */
async function readAsked(
  graph: Graph,
  type: string,
  path: string,
  column: IdColumn,
  fate: string,
  progress: Progress,
): ReturnType<typeof readIds> {
  const { ids, unknown } = await readIds(graph, type, path, column);
  if (unknown > 0)
    progress.notice(`${unknown} of the ${ids.length} ids in ${path} are not in the graph, and get ${fate}.`);
  return { ids, unknown };
}

export const readUsers = (graph: Graph, type: string, path: string, progress: Progress): ReturnType<typeof readIds> =>
  readAsked(graph, type, path, idColumnOf(graph, type), "popular items", progress);

export async function readExcluded(
  graph: Graph,
  type: string,
  path: string | undefined,
  progress: Progress,
): Promise<string[] | undefined> {
  if (path === undefined) return undefined;
  const { ids, unknown } = await readIds(graph, type, path, itemColumnOf(graph, type));
  if (unknown > 0) progress.notice(`${unknown} of the ${ids.length} items in ${path} are not in the graph.`);
  return ids;
}

export const nothingLeft = (): Error =>
  badInput(
    "No item is left to recommend after the filters and exclusions.",
    "Loosen them, and check the spelling and letter case of their values.",
  );

/** Some rows, which the worker that computed them has encoded. */
interface Part {
  rows: number;
  bytes: Uint8Array;
}

const partOf = (out: string, rows: Cell[][]): Part => ({ rows: rows.length, bytes: encodeRows(out, rows) });

async function* embeddingParts(model: RecallModel, side: Side, out: string, team: Team): AsyncGenerator<Part> {
  const { graph } = model.data;
  const type = side === "user" ? model.target.from : model.target.to;
  const members = await team.fromLeader("the nodes", async () =>
    listable(graph, model, type, await graph.members(type)),
  );
  const parts = team.map(
    ([, at]) => `embedding from ${at}`,
    batches(members, SCAN_NODES),
    async ([nodes]) => {
      const vectors = await model.embeddings(side, nodes);
      const ids = await graph.idsOf(type, nodes);
      return partOf(
        out,
        ids.map((id, at) => [id, JSON.stringify(Array.from(vectors.row(at), shortFloat))]),
      );
    },
  );
  for await (const [, part] of parts) yield part;
}

async function tableOf(
  model: RecallModel,
  { users, items, embeddings, exclude, out, ...options }: RecallJob,
  team: Team,
  progress = silent,
): Promise<[OutputColumn[], AsyncIterable<Part>, number]> {
  if (embeddings)
    return [[{ name: "id" }, { name: "embedding", type: "float[]" }], embeddingParts(model, embeddings, out, team), 0];
  const { graph } = model.data;
  const { from, to } = model.target;
  const excluded = await readExcluded(graph, to, exclude, progress);
  const { ids, unknown } = await (users
    ? readUsers(graph, from, users, progress)
    : readAsked(graph, to, items ?? "", itemColumnOf(graph, to), "no rows", progress));
  const half = halfTurn(options.top);
  const answer = async (at: number): Promise<Part> => {
    const some = ids.slice(at, at + half);
    const lists = await model[users ? "recommend" : "similar"](some, { ...options, exclude: excluded });
    const rowsOf = (list: Recommendation[] | null, row: number): Cell[][] =>
      (list ?? []).map(({ id, score, channel }, rank) => [some[row], id, score, rank + 1, channel]);
    return partOf(out, lists.flatMap(rowsOf));
  };
  async function* rows(): AsyncGenerator<Part> {
    const turns = team.map(
      ([, at]) => `recalling from ${at}`,
      batches(range(0, ids.length), 2 * half),
      ([, at]) => Promise.all([answer(at), answer(at + half)]),
    );
    for await (const [[places, at], halves] of turns) {
      if (at === 0 && users && halves.every((part) => part.rows === 0)) throw nothingLeft();
      yield* halves;
      progress.step("Recalling", at + places.length, ids.length);
    }
  }
  return [[...(users ? ["user", "item"] : ["item", "similar"]).map((name) => ({ name })), ...RANKED], rows(), unknown];
}

/** Writes users' recommendations, items' similar items, or embeddings, from the saved model `reference`. */
export async function recallTable(
  graph: Graph,
  reference: string,
  job: RecallJob,
  options: TeamOptions = {},
): Promise<RecallResult> {
  const { users, items, embeddings, exclude, out } = job;
  if ([users, items, embeddings].filter(Boolean).length !== 1)
    throw badInput(
      "Say what to write.",
      `Give one of ${option("users")}, ${option("items")} and ${option("embeddings")}.`,
    );
  return batchJob(
    graph,
    reference,
    { inputs: [users, items, exclude], out },
    options,
    async ({ model, ...saved }, team) => {
      if (!model.retriever)
        throw badInput(
          `${saved.name} is a ${saved.task} model.`,
          `Use ${perSurface({ cli: "`graphkin predict`", other: "`predictTable`" })}, or train a model with \`task: recall\`.`,
        );
      const [columns, parts, unknown] = await tableOf(model.retriever, job, team, options.progress);
      let rows = 0;
      async function* counted(): AsyncGenerator<Uint8Array> {
        for await (const part of parts) {
          rows += part.rows;
          yield part.bytes;
        }
      }
      await writeShared(team, out, columns, counted());
      return { out, name: saved.name, version: saved.version, rows, unknown };
    },
  );
}
