/** A model's embeddings, as a table or for some ids. */
import { batches } from "../core/arrays.js";
import { badInput } from "../core/errors.js";
import type { Graph } from "../graph-store/graph.js";
import { People } from "../loaders/people/people.js";
import { Shortlist } from "../loaders/people/shortlist.js";
import type { Cell } from "../loaders/tables/table-writer.js";
import { embeddedType, embedWith, vectorAt } from "./embedder.js";
import { type Answers, addAnswers, nodeColumnOf } from "./id-rows.js";
import { capabilityOf, type Model } from "./model.js";
import type { PredictResult } from "./predict.js";
import type { TeamOptions } from "./resuming.js";
import { batchJob, writeShared, writesRows } from "./shared-table.js";

export interface EmbedJob {
  out: string;
  /** A table of ids. Without it, every node that no rule keeps out is listed. */
  input?: string;
  /** The node type, for a model that embeds several. */
  node?: string;
}

export interface EmbedResult extends PredictResult {
  node: string;
  width: number;
  /** Nodes that the suppression list or the model's rules kept out. */
  withheld: number;
}

/** Each id's vector, or null for one that the graph does not have. */
export async function embedNodes(
  graph: Graph,
  model: Model,
  ids: readonly string[],
  { node }: Pick<EmbedJob, "node"> = {},
): Promise<(number[] | null)[]> {
  if (model.embedder) return embedWith(graph, model.embedder, ids, node);
  throw badInput("This model has no embeddings.", "Use a lookalike, classify, link or recall model.");
}

/** A file of everyone's vectors can choose people as an audience does, so it holds an audience's rules. Seeds stay, to measure from. */
export async function listable(
  graph: Graph,
  { audienceBuilder }: Model,
  type: string,
  nodes: Int32Array,
): Promise<Int32Array> {
  const screening = (await audienceBuilder?.screening()) ?? { people: People.of(graph, type), rules: { lists: [] } };
  const lists = screening.rules.lists.filter(({ kind }) => kind === "exclusions" || kind === "control");
  return (await Shortlist.of(nodes, { ...screening, rules: { ...screening.rules, lists } })).candidates;
}

/** Writes a table with the column `embedding`, which loads as a `vector`. */
export function embedTable(
  graph: Graph,
  reference: string,
  { input, out, node }: EmbedJob,
  options: TeamOptions = {},
): Promise<EmbedResult> {
  return batchJob(graph, reference, { inputs: [input], out }, options, async (open, team) => {
    const embedder = capabilityOf(open, "embedder", "embed");
    const type = embeddedType(embedder, node);
    const result = { out, name: open.name, version: open.version, node: type, width: 0, unknown: 0, withheld: 0 };
    const answer = async (nodes: Int32Array): Promise<Answers> => {
      const vectors = await embedder.embed(type, nodes);
      result.width = vectors.columns;
      return {
        columns: [{ name: "embedding", type: "float[]" }],
        cellsAt: (row) => [JSON.stringify(vectorAt(vectors, row))],
      };
    };
    if (input !== undefined) {
      const counts = await addAnswers(graph, { input, out }, [nodeColumnOf(graph, type)], team, answer);
      return { ...result, ...counts };
    }
    const all = await graph.members(type);
    const nodes = await team.fromLeader("the nodes", () => listable(graph, open.model, type, all));
    const { columns, cellsAt } = await answer(nodes);
    async function* rows(): AsyncGenerator<Cell[][]> {
      for (const [batch, offset] of batches(nodes, 1024))
        yield (await graph.idsOf(type, batch)).map((id, at) => [id, ...cellsAt(offset + at)]);
    }
    if (writesRows(team, out)) await writeShared(team, out, [{ name: "id" }, ...columns], rows());
    return { ...result, rows: nodes.length, withheld: all.length - nodes.length };
  });
}
