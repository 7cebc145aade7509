/** What the ranker is told of one user's candidates. Training and serving both come through here. */
import { pick } from "../../core/arrays.js";
import { sigmoid } from "../../training/metrics.js";
import type { Row } from "../rank/requests.js";
import { blendScores } from "../recall/blend/blend.js";
import type { Slate } from "../recall/channel-set.js";
import type { RecallModel } from "../recall/model.js";
import { type Group, groupOf } from "../recall/split.js";
import type { RankerPlan } from "./format.js";
import { pairColumns, readPairs } from "./pair-columns.js";

export interface Occasion {
  user: string | null;
  /** Without one, the graph is read as it is now. */
  time?: number;
  context?: Row;
}

export interface CandidateList extends Occasion {
  group: Group;
  /** Today's indexes, and the ids. */
  items: Int32Array;
  ids: readonly string[];
  logOdds: Float32Array;
  /** By name, a value for each item. NaN stands for none, and so does a column that is left out. */
  columns: ReadonlyMap<string, Float32Array>;
  /** The places that recall gave to new items, above their scores. */
  reserved: number[];
}

/** All that a list is made from, so that one model's channels can be asked with another's blend. */
export type ListSource = Pick<RecallModel, "data" | "target" | "behaviors" | "settings" | "state" | "set">;

const SCORE = "recall.score";
const signalColumn = (signal: string): string => `recall.${signal}`;

/** The signals that both models give, for each kind of user: the blend of each may ask other channels. */
export function sharedSignals(first: RecallModel, second: RecallModel): RankerPlan["signals"] {
  const of = (standing: Slate["standing"]): string[] => {
    const [some, others] = [first, second].map(({ set, state }) =>
      set.signalsOf(state.choosers[standing].blend.channels).map(({ name }) => name),
    );
    return some.filter((name) => others.includes(name));
  };
  return { blank: of("blank"), cold: of("cold"), warm: of("warm") };
}

export const columnNames = ({ data, target }: RecallModel, signals: RankerPlan["signals"]): string[] => [
  SCORE,
  ...new Set(Object.values(signals).flat().map(signalColumn)),
  ...pairColumns(data.graph.schema, target).map(({ name }) => name),
];

/** Some items of a slate. `scores` are those that they have in recall's list, where they are that list. */
export interface Offer extends Occasion, Pick<CandidateList, "items" | "ids"> {
  slate: Slate;
  scores?: readonly number[];
}

export async function describe(
  { data, target, state, set }: ListSource,
  signals: RankerPlan["signals"],
  { slate, scores, ...offer }: Offer,
): Promise<CandidateList> {
  const { items, time = Number.POSITIVE_INFINITY } = offer;
  const { asker, standing, slots } = slate;
  const places = set.catalogue.slotsOf(items).map((slot) => slots.indexOf(slot));
  const logOdds = pick(blendScores(state.choosers[standing].blend, slate), places);
  const columns = await readPairs(data.graph, target, { user: asker.user, history: asker.history.items, items, time });
  columns.set(SCORE, logOdds);
  for (const name of signals[standing]) {
    const values = slate.signals.get(name);
    if (values) columns.set(signalColumn(name), pick(values, places));
  }
  // A list's scores are rounded.
  const reserved = (scores ?? []).flatMap((score, at) => (sigmoid(logOdds[at]) < 0.9999 * score ? at : []));
  return { ...offer, group: groupOf(asker.history), logOdds, columns, reserved };
}

/** The same, for a user who is given by index, or by a negative number. */
export async function describeByIndex(
  model: ListSource,
  signals: RankerPlan["signals"],
  { user, ...offer }: Omit<Offer, "user" | "ids"> & { user: number },
): Promise<CandidateList> {
  const { graph } = model.data;
  const { from, to } = model.target;
  const [id = null] = user < 0 ? [] : await graph.idsOf(from, Int32Array.of(user));
  return describe(model, signals, { ...offer, user: id, ids: await graph.idsOf(to, offer.items) });
}
