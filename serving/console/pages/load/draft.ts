/** The form's picture of one table, from the server's guess and back to a load job. An empty text is a choice not made. */
import type { AttributeKind } from "../../../../core/schema.js";
import type { UploadedGraph } from "../../../../jobs/queue/spec.js";
import type { Upload } from "../../../../jobs/queue/uploads.js";

export type Use = AttributeKind | "key" | "";

export interface Draft {
  upload: Upload;
  /** A later guess leaves it alone. */
  isEdited: boolean;
  holds: "nodes" | "edges";
  name: string;
  id: string;
  /** What each column of a node table becomes. */
  uses: Use[];
  from: string;
  to: string;
  src: string;
  dst: string;
  weight: string;
  time: string;
  undirected: boolean;
  duplicates: string;
  missing: string;
  decimal: string;
  time_format: string;
  where: string;
}

type Guessed = Partial<Pick<Draft, "id" | "from" | "to" | "src" | "dst" | "weight" | "time" | "undirected">> & {
  features?: Record<string, AttributeKind>;
  keys?: string[];
  missing?: string[];
};

export const columnsOf = ({ preview }: Upload): string[] => preview?.columns ?? [];

function draftOf(upload: Upload, graph: UploadedGraph): Draft {
  const within = (sources: UploadedGraph["nodes"]) =>
    Object.entries(sources).find(([, each]) => each.upload === upload.id);
  const [name, source] = within(graph.nodes) ?? within(graph.edges) ?? ["", {}];
  const { features = {}, keys = [], missing = [], ...guessed } = source as Guessed;
  const [columns, kinds, usual] = [columnsOf(upload), new Map(Object.entries(features)), Object.keys(graph.nodes)[0]];
  return {
    ...{ id: columns[0], src: columns[0], dst: columns[1] ?? columns[0], from: usual, to: usual, undirected: false },
    ...{ weight: "", time: "", duplicates: "", decimal: "", time_format: "", where: "" },
    ...guessed,
    upload,
    name,
    isEdited: false,
    holds: within(graph.nodes) ? "nodes" : "edges",
    uses: columns.map((column) => kinds.get(column) ?? (keys.includes(column) ? "key" : "")),
    missing: missing.join(", "),
  };
}

/** A draft for each table, from a new guess. What the user has edited stays, and so do the names that they gave. */
export function redrafted(tables: Upload[], old: Draft[], graph: UploadedGraph): Draft[] {
  const kept = (id?: string): Draft | undefined => old.find(({ upload, isEdited }) => isEdited && upload.id === id);
  const named = (type: string): string => {
    const draft = kept(graph.nodes[type]?.upload);
    return draft?.holds === "nodes" ? draft.name : type;
  };
  return tables.map((table) => {
    const draft = draftOf(table, graph);
    return kept(table.id) ?? { ...draft, from: named(draft.from), to: named(draft.to) };
  });
}

/** Renaming a node type renames it in the edges that lead to it. */
export function edited(drafts: Draft[], old: Draft, change: Partial<Draft>): Draft[] {
  const { name } = change;
  const isShared = drafts.some((draft) => draft !== old && draft.holds === "nodes" && draft.name === old.name);
  const renamed = (type: string): string =>
    name !== undefined && old.holds === "nodes" && !isShared && type === old.name ? name : type;
  return drafts.map((draft) =>
    draft === old
      ? { ...old, ...change, isEdited: true }
      : { ...draft, from: renamed(draft.from), to: renamed(draft.to) },
  );
}

function sourceOf(draft: Draft): UploadedGraph["nodes"][string] {
  const { holds, upload, id, uses, from, to, src, dst, weight, time, duplicates, decimal, where } = draft;
  const used = columnsOf(upload).flatMap((column, at) => (uses[at] && column !== id ? [[column, uses[at]]] : []));
  const keys = used.filter(([, use]) => use === "key").map(([column]) => column);
  const own =
    holds === "nodes"
      ? { id, features: Object.fromEntries(used.filter(([, use]) => use !== "key")), keys }
      : {
          from,
          to,
          src,
          dst,
          weight,
          time,
          undirected: draft.undirected && from === to,
          time_format: draft.time_format,
        };
  const missing = draft.missing
    .split(",")
    .map((each) => each.trim())
    .filter(Boolean);
  const all = Object.entries({ upload: upload.id, ...own, duplicates, decimal, where, missing });
  return Object.fromEntries(all.filter(([, value]) => value !== "" && !(Array.isArray(value) && value.length === 0)));
}

/** An edge's end that no table describes becomes a type with no attributes. */
export function graphOf(drafts: Draft[]): UploadedGraph {
  const [nodes, edges] = ["nodes", "edges"].map((kind) => {
    const some = drafts.filter(({ holds }) => holds === kind);
    const twin = some.find((draft) => some.find(({ name }) => name === draft.name) !== draft);
    if (twin)
      throw new Error(`Two tables of ${kind} are named ${twin.name}. Rename ${twin.upload.name}, or remove it.`);
    return Object.fromEntries(some.map((draft) => [draft.name, sourceOf(draft)]));
  });
  for (const type of drafts.flatMap(({ holds, from, to }) => (holds === "edges" ? [from, to] : []))) nodes[type] ??= {};
  return { nodes, edges };
}
