/** Lists that were shown, from a file or from a server. */
import type { Column } from "../../features/feature-set.js";
import { guessColumn } from "../../loaders/graph/guess-columns.js";
import { candidateOf } from "../rank/infer.js";
import type { Row } from "../rank/requests.js";
import type { RecallModel } from "../recall/model.js";
import type { Question } from "./holdout.js";

export interface LoggedList {
  user: string;
  time?: number;
  context: Row;
  /** The items that the request gave as the user's latest. */
  session?: readonly string[];
  /** Positions count from 0. */
  items: { id: string; position: number; isTaken: boolean }[];
}

export interface Logged {
  lists: LoggedList[];
  context: Column[];
}

/** The ranker learns from at most about this many impressions, in this many lists. */
export const MAX_ROWS = 500_000;
const MAX_LISTS = 30_000;

/** The other names are those of the ranker's own columns. */
export const isContextName = (name: string): boolean =>
  !/^(\(|$|(feed|recall|pair|user|item|match)\.)/i.test(name.trim());

/** Nothing, for a column that would make a poor feature, such as one of ids. `cells` are some of its `count`. */
export function contextColumn(name: string, cells: (string | null)[], count: number): Column | undefined {
  const kind = candidateOf(guessColumn(name, cells), { count }, new Set(), false, false)?.kind;
  return kind === "number" || kind === "category" || kind === "tokens" ? { name, kind } : undefined;
}

async function indexOf({ data }: RecallModel, type: string, ids: string[]): Promise<Map<string, number>> {
  const distinct = [...new Set(ids)];
  const nodes = await data.graph.indexesOf(type, distinct);
  return new Map(distinct.map((id, at) => [id, nodes[at] < 0 ? -1 - at : nodes[at]]));
}

/** The latest lists, in order of time, less the items that the graph lacks. */
export async function questionsOf(model: RecallModel, logged: readonly LoggedList[]): Promise<Question[]> {
  const lists = logged.toSorted((a, b) => (a.time ?? 0) - (b.time ?? 0)).slice(-MAX_LISTS);
  const { from, to } = model.target;
  const userIds = lists.map(({ user }) => user);
  const itemIds = lists.flatMap((list) => [...list.items.map(({ id }) => id), ...(list.session ?? [])]);
  const users = await indexOf(model, from, userIds);
  const items = await indexOf(model, to, itemIds);
  const nodeOf = (id: string): number => items.get(id) as number;
  return lists.flatMap(({ user, time, context, session = [], items: all }) => {
    // A row that was logged twice is one impression, and a click on either counts.
    const distinct = [...new Map(all.toReversed().map((each) => [each.id, each])).values()].reverse();
    const shown = distinct.filter(({ id }) => nodeOf(id) >= 0);
    if (shown.length === 0) return [];
    return {
      user: users.get(user) as number,
      time,
      context,
      session: Int32Array.from(session, nodeOf).filter((item) => item >= 0),
      wanted: Int32Array.from(
        new Set(all.flatMap(({ id, isTaken }) => (isTaken && nodeOf(id) >= 0 ? nodeOf(id) : []))),
      ),
      shown: {
        items: Int32Array.from(shown, ({ id }) => nodeOf(id)),
        positions: Int32Array.from(shown, ({ position }) => position),
      },
    };
  });
}
