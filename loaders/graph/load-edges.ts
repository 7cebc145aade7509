import { quoted } from "../../core/errors.js";
import type { Progress } from "../../core/progress.js";
import { directionsOf, type EdgeType, type Relation } from "../../core/schema.js";
import { AdjacencyBuilder } from "../../graph-store/bulk-build.js";
import type { BulkWriter } from "../../graph-store/key-values.js";
import { type FieldSpec, Source } from "../tables/source.js";
import { literal, type Workspace } from "../tables/workspace.js";
import { conflictError } from "./conflicts.js";
import type { Dictionary } from "./dictionary.js";
import type { EdgeSource } from "./graph-file.js";

/** The fields of an edge source: src, dst, and then the weight and the time where it has them. */
export async function openEdgeSource(
  workspace: Workspace,
  base: string,
  name: string,
  options: EdgeSource,
): Promise<Source | undefined> {
  if (options.file === undefined) return undefined;
  const specs: FieldSpec[] = [options.src, options.dst].map((column) => ({ column, kind: "id" }));
  if (options.weight !== undefined) specs.push({ column: options.weight, kind: "weight" });
  if (options.time !== undefined) specs.push({ column: options.time, kind: "time" });
  const source = await Source.open(workspace, base, `edges.${name}`, { ...options, file: options.file }, specs);
  if (options.time !== undefined) {
    const { cell, checks } = source.fields[specs.length - 1];
    checks.push({
      fails: `${cell} is null`,
      describe: () => [
        `the time ${options.time} is empty`,
        `Fill it in, or drop such rows with \`where:\` in edges.${name}.`,
      ],
    });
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

async function conflict({ edge, source, from, to }: EdgeLoad, src: number, dst: number, time: number): Promise<Error> {
  const idOf = async (dictionary: Dictionary, node: number): Promise<string> =>
    String((await source.table.workspace.rows(`select id from ${dictionary.table} where node = ${node}`))[0][0]);
  const ids = [await idOf(from, src), await idOf(to, dst)];
  const pair = (a: string, b: string): string => `(t0 = ${literal(a)} and t1 = ${literal(b)})`;
  const ends = edge.undirected ? `${pair(ids[0], ids[1])} or ${pair(ids[1], ids[0])}` : pair(ids[0], ids[1]);
  const same = edge.timed ? `(${ends}) and ${source.fields[3].value} = ${time}` : ends;
  return conflictError(source, `the edge from ${quoted(ids[0])} to ${quoted(ids[1])}`, same, [2]);
}

/** Sorts the numbered pairs for one direction, merges duplicates, and packs them. Returns the number of edges. */
async function loadDirection(
  writer: BulkWriter,
  load: EdgeLoad,
  pairs: string,
  relation: Relation,
  onRows: (rows: number) => void,
): Promise<number> {
  const { edge, options, source } = load;
  const rule = options.duplicates;
  const both = `(from ${pairs} union all select * replace (dst as src, src as dst) from ${pairs} where src <> dst)`;
  const [node, neighbor] = relation.backwards ? ["dst", "src"] : ["src", "dst"];
  // Summands come in a fixed order, so that both directions round alike.
  const ties = rule === "last" ? ["ordinal"] : rule === "sum" ? ["weight"] : [];
  const columns = [node, neighbor, ...(edge.weighted ? ["weight"] : []), ...(edge.timed ? ["time"] : [])];
  const order = [node, ...(edge.timed ? ["time"] : []), neighbor, ...ties];
  const sql = `select ${columns.join(", ")} from ${edge.undirected ? both : pairs} order by ${order.join(", ")}`;

  const builder = new AdjacencyBuilder(writer, relation);
  const last = { node: -1, neighbor: -1, weight: 0, time: 0 };
  let count = 0;
  const emit = (): void => {
    if (last.node < 0) return;
    builder.add(last.node, last.neighbor, last.weight, last.time);
    if (!edge.undirected || last.node <= last.neighbor) count++;
  };
  /** Adds a chunk. Returns false, with `last` at the edge, where duplicates disagree. */
  const add = (nodes: Int32Array, neighbors: Int32Array, weights?: Float64Array, times?: Float64Array): boolean => {
    for (let at = 0; at < nodes.length; at++) {
      const weight = weights ? weights[at] : 1;
      const time = times ? times[at] : 0;
      if (nodes[at] !== last.node || neighbors[at] !== last.neighbor || time !== last.time) {
        emit();
        last.node = nodes[at];
        last.neighbor = neighbors[at];
        last.weight = weight;
        last.time = time;
      } else if (rule) last.weight = rule === "sum" ? last.weight + weight : weight;
      else if (weight !== last.weight) return false;
    }
    return true;
  };
  for await (const { integers, doubles } of source.table.workspace.streamColumns(sql, 2)) {
    if (
      !add(integers[0], integers[1], edge.weighted ? doubles[0] : undefined, edge.timed ? doubles.at(-1) : undefined)
    ) {
      throw await conflict(load, last.node, last.neighbor, last.time);
    }
    onRows(integers[0].length);
    await builder.drain();
  }
  emit();
  await builder.finish();
  return count;
}

/** Stores an edge type in each of its directions, and returns how many edges it has. */
export async function loadEdges(writer: BulkWriter, load: EdgeLoad, progress: Progress): Promise<number> {
  const { edge, options, source, from, to } = load;
  const { workspace } = source.table;
  const pairs = workspace.fresh("pairs");
  const numbered = options.duplicates === "last";
  const columns = [
    "a.node as src, b.node as dst",
    ...(edge.weighted ? [`${options.weight === undefined ? "1" : "coalesce(f2, 1)"}::double as weight`] : []),
    ...(edge.timed ? [`f${source.fields.length - 1} as time`] : []),
    ...(numbered ? ["ordinal"] : []),
  ];
  const stage = `Loading ${edge.name} edges`;
  progress.step(stage, 0, 1);
  await source.reading(() =>
    workspace.run(`create table ${pairs} as select ${columns.join(", ")} from ${source.sql(numbered)}
      join ${from.table} a on a.id = f0 join ${to.table} b on b.id = f1`),
  );
  const total = 2 * (await workspace.count(pairs));
  let done = 0;
  let count = 0;
  for (const relation of directionsOf(edge)) {
    count = await loadDirection(writer, load, pairs, relation, (rows) => {
      done += rows;
      progress.step(stage, done, total);
    });
  }
  progress.step(stage, 1, 1);
  await workspace.run(`drop table ${pairs}`);
  return count;
}
