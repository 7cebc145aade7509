/** How the blend and each channel did: by the length of the history, for new items, and beside a baseline. */
import { z } from "zod";
import { groupBy, mean } from "../../core/arrays.js";
import { figureShape } from "../../core/shapes.js";
import { ndcg } from "../../training/metrics.js";
import { CHANNELS, type ChannelName } from "./options.js";
import { GROUPS, type Group, MIN_USERS } from "./split.js";

export const REPORTED = ["all", ...GROUPS, "newItems"] as const;
export type Reported = (typeof REPORTED)[number];
export type Method = ChannelName | "blend";

/** The mean of a difference between two methods on the same users, and its standard error. */
export const leadShape = z.object({ mean: figureShape, error: figureShape });
export type Lead = z.output<typeof leadShape>;

const measuresShape = z.object({
  recall: figureShape,
  ndcg: figureShape,
  /** The share of the catalogue that is in some user's list. */
  coverage: figureShape,
  /** The blend's NDCG, less this one's. */
  lead: leadShape.optional(),
});

const groupShape = z.object({
  users: z.int(),
  measures: z.partialRecord(z.enum([...CHANNELS, "blend"]), measuresShape),
  /** Each channel's share of the blend's lists. */
  shares: z.partialRecord(z.enum(CHANNELS), figureShape),
  baseline: z.enum(["popularity", "trending"]),
  /** Where the 95% interval of the blend's lead over the baseline lies, beside 0. */
  verdict: z.enum(["above", "below", "unclear"]),
});
export type GroupResult = z.output<typeof groupShape>;

/** A group is missing where it has too few users. */
export const resultsShape = z.partialRecord(z.enum(REPORTED), groupShape);
export type Results = z.output<typeof resultsShape>;

export const Z_95 = 1.96;

export interface Entry {
  user: number;
  group: Group;
  /** The right answers, and those of them that had no event to learn from. */
  wanted: Int32Array;
  newItems: Int32Array;
  /** Recall and NDCG of all of those, and then of the new ones. A method that is missing found none. */
  gains: Map<Method, number[]>;
}

export const byUser = <Item extends { user: number }>(items: readonly Item[]): Item[][] => [
  ...groupBy(items, ({ user }) => user).values(),
];

export class Scorecard {
  private readonly entries: Entry[] = [];
  private readonly listed = new Map<string, Set<number>>();
  private readonly owners = new Map<Reported, ChannelName[]>();

  constructor(
    private readonly k: number,
    private readonly itemCount: number,
    private readonly methods: readonly Method[],
    private readonly baseline: GroupResult["baseline"],
  ) {}

  /** `wanted` may have a negative number for each item that no list can hold. */
  ask(user: number, group: Group, wanted: Int32Array, isNew: (item: number) => boolean): Entry {
    const entry = { user, group, wanted, newItems: wanted.filter(isNew), gains: new Map() };
    this.entries.push(entry);
    return entry;
  }

  /** `owners` are the channels of the blend's items. */
  answer(entry: Entry, method: Method, list: ArrayLike<number>, owners: readonly ChannelName[] = []): void {
    const items = Array.from(list);
    const gains = [entry.wanted, entry.newItems].flatMap((wanted) => {
      const hits = items.filter((item) => wanted.includes(item)).length;
      return hits > 0 ? [hits / wanted.length, ndcg(items, wanted, this.k)] : [0, 0];
    });
    if (gains[0] > 0) entry.gains.set(method, gains);
    for (const group of this.groupsOf(entry)) {
      const listed = this.listed.get(`${group} ${method}`) ?? new Set();
      this.listed.set(`${group} ${method}`, listed);
      for (const item of items) listed.add(item);
      const all = this.owners.get(group) ?? [];
      this.owners.set(group, all);
      all.push(...owners);
    }
  }

  /** Each user counts the same, however often they were asked. */
  results(leastUsers = MIN_USERS): Results {
    const results: Results = {};
    for (const group of REPORTED) {
      const users = byUser(this.entries.filter((each) => this.groupsOf(each).includes(group)));
      if (users.length >= leastUsers) results[group] = this.resultOf(group, users);
    }
    return results;
  }

  private groupsOf({ group, newItems }: Entry): Reported[] {
    return newItems.length > 0 ? ["all", group, "newItems"] : ["all", group];
  }

  private resultOf(group: Reported, users: Entry[][]): GroupResult {
    const { methods, baseline } = this;
    const first = group === "newItems" ? 2 : 0;
    const gainsOf = (method: Method, at: number): number[] =>
      users.map((entries) => mean(entries.map(({ gains }) => gains.get(method)?.[first + at] ?? 0)));
    const blended = gainsOf("blend", 1);
    const measures: GroupResult["measures"] = {};
    for (const method of methods) {
      const gains = gainsOf(method, 1);
      measures[method] = {
        recall: mean(gainsOf(method, 0)),
        ndcg: mean(gains),
        coverage: (this.listed.get(`${group} ${method}`)?.size ?? 0) / this.itemCount,
        lead: method === "blend" ? undefined : leadOf(blended.map((gain, at) => gain - gains[at])),
      };
    }
    const { mean: lead = 0, error = 0 } = measures[baseline]?.lead ?? {};
    const owners = this.owners.get(group) ?? [];
    const shares = [...new Set(owners)].map((name) => [name, mean(owners.map((owner) => Number(owner === name)))]);
    const verdict = Math.abs(lead) > Z_95 * error ? (lead > 0 ? "above" : "below") : "unclear";
    return { users: users.length, measures, shares: Object.fromEntries(shares), baseline, verdict };
  }
}

export function leadOf(differences: number[]): Lead {
  const centre = mean(differences);
  const variance = mean(differences.map((each) => (each - centre) ** 2));
  return { mean: centre, error: differences.length > 1 ? Math.sqrt(variance / (differences.length - 1)) : 1 };
}
