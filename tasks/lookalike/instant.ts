/** A lookalike with no training: closeness to the seeds, by a push whose work is bounded whatever the graph. */
import { setImmediate } from "node:timers/promises";
import { largest, maskOf } from "../../core/arrays.js";
import { planView } from "../../gnn/graph-dataset.js";
import { pushPageRank } from "../../gnn/structure/personalized-pagerank.js";
import type { Graph } from "../../graph-store/graph.js";
import { NodeFilter } from "../../graph-store/node-filter.js";
import { Gate } from "../../loaders/people/gate.js";
import { readList } from "../../loaders/people/lists.js";
import { People } from "../../loaders/people/people.js";
import { ruleOf, tightened } from "../../loaders/people/rules.js";
import { GraphView } from "../../sampling/graph-view.js";
import type { Member, MoreRules } from "./model.js";

const RESTART = 0.15;
const PRECISION = 0.02;
const MIN_TOLERANCE = 2e-6;
const FANOUT = 500;

export interface InstantOptions extends Omit<MoreRules, "exclude" | "holdout"> {
  seeds: readonly string[];
  top: number;
  node?: string;
  exclude?: readonly string[];
}

/** Only users whom the push reaches are ranked, so there may be fewer than `top`. The best has the score 1. */
export async function instantLookalike(
  graph: Graph,
  { seeds, top, where, node, exclude, country, allowUnmatched }: InstantOptions,
): Promise<{ users: Member[]; matched: number }> {
  const view = new GraphView(graph, planView(graph, { node }));
  const type = view.plan.node;
  const filter = new NodeFilter(graph, type, where);
  const people = People.of(graph, type, country);
  const listed = await readList(people, [...new Set(seeds)], { purpose: "seeds" });
  const starts = listed.nodes;
  const rules = await tightened(people, { lists: [ruleOf("seeds", listed)] }, { exclude, allowUnmatched });
  const gate = await Gate.open(people, rules);
  // Every seed is pushed, however many they are.
  const tolerance = Math.min(
    Math.max(PRECISION / Math.max(1, view.edgeCount), MIN_TOLERANCE),
    1 / (starts.length * 50),
  );
  const ranks = await pushPageRank(view, [starts], 1 / starts.length, {
    restart: RESTART,
    tolerance,
    fanout: FANOUT,
    seed: 0,
    pause: setImmediate,
  });
  const scores = ranks.values.subarray(0, graph.nodeCount(type));
  const isSeed = maskOf(scores.length, starts);
  const reached: number[] = [];
  for (let user = 0; user < scores.length; user++) if (scores[user] > 0 && !isSeed[user]) reached.push(user);
  const closeness = Float32Array.from(reached, (user) => scores[user]);
  for (let depth = top; ; depth *= 4) {
    await setImmediate();
    const best = largest(closeness, depth).map((at) => reached[at]);
    const accepted = await filter.accept(best);
    const meeting = best.filter((_, at) => accepted[at]);
    const verdicts = await gate.decide(meeting);
    const chosen = meeting.filter((_, at) => !verdicts[at].bar).subarray(0, top);
    if (chosen.length < top && best.length === depth) continue;
    const users = (await graph.idsOf(type, chosen)).map((id, at) => ({
      id,
      score: Number((scores[chosen[at]] / scores[chosen[0]]).toPrecision(7)),
      rank: at + 1,
    }));
    return { users, matched: listed.rows.matched };
  }
}
