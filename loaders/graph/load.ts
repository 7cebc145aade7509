import { dirname } from "node:path";
import { checkShape, readConfig } from "../../core/config-file.js";
import { GraphkinError, messageOf, systemCode } from "../../core/errors.js";
import { type Progress, silent } from "../../core/progress.js";
import { writeMeta } from "../../graph-store/bulk-build.js";
import type { BulkWriter } from "../../graph-store/key-values.js";
import { DEFAULT_STORE, storeAt } from "../../graph-store/store-address.js";
import type { Counts } from "../../graph-store/tables.js";
import type { Source } from "../tables/source.js";
import { Workspace } from "../tables/workspace.js";
import { type CheckedGraphFile, type GraphFile, graphFileShape, schemaOf } from "./graph-file.js";
import { loadEdges, openEdgeSource } from "./load-edges.js";
import { type Dictionary, loadAttributes, loadDictionary, openNodeSource } from "./load-nodes.js";

export interface LoadOptions {
  store?: string;
  progress?: Progress;
}

export interface LoadResult extends Counts {
  /** For each node type, the nodes that only edges name. They have no attributes. */
  implied: Record<string, number>;
}

async function fill(
  workspace: Workspace,
  writer: BulkWriter,
  file: CheckedGraphFile,
  base: string,
  progress: Progress,
): Promise<LoadResult> {
  const schema = schemaOf(file);
  const result: LoadResult = { nodes: {}, edges: {}, implied: {} };
  // Every file is opened before any is loaded, so that a missing file or column is reported at once.
  progress.step("Checking the files", 0, 1);
  const nodeSources: (Source | undefined)[] = [];
  const edgeSources: (Source | undefined)[] = [];
  for (const type of schema.nodes) nodeSources.push(await openNodeSource(workspace, base, type, file.nodes[type.name]));
  for (const { name } of schema.edges) edgeSources.push(await openEdgeSource(workspace, base, name, file.edges[name]));
  progress.step("Checking the files", 1, 1);

  const dictionaries: Record<string, Dictionary> = {};
  for (const [at, type] of schema.nodes.entries()) {
    const stage = `Loading ${type.name} nodes`;
    progress.step(stage, 0, 2);
    const ends = schema.edges.flatMap(({ from, to }, index) => {
      const fields = [from, to].flatMap((end, field) => (end === type.name ? [field] : []));
      const source = edgeSources[index];
      return source && fields.length > 0 ? [{ source, fields }] : [];
    });
    const source = nodeSources[at];
    const dictionary = await loadDictionary(workspace, writer, type.name, source, ends);
    progress.step(stage, 1, 2);
    if (source) await loadAttributes(writer, type, source, dictionary, file.nodes[type.name].duplicates);
    progress.step(stage, 2, 2);
    dictionaries[type.name] = dictionary;
    result.nodes[type.name] = dictionary.count;
    result.implied[type.name] = dictionary.implied;
    if (source && dictionary.implied > 0) {
      progress.notice(
        `${dictionary.implied} ${type.name} ids are in edges and not in ${file.nodes[type.name].file}. They are nodes with no attributes.`,
      );
    }
  }
  for (const [at, edge] of schema.edges.entries()) {
    const source = edgeSources[at];
    const load = source && {
      edge,
      options: file.edges[edge.name],
      source,
      from: dictionaries[edge.from],
      to: dictionaries[edge.to],
    };
    result.edges[edge.name] = load ? await loadEdges(writer, load, progress) : 0;
    if (source && result.edges[edge.name] === 0)
      progress.notice(`${file.edges[edge.name].file} gave no ${edge.name} edges.`);
  }
  await writeMeta(writer, { schema, counts: { nodes: result.nodes, edges: result.edges } });
  return result;
}

/**
 * Replaces the graph in a store with the one that a graph.yaml describes. Readers see the old graph or the new.
 * Given the content rather than a path, its files are relative to the working directory.
 */
export async function loadGraph(
  description: string | GraphFile,
  { store = DEFAULT_STORE, progress = silent }: LoadOptions = {},
): Promise<LoadResult> {
  const isPath = typeof description === "string";
  const file = isPath
    ? await readConfig(description, graphFileShape)
    : checkShape(graphFileShape, description, () => "The graph");
  const base = isPath ? dirname(description) : ".";
  try {
    return await storeAt(store).replace(
      (writer) => Workspace.use((workspace) => fill(workspace, writer, file, base, progress), writer.scratch),
      progress,
    );
  } catch (error) {
    // LMDB reports a short write as an input/output error.
    const isFull = /No space left|quota exceeded|File too large|Input\/output error|max_temp_directory_size/i.test(
      messageOf(error),
    );
    if (error instanceof GraphkinError || !(isFull || systemCode(error) === "EFBIG")) throw error;
    throw new GraphkinError(
      "unavailable",
      `The load could not write to ${store}: ${messageOf(error).split("\n")[0]}.`,
      "The previous graph is as it was. Free some disk space and load again.",
    );
  }
}
