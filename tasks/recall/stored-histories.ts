import { LRUCache } from "lru-cache";
import { edgeTable } from "../../graph-store/tables.js";
import { Watch } from "../../graph-store/watch.js";
import type { GraphView } from "../../sampling/graph-view.js";
import type { Behaviors } from "./behaviors.js";
import { type History, readHistories } from "./histories.js";

/** A history of this many events is kept, up to so many in all. Each takes about 32 bytes, with what is derived from it. */
export const LONG_HISTORY = 2048;
const KEPT_EVENTS = 4_000_000;

export const sizeOf = ({ events, dislikes }: History): number => events.items.length + dislikes.length;

/** The same, in memory of its own rather than that of its batch. */
function copyOf({ events: { items, weights, levels, times }, dislikes }: History): History {
  const events = { items: items.slice(), weights: weights.slice(), levels: levels.slice(), times: times?.slice() };
  return { events, dislikes: dislikes.slice() };
}

/** Users' histories as they are now. A long one is read again only once it has changed, or an event of it has expired. */
export class StoredHistories {
  private readonly long = new LRUCache<number, History>({ maxSize: KEPT_EVENTS, sizeCalculation: sizeOf });
  private readonly watch: Watch;

  constructor(
    private readonly data: { cachedView: GraphView; graph: GraphView["graph"] },
    private readonly behaviors: Behaviors,
  ) {
    const tables = [...behaviors.all.map(({ step }) => step), ...behaviors.negative].map(edgeTable);
    this.watch = new Watch(data.graph.changes, (changed) => {
      if (this.long.size === 0) return;
      if (!changed) this.long.clear();
      else if (tables.includes(changed.table)) for (const user of changed.nodes) this.long.delete(user);
    });
  }

  async of(users: Int32Array): Promise<History[]> {
    const { long } = this;
    this.watch.catchUp();
    const found = Array.from(users, (user) => long.get(user));
    const absent = users.filter((_, row) => !found[row]);
    if (absent.length === 0) return found as History[];
    await this.watch.fill(
      () => readHistories(this.data.cachedView, this.behaviors, absent),
      (read) => {
        for (let row = 0, next = 0; row < users.length; row++) {
          if (found[row]) continue;
          const history = read[next++];
          const isLong = sizeOf(history) >= LONG_HISTORY;
          found[row] = isLong && absent.length > 1 ? copyOf(history) : history;
          if (isLong) long.set(users[row], found[row]);
        }
      },
    );
    return found as History[];
  }
}
