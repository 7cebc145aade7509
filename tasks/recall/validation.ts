/** Asks the channels about held-out events, fits the blends on their answers, and says how each did. */

import { batches, mean, range } from "../../core/arrays.js";
import { coldCopier } from "../../core/large-arrays.js";
import { mix } from "../../core/random.js";
import type { Team } from "../../training/distributed/team.js";
import { ndcg } from "../../training/metrics.js";
import { type Calibration, Outcomes } from "./blend/calibration.js";
import { type Example, type FittedBlend, fitBlend, plainBlend } from "./blend/fit.js";
import { pickByQuotas, pooled } from "./blend/picks.js";
import type { ChannelSet, Slate, Standing } from "./channel-set.js";
import type { Signal } from "./channels/channel.js";
import type { Chooser } from "./format.js";
import type { History } from "./histories.js";
import { gathered } from "./kernels.js";
import type { ChannelName, RecallSettings } from "./options.js";
import type { RecallPlan } from "./planning.js";
import { byUser, type Entry, leadOf, type Results, Scorecard } from "./scorecard.js";
import { type EvalQuery, type Fold, groupOf, MIN_USERS } from "./split.js";
import { visibilityOf } from "./towers/probe.js";

/** The length of the lists that are judged. */
export const K = 20;
export const DEPTH = 60;
export const USER_BATCH = 256;
/** A slate with no hit teaches the blend nothing, so after the first few only one in this many is kept, for its calibration. */
const MISSES = { first: 500, stride: 16 };
const STORE_FLOATS = 2 ** 21;
/** Those that need a history, and those that have something to say about anyone. */
const WARM_ONLY: ChannelName[] = ["transitions", "content", "history"];
const COUNTED: ChannelName[] = ["trending", "popularity"];
const IMPERSONAL: ChannelName[] = ["gnn", "dnn", ...COUNTED];

/**
 * A stranger gets what is popular, until validation shows that a network knows better. And whatever it shows, they get an
 * item that everyone has just taken, though no network expects it.
 */
const BLANK_BOUNDS: Record<string, Partial<Signal>> = {
  trending: { prior: 0.8, least: 0.7 },
  popularity: { prior: 1 },
  gnn: { prior: 0.1, lowest: -3 },
  dnn: { prior: 0.1, lowest: -3 },
};

export const baselineOf = (names: readonly ChannelName[], isTimed: boolean): "trending" | "popularity" =>
  isTimed && names.includes("trending") ? "trending" : "popularity";

export const byStanding = <T>(make: () => T): Record<Standing, T> => ({ blank: make(), cold: make(), warm: make() });

/** The channels that each blend may choose from. */
export function blendable(names: readonly ChannelName[]): Record<Standing, ChannelName[]> {
  const warm = names.filter((name) => name !== "dnn" || !names.includes("gnn"));
  const cold = warm.filter((name) => !WARM_ONLY.includes(name));
  return { blank: cold.filter((name) => IMPERSONAL.includes(name)), cold, warm };
}

type Answer = Pick<Slate, "standing" | "slots" | "lists" | "signals">;

interface Asking {
  /** Of the fold's training events. */
  degrees: Float32Array;
  dislikesOf(queries: readonly EvalQuery[]): Promise<Int32Array[]>;
  team: Team;
  onProgress(done: number, total: number): void;
}

export class Validation {
  private readonly scorecard: Scorecard;
  private readonly names: readonly ChannelName[];
  private readonly blended: Record<Standing, ChannelName[]>;
  private readonly examples = byStanding((): (Example & { entry?: Entry })[] => []);
  private readonly entries = byStanding((): Entry[] => []);
  private readonly outcomes = byStanding(() => new Map<ChannelName, Outcomes>());
  private readonly misses = byStanding(() => 0);
  /** The examples of all folds take hundreds of megabytes, and wait until the last has ended. */
  private readonly stored = coldCopier<Float32Array>(Float32Array, STORE_FLOATS);

  constructor(
    private readonly plan: RecallPlan,
    private readonly settings: RecallSettings,
    itemCount: number,
    isTimed: boolean,
  ) {
    // With no other path to leave out, `dnn` is `gnn`.
    const names = plan.names.filter((name) => name !== "dnn" || plan.network === "dnn" || plan.paths.user.length > 1);
    this.names = names;
    this.blended = blendable(names);
    this.scorecard = new Scorecard(K, itemCount, ["blend", ...names], baselineOf(names, isTimed));
  }

  /** Workers take turns at batches of queries, and the leader keeps the answers. In training, an item's slot is its index. */
  async ask(set: ChannelSet, { queries, cut }: Fold, { degrees, dislikesOf, team, onProgress }: Asking): Promise<void> {
    const { isDescribed } = this.plan;
    const channels = byStanding(() => this.names);
    // Those with no history are also asked about as strangers. That is all that they are, where nothing describes them.
    const asked = queries.flatMap((query) => {
      const stranger = { query, user: -1, counts: !isDescribed };
      const known = { query, user: query.user, counts: true };
      return query.history.items.length > 0 ? [known] : isDescribed ? [known, stranger] : [stranger];
    });
    const answer = async ([places, first]: [Int32Array, number]): Promise<Answer[]> => {
      const some = asked.slice(first, first + places.length);
      const batch = some.map(({ query }) => query);
      const dislikes = await dislikesOf(batch);
      const histories = batch.map(({ history }, row): History => ({ events: history, dislikes: dislikes[row] }));
      const users = Int32Array.from(some, ({ user }) => user);
      const request = { users, histories, visibility: visibilityOf(batch, cut), channels, depth: DEPTH };
      const slates = await set.slates(request, this.settings);
      return slates.map(({ standing, slots, lists, signals }) => ({ standing, slots, lists, signals }));
    };
    const isNew = (item: number): boolean => degrees[item] === 0;
    const turns = team.map(([, at]) => `validating from ${at}`, batches(range(0, asked.length), USER_BATCH), answer);
    for await (const [[, first], answers] of turns) {
      for (const [row, answer] of team.isLeader ? answers.entries() : []) {
        const { query, counts } = asked[first + row];
        const { user, history, wanted } = query;
        this.note(query, answer, counts ? this.scorecard.ask(user, groupOf(history), wanted, isNew) : undefined);
      }
      onProgress(first + answers.length, asked.length);
    }
  }

  /** `signalsOf` gives the signals of some channels. */
  async finish(
    signalsOf: (names: readonly ChannelName[]) => Signal[],
    seed: number,
  ): Promise<{ choosers: Record<Standing, Chooser>; results: Results }> {
    const choose = async (standing: Standing): Promise<Chooser> => {
      const channels = this.blended[standing];
      const examples = this.examples[standing];
      const signals = signalsOf(channels).map((signal) => ({
        ...signal,
        ...(standing === "blank" && BLANK_BOUNDS[signal.name]),
      }));
      const learned = await fitBlend(channels, signals, examples, { seed, count: K });
      const better = this.betterThan(learned, standing);
      const { blend, picks } = better ? plainBlend(better, channels, signalsOf(channels), examples, K) : learned;
      for (const [at, { entry, slots }] of examples.entries()) {
        if (!entry) continue;
        const list = picks[at].map(({ place }) => slots[place]);
        this.scorecard.answer(
          entry,
          "blend",
          list,
          picks[at].map(({ channel }) => channel),
        );
      }
      const calibrations: Partial<Record<ChannelName, Calibration>> = {};
      for (const [name, outcomes] of this.outcomes[standing]) calibrations[name] = outcomes.fit();
      if (this.plan.names.includes("dnn") && calibrations.gnn) calibrations.dnn ??= calibrations.gnn;
      return { blend, calibrations };
    };
    const choosers = { blank: await choose("blank"), cold: await choose("cold"), warm: await choose("warm") };
    return { choosers, results: this.scorecard.results() };
  }

  /** The better of popularity and trending, if either leads a blend by more than a standard error. */
  private betterThan({ picks }: FittedBlend, standing: Standing): ChannelName | undefined {
    const gains = new Map<Entry, number>();
    for (const [at, { entry, slots }] of this.examples[standing].entries()) {
      const list = picks[at].map(({ place }) => slots[place]);
      if (entry) gains.set(entry, ndcg(list, entry.wanted, K));
    }
    const users = byUser(this.entries[standing]);
    if (users.length < MIN_USERS || gains.size === 0) return undefined;
    const leads = COUNTED.filter((name) => this.names.includes(name)).map((name) => {
      const gapOf = (entry: Entry): number => (entry.gains.get(name)?.[1] ?? 0) - (gains.get(entry) ?? 0);
      return { name, ...leadOf(users.map((entries) => mean(entries.map(gapOf)))) };
    });
    const isLed = leads.some((lead) => lead.mean > lead.error);
    return isLed ? leads.reduce((a, b) => (b.mean > a.mean ? b : a)).name : undefined;
  }

  private note({ user, wanted, time }: EvalQuery, slate: Answer, entry?: Entry): void {
    const { scorecard, settings } = this;
    const { standing, slots, lists, signals } = slate;
    if (entry) this.entries[standing].push(entry);
    const order = new Map(Array.from(wanted, (item, at) => [item, at]));
    for (const name of this.names) {
      const picks = pickByQuotas(lists, { [name]: 1 }, K);
      if (entry)
        scorecard.answer(
          entry,
          name,
          picks.map(({ place }) => slots[place]),
        );
      const outcomes = this.outcomes[standing].get(name) ?? new Outcomes();
      this.outcomes[standing].set(name, outcomes);
      const scores = signals.get(name) as Float32Array;
      for (const { place, channel } of picks)
        if (channel === name) outcomes.add(scores[place], order.has(slots[place]));
    }
    if (settings.quotas) {
      const picks = pickByQuotas(lists, settings.quotas, K);
      const list = picks.map(({ place }) => slots[place]);
      if (entry)
        scorecard.answer(
          entry,
          "blend",
          list,
          picks.map(({ channel }) => channel),
        );
      return;
    }
    const example = withOnly(slate, this.blended[standing]);
    const hits = Int32Array.from(example.slots.keys()).filter((place) => order.has(example.slots[place]));
    const misses = hits.length === 0 ? ++this.misses[standing] : 0;
    if (misses > MISSES.first && mix(0, misses) % MISSES.stride !== 0) return;
    // Every slate counts the same. With times, the very next event counts the most.
    const gainAt = (at: number): number => (time === undefined ? 1 : 1 / (1 + at));
    const total = Array.from(wanted.subarray(0, K), (_, at) => gainAt(at)).reduce((a, b) => a + b);
    const gains = Float32Array.from(hits, (place) => gainAt(order.get(example.slots[place]) ?? 0) / total);
    const weight = misses > MISSES.first ? MISSES.stride : 1;
    this.examples[standing].push({
      ...example,
      signals: new Map(Array.from(example.signals, ([name, column]) => [name, this.stored(column)])),
      user,
      hits,
      gains,
      weight,
      entry,
    });
  }
}

/** A slate as it would be, had only `names` been asked. */
export function withOnly(
  { slots, lists, signals }: Answer,
  names: readonly ChannelName[],
): Pick<Example, "slots" | "lists" | "signals"> {
  const { slots: order, lists: kept } = pooled(new Map(names.map((name) => [name, lists.get(name) as Int32Array])));
  const wanted = [...signals].filter(([name]) => {
    const owner = name.split(".")[0] as ChannelName;
    return names.includes(owner) || !lists.has(owner);
  });
  const columns = wanted.map(([name, values]): [string, Float32Array] => [name, gathered(values, order)]);
  // A view would keep its slab.
  const copies = new Map(Array.from(kept, ([name, list]) => [name, list.slice()]));
  return { slots: order.map((place) => slots[place]), lists: copies, signals: new Map(columns) };
}
