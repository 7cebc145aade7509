/** Fills a generation from the files of a graph.yaml, and from the live graph where only some types are replaced. */

import pluralize from "pluralize";
import { sum } from "../../core/arrays.js";
import { option } from "../../core/controls.js";
import { badInput } from "../../core/errors.js";
import type { Progress } from "../../core/progress.js";
import { findNamed, type NodeType, type Schema } from "../../core/schema.js";
import { parseDuration } from "../../core/time.js";
import { TableBuilder, writeMeta } from "../../graph-store/bulk-build.js";
import { Copier } from "../../graph-store/generations/copier.js";
import type { Erased } from "../../graph-store/generations/survivors.js";
import type { Graph } from "../../graph-store/graph.js";
import type { BulkWriter } from "../../graph-store/key-values.js";
import { encodeState } from "../../graph-store/node-state.js";
import { edgeLengthKey, type GraphMeta, nodeKey, stateTable } from "../../graph-store/tables.js";
import type { LoadTeam } from "../tables/load-team.js";
import type { Source } from "../tables/source.js";
import { sortedBy, type Workspace } from "../tables/workspace.js";
import { type Dictionary, loadDictionary } from "./dictionary.js";
import { type CheckedGraphFile, schemaOf, sourcesOf } from "./graph-file.js";
import { loadEdges, openEdgeSource } from "./load-edges.js";
import { loadAttributes, openNodeSource } from "./load-nodes.js";

export interface BuildPlan {
  file: CheckedGraphFile;
  /** What its paths are relative to. */
  base: string;
  asOf?: number;
  /** The types to take from the files, and the graph that has the rest. */
  partial?: { only: readonly string[]; live: Graph };
  progress: Progress;
  team: LoadTeam;
}

/** For each node type: the ids that only edges name, and those that were left out because they have been erased. */
export type BuildNotes = Record<"implied" | "erased", Record<string, number>>;

/** The record of the new generation, before anything is counted; and the types that come from the files. */
function planMeta({ file, asOf, partial }: BuildPlan): [GraphMeta, Schema] {
  const described = schemaOf(file);
  const sources = sourcesOf(file);
  for (const name of partial?.only ?? [])
    findNamed("type in graph.yaml named", [...described.nodes, ...described.edges], name);
  const isRead = ({ name }: { name: string }): boolean => partial?.only.includes(name) ?? true;
  const read = { nodes: described.nodes.filter(isRead), edges: described.edges.filter(isRead) };
  const empty = (): GraphMeta["sources"] & GraphMeta["floors"] => ({ nodes: {}, edges: {} });
  const old = structuredClone(partial?.live.meta) ?? {
    schema: { nodes: [], edges: [] },
    sources: empty(),
    floors: empty(),
    loaded: {},
    lengths: {},
  };
  const merged = <T extends { name: string }>(kept: T[], given: T[]): T[] => [
    ...new Map([...kept, ...given].map((type) => [type.name, type])).values(),
  ];
  const schema = { nodes: merged(old.schema.nodes, read.nodes), edges: merged(old.schema.edges, read.edges) };
  const meta: GraphMeta = {
    ...old,
    schema,
    built: Date.now(),
    counts: { nodes: {}, edges: {} },
    retention: parseDuration(file.retention),
    history: parseDuration(file.history),
  };
  for (const kind of ["nodes", "edges"] as const) {
    for (const { name } of read[kind]) {
      meta.sources[kind][name] = sources[kind][name];
      if (asOf === undefined) delete meta.floors[kind][name];
      else meta.floors[kind][name] = asOf;
    }
  }
  const prefixes = [
    ...read.nodes.map(({ name }) => `${name}.`),
    ...read.edges.map(({ name }) => edgeLengthKey(name, "")),
  ];
  for (const key of Object.keys(meta.lengths))
    if (prefixes.some((prefix) => key.startsWith(prefix))) delete meta.lengths[key];
  const missing = read.edges
    .flatMap(({ from, to }) => [from, to])
    .find((type) => !schema.nodes.some(({ name }) => name === type));
  if (missing) throw badInput(`The live graph has no node type ${missing}.`, `Add it to ${option("only")}.`);
  return [meta, read];
}

/** A kept id that the files no longer name exists only for as long as it has an edge. Returns whether there are any. */
async function retireUnnamed(
  workspace: Workspace,
  writer: BulkWriter,
  { name }: NodeType,
  { table }: Dictionary,
): Promise<boolean> {
  const states = new TableBuilder(writer, stateTable(name));
  const retired = encodeState({ deleted: Number.NEGATIVE_INFINITY });
  for await (const { integers } of workspace.streamColumns(
    sortedBy(`select node from ${table} where not is_named`, ["node"]),
    1,
  )) {
    for (const node of integers[0]) states.add(nodeKey(node), retired);
    await states.drain();
  }
  await states.flush();
  return (await workspace.count(`${table} where not is_named`)) > 0;
}

/** Every worker of the team calls it. Only the first one's `erased` and `partial` count. */
export async function build(
  workspace: Workspace,
  writer: BulkWriter,
  erased: Erased,
  plan: BuildPlan,
): Promise<BuildNotes> {
  const { file, base, partial, progress, team } = plan;
  const [[meta, read]] = await team.meet("the types", planMeta(plan));
  const copier = partial && new Copier(partial.live, writer, erased);
  // Every file is opened before any is loaded, so that a missing file or column is reported at once.
  progress.step("Checking the files", 0, 1);
  const notices: string[] = [];
  workspace.notice = (message) => notices.push(message);
  const sources = new Map<object, Source | undefined>();
  for (const type of read.nodes)
    sources.set(type, await openNodeSource(workspace, base, type, file.nodes[type.name], team));
  for (const edge of read.edges)
    sources.set(edge, await openEdgeSource(workspace, base, edge, file.edges[edge.name], team));
  for (const message of new Set((await team.meet("notices", notices)).flat())) progress.notice(message);
  progress.step("Checking the files", 1, 1);
  // From here on, only the first worker has anything to say.
  workspace.notice = (message) => progress.notice(message);
  for (const source of sources.values()) {
    const dropped = sum(await team.meet("filtered rows", source?.dropped ?? 0));
    if (dropped > 0) progress.notice(`The filter of ${source?.setting} left out ${pluralize("row", dropped, true)}.`);
  }

  const notes: BuildNotes = { implied: {}, erased: {} };
  const dictionaries: Record<string, Dictionary> = {};
  let hasGaps = false;
  for (const type of meta.schema.nodes) {
    const { name } = type;
    const stage = `Loading ${name} nodes`;
    progress.step(stage, 0, 2);
    const ends = read.edges.flatMap((edge) => {
      const source = sources.get(edge);
      const fields = [edge.from, edge.to].flatMap((end, field) => (end === name ? [field] : []));
      return source && fields.length > 0 ? [{ source, fields, verbatim: file.edges[edge.name].verbatim }] : [];
    });
    const nodeSource = sources.get(type);
    const kept = partial?.live.schema.nodes.some((each) => each.name === name) ? copier?.ids(name) : undefined;
    const dictionary = await loadDictionary(workspace, writer, name, { nodeSource, ends, erased, kept }, team);
    progress.step(stage, 1, 2);
    if (sources.has(type)) {
      meta.loaded[name] = dictionary.count;
      if (nodeSource)
        Object.assign(
          meta.lengths,
          await loadAttributes(writer, type, nodeSource, dictionary, file.nodes[name].duplicates),
        );
      if (kept && (await retireUnnamed(workspace, writer, type, dictionary))) hasGaps = true;
    } else {
      await copier?.states(name);
      await copier?.attributes(name);
    }
    progress.step(stage, 2, 2);
    dictionaries[name] = dictionary;
    meta.counts.nodes[name] = dictionary.count;
    notes.implied[name] = dictionary.implied;
    notes.erased[name] = dictionary.erased;
    if (nodeSource && dictionary.implied > 0)
      progress.notice(
        dictionary.implied === 1
          ? `1 ${name} id is in edges and not in ${file.nodes[name].file}. It is a node with no attributes.`
          : `${dictionary.implied} ${name} ids are in edges and not in ${file.nodes[name].file}. They are nodes with no attributes.`,
      );
    if (dictionary.erased > 0)
      progress.notice(
        `${dictionary.erased} ${name} ids in the files have been erased. They and their edges were left out.`,
      );
  }
  for (const edge of meta.schema.edges) {
    const source = sources.get(edge);
    const options = file.edges[edge.name];
    const load = source && { edge, options, source, from: dictionaries[edge.from], to: dictionaries[edge.to] };
    if (load) {
      const { count, lengths } = await loadEdges(writer, load, progress);
      meta.counts.edges[edge.name] = sum(await team.meet(`the ${edge.name} edges`, count));
      Object.assign(meta.lengths, lengths);
    } else meta.counts.edges[edge.name] = sources.has(edge) ? 0 : ((await copier?.edges(edge)) ?? 0);
    if (source && meta.counts.edges[edge.name] === 0) progress.notice(`${options.file} gave no ${edge.name} edges.`);
  }
  Object.assign(meta.lengths, ...(await team.meet("the lengths of vectors", meta.lengths)));
  if (team.rank === 0) await writeMeta(writer, meta, hasGaps || copier?.hasGaps === true);
  return notes;
}
