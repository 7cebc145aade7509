/** The form's picture of one source, from the server's guess and back to a load job. An empty text is a choice not made. */
import { type AttributeKind, type Key, keyKindOf } from "../../../core/schema.js";
import type { UploadedGraph } from "../../../platform/queue/spec.js";
import type { Upload } from "../../../platform/queue/uploads.js";
import type { Guess } from "../../../platform/queue/work/tables.js";

export type Use = AttributeKind | "key" | "";
type Kind = "nodes" | "edges";
type Source = UploadedGraph["nodes"][string];

/** The keys of a source that the form holds as text: those that name columns, and the others. */
type ColumnKey = "id" | "src" | "dst" | "weight" | "time";
type TextKey = "from" | "to" | "ttl" | "country" | "duplicates" | "missing" | "decimal" | "time_format" | "where";

export interface Draft extends Record<ColumnKey | TextKey, string> {
  /** One table may feed several types. */
  key: string;
  upload: Upload;
  /** A later guess leaves it alone. */
  isEdited: boolean;
  /** Whether it starts from the live graph's settings. */
  isLive: boolean;
  /** The columns that those settings name, and the table does not have. */
  lacking: string[];
  holds: Kind;
  name: string;
  /** What each column becomes, and its name in the graph, which may be in another letter case. */
  uses: Use[];
  names: string[];
  /** The kinds of the keys whose names do not show it. */
  keyKinds: Record<string, Key["kind"]>;
  undirected: boolean;
  verbatim: boolean;
}

type Guessed = Partial<Omit<Draft, "missing">> & {
  features?: Record<string, AttributeKind>;
  keys?: string[] | Draft["keyKinds"];
  missing?: string[];
};

export const columnsOf = ({ preview }: Upload): string[] => preview?.columns ?? [];

const isSameName = (a: string, b: string): boolean => a.trim().toLowerCase() === b.trim().toLowerCase();

function draftOf(upload: Upload, holds: Kind, name: string, source: Guessed, guess: Guess): Draft {
  const { features = {}, keys = [], missing = [], ...guessed } = source;
  const columns = columnsOf(upload);
  const columnOf = (wanted?: string): string | undefined => columns.find((each) => isSameName(each, wanted ?? ""));
  const keyNames = Array.isArray(keys) ? keys : Object.keys(keys);
  const used = new Map<string, Use>([...Object.entries(features), ...keyNames.map((key) => [key, "key"] as const)]);
  const names = columns.map((column) => [...used.keys()].find((each) => isSameName(each, column)) ?? column);
  const usual = Object.keys(guess.nodes)[0];
  return {
    ...{ from: usual, to: usual, undirected: false, verbatim: false },
    ...{ country: "", ttl: "", duplicates: "", decimal: "", time_format: "", where: "" },
    ...guessed,
    ...{ upload, holds, name, names },
    key: `${upload.id} ${holds} ${name}`,
    isEdited: false,
    isLive: guess.live?.uploads.includes(upload.id) === true,
    lacking: [source.weight ?? [], source.time ?? [], ...used.keys()].flat().filter((each) => !columnOf(each)),
    id: columnOf(source.id) ?? columns[0],
    src: columnOf(source.src) ?? columns[0],
    dst: columnOf(source.dst) ?? columns[1] ?? columns[0],
    weight: columnOf(source.weight) ?? "",
    time: columnOf(source.time) ?? "",
    uses: names.map((each) => used.get(each) ?? ""),
    keyKinds: Array.isArray(keys) ? {} : keys,
    missing: missing.join(", "),
  };
}

/** The drafts for each table, from a new guess. What the user has edited stays, and so do the names that they gave. */
export function redrafted(tables: Upload[], old: Draft[], guess: Guess): Draft[] {
  const kept = (id?: string): Draft[] => {
    const own = old.filter(({ upload }) => upload.id === id);
    return own.some(({ isEdited }) => isEdited) ? own : [];
  };
  const named = (type: string): string =>
    kept(guess.nodes[type]?.upload).find(({ holds }) => holds === "nodes")?.name ?? type;
  const guessed = (table: Upload, kind: Kind): Draft[] =>
    Object.entries(guess[kind])
      .filter(([, { upload }]) => upload === table.id)
      .map(([name, source]) => draftOf(table, kind, name, source as Guessed, guess))
      .map((draft) => ({ ...draft, from: named(draft.from), to: named(draft.to) }));
  return tables.flatMap((table) =>
    kept(table.id).length > 0 ? kept(table.id) : [...guessed(table, "nodes"), ...guessed(table, "edges")],
  );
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

function sourceOf(draft: Draft): Source {
  const { holds, upload, id, uses, names, keyKinds, country, from, to, src, dst, weight, time, ttl } = draft;
  const identity = holds === "nodes" ? [id] : [src, dst, ...(draft.isLive ? [] : [weight, time])];
  const used = columnsOf(upload).flatMap((column, at) =>
    uses[at] && !identity.includes(column) ? [[names[at], uses[at]]] : [],
  );
  const features = Object.fromEntries(used.filter(([, use]) => use !== "key"));
  const keyNames = used.filter(([, use]) => use === "key").map(([name]) => name);
  const hasKinds = keyNames.some((name) => name in keyKinds);
  const keys = hasKinds
    ? Object.fromEntries(keyNames.map((name) => [name, keyKinds[name] ?? keyKindOf(name)]))
    : keyNames;
  const own =
    holds === "nodes"
      ? { id, features, keys, country }
      : { from, to, src, dst, weight, time, ttl: time && ttl, undirected: draft.undirected && from === to, features };
  const missing = draft.missing
    .split(",")
    .map((each) => each.trim())
    .filter(Boolean);
  const { duplicates, decimal, time_format, where } = draft;
  const reading = { duplicates, decimal, time_format, where, missing, verbatim: draft.verbatim || "" };
  const all = Object.entries({ upload: upload.id, ...own, ...reading, ...upload.preview?.dialect });
  const isEmpty = (value: unknown): boolean =>
    value === "" || (typeof value === "object" && Object.keys(value ?? {}).length === 0);
  return Object.fromEntries(all.filter(([, value]) => !isEmpty(value)));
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

/** The types that a load replaces, where the live graph's `others` are to stay. */
export function typesBeside(others: string[], { nodes, edges }: UploadedGraph): string[] {
  const sources = [...Object.entries(nodes), ...Object.entries(edges)];
  return sources.flatMap(([name, { upload }]) => (upload || !others.includes(name) ? [name] : []));
}
