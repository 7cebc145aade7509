import type { JS } from "@duckdb/node-api";
import { quoted } from "../../core/errors.js";
import { identifierOf } from "../../core/expression.js";
import type { Progress } from "../../core/progress.js";
import { type AttributeValue, directionsOf, type EdgeType, type Relation } from "../../core/schema.js";
import { encodeEdgeValues } from "../../graph-store/attribute-codec.js";
import { AdjacencyBuilder } from "../../graph-store/bulk-build.js";
import type { BulkWriter } from "../../graph-store/key-values.js";
import { LOADED } from "../../graph-store/part-codec.js";
import { edgeLengthKey } from "../../graph-store/tables.js";
import type { LoadTeam } from "../tables/load-team.js";
import { addKey } from "../tables/remedies.js";
import { type FieldSpec, Source } from "../tables/source.js";
import { literal, sortedBy, type Workspace } from "../tables/workspace.js";
import { AttributeRows } from "./attribute-rows.js";
import { conflictError } from "./conflicts.js";
import type { Dictionary } from "./dictionary.js";
import type { EdgeSource } from "./graph-file.js";
import { nodePieces } from "./node-pieces.js";
import { Shuffle } from "./shuffle.js";

/** The places of an edge source's fields, after src and dst. */
function placesOf({ weight, time, features }: EdgeSource): { weight: number; time: number; attributes: number[] } {
  const timeAt = weight === undefined ? 2 : 3;
  const first = time === undefined ? timeAt : timeAt + 1;
  return { weight: 2, time: timeAt, attributes: Object.keys(features).map((_, at) => first + at) };
}

export async function openEdgeSource(
  workspace: Workspace,
  base: string,
  { name, attributes = [] }: EdgeType,
  options: EdgeSource,
  team: LoadTeam,
): Promise<Source | undefined> {
  const { file, weight, time } = options;
  if (file === undefined) return undefined;
  const setting = `edges.${name}`;
  const remedyFor = (column: string): string =>
    `Fill it in, or leave out such rows. ${addKey(setting, "where", `${identifierOf(column)} != null`)} for that.`;
  const specs = [options.src, options.dst].map(
    (column): FieldSpec => ({ column, kind: "id", makesNodes: true, remedy: remedyFor(column) }),
  );
  if (weight !== undefined) specs.push({ column: weight, kind: "weight" });
  if (time !== undefined) specs.push({ column: time, kind: "time" });
  specs.push(...attributes.map(({ name: column, kind }) => ({ column, kind })));
  const source = await Source.open(workspace, base, setting, { ...options, file }, specs, team);
  if (time !== undefined) {
    const { cell, checks } = source.fields[placesOf(options).time];
    checks.push({ fails: `${cell} is null`, describe: () => [`the time ${time} is empty`, remedyFor(time)] });
  }
  return source;
}

export interface EdgeLoad {
  edge: EdgeType;
  options: EdgeSource;
  source: Source;
  from: Dictionary;
  to: Dictionary;
}

interface Edge {
  node: number;
  neighbor: number;
  weight: number;
  time: number;
  values?: AttributeValue[];
}

async function conflict(load: EdgeLoad, attributes: AttributeRows, { node, neighbor, time }: Edge): Promise<Error> {
  const { edge, options, source } = load;
  const places = placesOf(options);
  const idOf = async (dictionary: Dictionary, index: number): Promise<string> =>
    String((await source.table.workspace.rows(`select id from ${dictionary.table} where node = ${index}`))[0][0]);
  const ids = [await idOf(load.from, node), await idOf(load.to, neighbor)];
  const pair = (a: string, b: string): string => `(t0 = ${literal(a)} and t1 = ${literal(b)})`;
  const ends = edge.undirected ? `${pair(ids[0], ids[1])} or ${pair(ids[1], ids[0])}` : pair(ids[0], ids[1]);
  const same = edge.timed ? `(${ends}) and ${source.fields[places.time].value} = ${time}` : ends;
  const weights = options.weight === undefined || options.duplicates ? [] : [places.weight];
  const among = [...weights, ...attributes.fixed.map((at) => places.attributes[at])];
  return conflictError(source, `the edge from ${quoted(ids[0])} to ${quoted(ids[1])}`, same, among);
}

/** Sorts the numbered pairs for one direction, merges duplicates, and packs them. Returns the number of edges. */
async function loadDirection(
  writer: BulkWriter,
  load: EdgeLoad,
  { pairs, pairCount, attributes }: { pairs: string; pairCount: number; attributes: AttributeRows },
  relation: Relation,
  onRows: (rows: number) => void,
): Promise<number> {
  const { edge, options, source } = load;
  const rule = options.duplicates;
  const both = `(from ${pairs} union all select * replace (dst as src, src as dst) from ${pairs} where src <> dst)`;
  const [node, neighbor] = relation.backwards ? ["dst", "src"] : ["src", "dst"];
  const attributeColumns = placesOf(options).attributes.map((at) => `f${at}`);
  // Summands come in a fixed order, so that both directions round alike.
  const ties =
    rule === "last"
      ? ["ordinal"]
      : rule === "sum"
        ? ["weight", ...attributes.summed.map((at) => attributeColumns[at])]
        : [];
  const columns = [
    node,
    neighbor,
    ...(edge.weighted ? ["weight"] : []),
    ...(edge.timed ? ["time"] : []),
    ...attributeColumns,
  ];
  const order = [node, ...(edge.timed ? ["time"] : []), neighbor, ...ties];
  const { workspace, team } = source.table;
  const shuffle = new Shuffle(workspace, team);
  const rows = await shuffle.byNode(edge.undirected ? both : pairs, node);
  const nodeCount = (relation.backwards ? load.to : load.from).count;
  const pieces =
    attributeColumns.length > 0 ? [rows] : nodePieces(workspace, { rows, count: pairCount, column: node, nodeCount });

  const builder = new AdjacencyBuilder(writer, relation);
  const last: Edge = { node: -1, neighbor: -1, weight: 0, time: 0, values: undefined };
  let count = 0;
  const emit = (): void => {
    if (last.node < 0) return;
    builder.add(last.node, last.neighbor, last.weight, last.time, LOADED, last.values && encodeEdgeValues(last.values));
    if (!edge.undirected || last.node <= last.neighbor) count++;
  };
  /** Adds a chunk. Returns false, with `last` at the edge, where duplicates disagree. */
  const add = ([nodes, neighbors]: Int32Array[], doubles: Float64Array[], cells: JS[][]): boolean => {
    const weights = edge.weighted ? doubles[0] : undefined;
    const times = edge.timed ? doubles.at(-1) : undefined;
    const valuesAt = (at: number): AttributeValue[] => attributes.valuesOf(cells.map((column) => column[at]));
    for (let at = 0; at < nodes.length; at++) {
      const weight = weights ? weights[at] : 1;
      const time = times ? times[at] : 0;
      const values = cells.length > 0 ? valuesAt(at) : undefined;
      if (nodes[at] !== last.node || neighbors[at] !== last.neighbor || time !== last.time) {
        emit();
        last.node = nodes[at];
        last.neighbor = neighbors[at];
        last.weight = weight;
        last.time = time;
        last.values = values;
        continue;
      }
      if (rule) last.weight = rule === "sum" ? last.weight + weight : weight;
      else if (weight !== last.weight) return false;
      last.values &&= values && attributes.merged(last.values, values);
      if (values && !last.values) return false;
    }
    return true;
  };
  for await (const piece of pieces) {
    const sql = sortedBy(`select ${columns.join(", ")} from ${piece}`, order);
    for await (const { integers, doubles, others } of workspace.streamColumns(sql, 2, attributeColumns.length)) {
      if (!add(integers, doubles, others)) throw await conflict(load, attributes, last);
      onRows(integers[0].length);
      await builder.drain();
    }
  }
  emit();
  await builder.finish();
  await shuffle.clear();
  return count;
}

/** Stores an edge type in each of its directions. Returns how many edges this worker stored, and the lengths of their vectors. */
export async function loadEdges(
  writer: BulkWriter,
  load: EdgeLoad,
  progress: Progress,
): Promise<{ count: number; lengths: Record<string, number> }> {
  const { edge, options, source, from, to } = load;
  const { workspace } = source.table;
  const pairs = workspace.fresh("pairs");
  const numbered = options.duplicates === "last";
  const places = placesOf(options);
  const columns = [
    "a.node as src, b.node as dst",
    ...(edge.weighted
      ? [`${options.weight === undefined ? "1" : `coalesce(f${places.weight}, 1)`}::double as weight`]
      : []),
    ...(edge.timed ? [`f${places.time} as time`] : []),
    ...places.attributes.map((at) => `f${at}`),
    ...(numbered ? ["ordinal"] : []),
  ];
  const stage = `Loading ${edge.name} edges`;
  progress.step(stage, 0, 1);
  const attributes = new AttributeRows(edge.attributes ?? [], options.duplicates);
  let count = 0;
  await source.holdingRows(async () => {
    await workspace.run(`create table ${pairs} as select ${columns.join(", ")} from ${source.sql(numbered)}
      join ${from.table} a on a.id = f0 join ${to.table} b on b.id = f1`);
    const pairCount = await workspace.count(pairs);
    const total = 2 * pairCount;
    let done = 0;
    for (const relation of directionsOf(edge)) {
      count = await loadDirection(writer, load, { pairs, pairCount, attributes }, relation, (rows) => {
        done += rows;
        progress.step(stage, Math.min(done, total), total);
      });
    }
  });
  progress.step(stage, 1, 1);
  await workspace.run(`drop table ${pairs}`);
  const lengths = [...attributes.lengths].map(([name, length]) => [edgeLengthKey(edge.name, name), length]);
  return { count, lengths: Object.fromEntries(lengths) };
}
