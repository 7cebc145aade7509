/** From recall's slates to ranked lists, for judging. A server's lists take the same steps, by id. */
import { largest } from "../../core/arrays.js";
import type { Slate } from "../recall/channel-set.js";
import { choose } from "../recall/choosing.js";
import type { Ranking } from "../recall/gate.js";
import type { RecallModel } from "../recall/model.js";
import { K } from "../recall/validation.js";
import { describeByIndex } from "./candidate-list.js";
import type { FeedRanker } from "./ranker.js";

/** The best `top` of a slate's first `depth` candidates, for its user at a past `time`, or else now. */
export async function orderSlate(
  recall: RecallModel,
  ranker: FeedRanker | undefined,
  slate: Slate,
  { depth, top, time }: { depth: number; top: number; time?: number },
): Promise<Int32Array> {
  const [chosen] = await choose(recall.state, [slate], undefined, Math.max(top, depth));
  const items = Int32Array.from(chosen, ({ slot }) => recall.set.catalogue.itemOf(slot));
  const offer = { slate, user: slate.asker.user, time, items, scores: chosen.map(({ score }) => score) };
  const ranking = await ranker?.rank(await describeByIndex(recall, ranker.plan.signals, offer));
  return ranking ? largest(ranking.scores, top).map((at) => items[at]) : items.subarray(0, top);
}

export const rankingBy = (ranker: FeedRanker, depth: number): Ranking => ({
  depth,
  order: (recall, slate, time) => orderSlate(recall, ranker, slate, { depth, top: K, time }),
});
