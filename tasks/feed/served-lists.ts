/** The lists that servers have kept, with the feedback on them. */
import type { Column } from "../../features/feature-set.js";
import type { Graph } from "../../graph-store/graph.js";
import { hasColumn } from "../../loaders/tables/column-names.js";
import { readServedLists, type ServedList } from "../../storage/served/lists.js";
import { cellText, type Row } from "../rank/requests.js";
import { contextColumn, isContextName, type Logged, MAX_ROWS } from "./logged-lists.js";

/** A list has had its feedback once it is older than this share of the clicks took to come, or than an hour. */
const PATIENCE = { share: 0.9, most: 3_600_000 };
const CONTEXT = { columns: 64, lists: 5000 };

function contextColumns(lists: readonly ServedList[]): Column[] {
  const latest = lists.slice(0, CONTEXT.lists).map(({ context = {} }) => context);
  const counts = new Map<string, number>();
  for (const name of latest.flatMap(Object.keys)) counts.set(name, (counts.get(name) ?? 0) + 1);
  const names: string[] = [];
  for (const [name] of [...counts].sort((a, b) => b[1] - a[1]))
    if (names.length < CONTEXT.columns && isContextName(name) && !hasColumn(names, name)) names.push(name);
  const cellsOf = (name: string): (string | null)[] => latest.map((context) => cellText(context[name]));
  return names.flatMap((name) => contextColumn(name, cellsOf(name), lists.length) ?? []);
}

/** One caller's stray value must not stop a job. */
const contextOf = (given: Row = {}, columns: readonly Column[]): Row =>
  Object.fromEntries(
    columns.map(({ name, kind }) => {
      const text = cellText(given[name]);
      if (kind === "number") return [name, text && Number.isFinite(Number(text)) ? Number(text) : null];
      return [name, kind === "tokens" && Array.isArray(given[name]) ? given[name].map(cellText) : text];
    }),
  );

/** The latest of those that the feed `name` served before `until`, to users whom the graph still has. */
export async function readServed(graph: Graph, userType: string, name: string, until: number): Promise<Logged> {
  const all: ServedList[] = [];
  for await (const page of readServedLists(graph.store.address, name)) {
    const ids = page.map(({ user }) => user);
    const users = await graph.indexesOf(userType, ids);
    all.push(...page.filter((_, at) => users[at] >= 0));
  }
  const clicksOf = ({ events }: ServedList): ServedList["events"] =>
    events.filter(({ isClick, time }) => isClick && time < until);
  const delays = Float64Array.from(all.flatMap((list) => clicksOf(list).map(({ time }) => time - list.time))).sort();
  const patience = Math.min(PATIENCE.most, Math.max(0, delays[Math.floor(PATIENCE.share * delays.length)] ?? 0));
  const ripe = all.filter(({ time }) => time < until - patience);
  ripe.sort((a, b) => b.time - a.time || (a.request < b.request ? -1 : 1));
  let rows = 0;
  const kept = ripe.filter(({ items }) => {
    rows += items.length;
    return rows <= MAX_ROWS;
  });
  const context = contextColumns(kept);
  const lists = kept.map((list) => {
    const taken = new Set(clicksOf(list).map(({ item }) => item));
    return {
      user: list.user,
      time: list.time,
      session: list.session,
      context: contextOf(list.context, context),
      items: list.items.map(({ id }, at) => ({ id, position: list.first - 1 + at, isTaken: taken.has(id) })),
    };
  });
  return { lists, context };
}
