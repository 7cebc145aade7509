/** One pass over the log for what a fold may see of it: each item's counts, and then the pair tables. */
import { coldArray, release } from "../../../core/large-arrays.js";
import type { Progress } from "../../../core/progress.js";
import type { EventLog, LogPart } from "../event-log.js";
import {
  Arrivals,
  areOnes,
  distinctEvents,
  firstEvents,
  type Interactions,
  type Keeps,
  keepEvents,
} from "../events.js";
import type { ChannelTables } from "../format.js";
import type { ChannelName } from "../options.js";
import { ItemCounter } from "./item-counts.js";
import { countPairs } from "./pair-counting.js";
import type { ItemLists } from "./pair-rows.js";
import type { PairKind } from "./pairs.js";

export interface TallyOptions {
  names: readonly ChannelName[];
  repeat?: boolean;
  /** By default, every event. */
  keeps?: Keeps;
  /** A sample of the events that are kept, made distinct. */
  sample: Interactions;
  horizon: number;
  progress: Progress;
}

export interface Tally extends Pick<ChannelTables, "counts" | "cooccurrence" | "transitions"> {
  /** For each item, the time of its first event that is kept, or infinity. */
  arrivals: Float64Array;
}

const listsOf = ({ offsets, items, levels }: Interactions): ItemLists => ({
  offsets,
  items,
  levels: areOnes(levels) ? undefined : levels,
});

/** A copy in one buffer, which may be a scratch file. */
function spilled({ offsets, items, levels }: ItemLists): ItemLists {
  const whole = coldArray(Int32Array, offsets.length + items.length + (levels?.length ?? 0));
  const end = offsets.length + items.length;
  const copy = {
    offsets: whole.subarray(0, offsets.length),
    items: whole.subarray(offsets.length, end),
    levels: levels && new Float32Array(whole.buffer, 4 * end, levels.length),
  };
  copy.offsets.set(offsets);
  copy.items.set(items);
  copy.levels?.set(levels ?? []);
  return copy;
}

export async function tally(
  log: EventLog,
  { names, repeat, keeps, sample, horizon, progress }: TallyOptions,
): Promise<Tally> {
  const { itemCount, team } = log;
  const hasCooccurrence = names.includes("cooccurrence") || names.includes("filter");
  const hasTransitions = names.includes("transitions");
  const counter = new ItemCounter(sample, itemCount);
  const first = new Arrivals(itemCount);
  const count = (part: LogPart): { end: number; distinct?: ItemLists; ordered?: ItemLists } => {
    const kept = keeps ? keepEvents(part, (row, at) => keeps(part, part.first + row, at)) : part;
    const firsts = firstEvents(kept, itemCount);
    const distinct = distinctEvents(firsts, itemCount);
    const ordered = repeat ? kept : firsts;
    counter.add(distinct);
    first.add(firsts);
    return {
      end: part.first + part.offsets.length - 1,
      distinct: hasCooccurrence || hasTransitions ? listsOf(distinct) : undefined,
      ordered: hasTransitions && ordered !== distinct ? listsOf(ordered) : undefined,
    };
  };
  const distinct: ItemLists[] = [];
  const ordered: ItemLists[] = [];
  try {
    for await (const part of log.map("counting items", count)) {
      progress.step("Counting items", part.end, log.userCount);
      if (!part.distinct) continue;
      distinct.push(spilled(part.distinct));
      ordered.push(part.ordered ? spilled(part.ordered) : distinct[distinct.length - 1]);
    }
    const counts = counter.finish(log.stored, horizon, team);
    const arrivals = first.finish(team);
    const pairs = (lists: ItemLists[], ...kinds: PairKind[]): ReturnType<typeof countPairs> =>
      countPairs(lists, counts.degrees, kinds, { team, progress });
    if (hasCooccurrence && hasTransitions && ordered.every((lists, at) => lists === distinct[at])) {
      const [cooccurrence, transitions] = await pairs(distinct, "cooccurrence", "transitions");
      return { counts, arrivals, cooccurrence, transitions };
    }
    const [cooccurrence] = hasCooccurrence ? await pairs(distinct, "cooccurrence") : [];
    const [transitions] = hasTransitions ? await pairs(ordered, "transitions") : [];
    return { counts, arrivals, cooccurrence, transitions };
  } finally {
    for (const { items } of [...distinct, ...ordered]) release(items);
  }
}
