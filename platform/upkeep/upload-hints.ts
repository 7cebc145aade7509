/** What the jobs that read an upload, or else the graph's own sources, say of its columns. */

import { basename } from "node:path";
import { peopleType } from "../../core/schema.js";
import type { Graph } from "../../graph-store/graph.js";
import type { TableHints } from "../../loaders/erasure/erased-rows.js";
import type { JobRecord } from "../queue/records.js";
import type { Upload } from "../queue/uploads.js";

type Columns = TableHints["columns"];

const endsOf = (fields: Record<string, unknown>, { from, to }: Record<string, unknown>): Columns => [
  [String(fields.src ?? "src"), String(from)],
  [String(fields.dst ?? "dst"), String(to)],
];

function columnsInJob({ spec }: JobRecord, upload: string, graph: Graph): Columns {
  if (spec.kind !== "load") {
    const { user, item, user_type = peopleType(graph.schema), item_type = "item" } = spec.settings;
    const roles = [
      [user, user_type],
      [item, item_type],
    ];
    return roles.filter(([column]) => column !== undefined).map(([column, type]) => [String(column), String(type)]);
  }
  const ofUpload = (sources: object): [string, Record<string, unknown>][] =>
    Object.entries(sources).filter(([, source]) => source.upload === upload);
  return [
    ...ofUpload(spec.nodes).map(([type, { id = "id" }]): Columns[number] => [String(id), type]),
    ...ofUpload(spec.edges).flatMap(([, source]) => endsOf(source, source)),
  ];
}

/** A file that is named like one which the graph was loaded from is its next edition. */
function columnsInGraph({ schema, meta: { sources } }: Graph, file: string): Columns {
  const fieldsOf = (kind: "nodes" | "edges", name: string): Record<string, unknown>[] => {
    const source = sources[kind][name];
    return source && basename(String(source.reading?.file)) === file ? [source.fields] : [];
  };
  return [
    ...schema.nodes.flatMap(({ name }) =>
      fieldsOf("nodes", name).map(({ id = "id" }): Columns[number] => [String(id), name]),
    ),
    ...schema.edges.flatMap(({ name, from, to }) =>
      fieldsOf("edges", name).flatMap((fields) => endsOf(fields, { from, to })),
    ),
  ];
}

/** `readers` are the jobs that name the upload, the latest first. */
export function hintsFor(upload: Upload, readers: readonly JobRecord[], graph: Graph): TableHints {
  const columns = [
    ...readers.flatMap((job) => columnsInJob(job, upload.id, graph)),
    ...columnsInGraph(graph, upload.name),
  ];
  const trained = readers.flatMap(({ spec }) =>
    spec.kind === "load" ? [] : [spec.settings.node ?? peopleType(graph.schema)],
  );
  // A list has no preview, and is of people.
  return {
    columns,
    likeliest: (trained[0] as string | undefined) ?? (upload.preview ? undefined : peopleType(graph.schema)),
  };
}

/** Whether people may be on it to keep them out of audiences. That cannot be ruled out for a list which no job has read. */
export function mayExclude(upload: Upload, readers: readonly JobRecord[]): boolean {
  if (readers.length === 0) return !upload.preview;
  return readers.some(({ spec }) => spec.kind !== "load" && [spec.settings.exclude].flat().includes(upload.id));
}
