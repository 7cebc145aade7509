import { concatenate, maskOf } from "../../core/arrays.js";
import { checkShape, strictKeys } from "../../core/config-file.js";
import { badInput, quoted } from "../../core/errors.js";
import { silent } from "../../core/progress.js";
import type { Graph } from "../../graph-store/graph.js";
import { type IdList, ListMatcher, type MatchedIds } from "../../loaders/id-list.js";
import { Run } from "../../training/run.js";
import { ModelGraph, planView, type RuntimeOptions } from "../model-graph.js";
import type { NetworkPlan } from "../network.js";
import type { InputLevel } from "../node-inputs.js";
import { type CandidateResult, tryAuto } from "./auto.js";
import { tryCloseness } from "./candidates/closeness.js";
import { tryDual } from "./candidates/dual.js";
import { tryNetwork } from "./candidates/network.js";
import { tryDeepWalk } from "./candidates/trees.js";
import { judge } from "./evaluation.js";
import { without } from "./examples.js";
import { LookalikeModel, usersWhere } from "./model.js";
import { type LookalikeSettings, lookalikePlan, lookalikeSettings } from "./options.js";
import { inOneGo, Study, type Trial } from "./study.js";

export type LookalikeOptions = LookalikeSettings & RuntimeOptions;

function tryModel(
  study: Study,
  { model = "auto", drawNegatives = "random", batch }: LookalikeSettings,
  plan?: NetworkPlan,
): Promise<Trial & { candidates?: CandidateResult[] }> {
  const draws = { negatives: drawNegatives, batch };
  if (plan) return (model === "dual" ? tryDual : tryNetwork)(study, plan, draws);
  if (model === "auto") return tryAuto(study, draws);
  return model === "ppr" ? inOneGo(study, "closeness", tryCloseness) : tryDeepWalk(study);
}

/** Trains lookalike models on one graph. What depends on the graph alone is done once for them all. */
export class LookalikeTrainer {
  private readonly prepared = new Map<string, Promise<ModelGraph>>();
  private readonly matchers = new Map<string, ListMatcher>();

  constructor(
    readonly graph: Graph,
    readonly runtime: RuntimeOptions = {},
  ) {}

  /** Finds the users of a list, and says how many entries the graph does not have. */
  async match(what: string, list: IdList, settings: Omit<LookalikeSettings, "seeds">): Promise<MatchedIds> {
    const { node } = planView(this.graph, settings);
    const name = JSON.stringify([node, settings.match]);
    const matcher = this.matchers.get(name) ?? new ListMatcher(this.graph, node, settings.match);
    this.matchers.set(name, matcher);
    const matched = await matcher.match(list);
    const { given, unknown } = matched;
    // Keys are personal, and stay out of logs.
    const example = settings.match === undefined && unknown.length > 0 ? `, such as ${quoted(unknown[0])}` : "";
    const source = typeof list === "string" ? list : "the list";
    // Exclusions that all fail to match would let in the very people who must be kept out.
    if (matched.nodes.length === 0 && (given > 0 || what === "seeds") && (what === "seeds" || given >= 20)) {
      const problem =
        given === 0
          ? `There are no ${what} in ${source}.`
          : `None of the ${given} ${what} in ${source} is a ${node} in the graph${example}.`;
      throw badInput(
        problem,
        `List ${settings.match ?? "id"}s as the graph has them. For email addresses or phone numbers, use --match.`,
      );
    }
    if (unknown.length > 0)
      (this.runtime.progress ?? silent).notice(
        `${unknown.length} of the ${given} ${what} in ${source} are not in the graph${example}.`,
      );
    return matched;
  }

  async train(given: LookalikeSettings): Promise<LookalikeModel> {
    const {
      seeds: seedList,
      negatives: negativeList,
      ...settings
    } = checkShape(strictKeys(lookalikeSettings), given, () => "The lookalike");
    const plan = await lookalikePlan(given);
    const { node } = planView(this.graph, settings);
    const count = this.graph.nodeCount(node);
    const seeds = await this.match("seeds", seedList, settings);
    // Someone on both lists did respond in the end.
    const negatives = without((await this.match("negatives", negativeList ?? [], settings)).nodes, seeds.nodes, count);
    const { run = new Run() } = this.runtime;
    await run.agree("the listed users", [seeds.nodes, negatives]);
    const users = await run.team.fromLeader("users", () => usersWhere(this.graph, node, settings.where));
    const unlabelled = without(users, concatenate([seeds.nodes, negatives]), count);
    if (unlabelled.length === 0) {
      throw badInput(
        `Every ${node}${settings.where === undefined ? "" : " who meets the filter"} is a seed or a known negative, so there is nobody to find.`,
        "Use fewer seeds, or a wider filter.",
      );
    }
    const meets = maskOf(count, users);
    const examples = {
      seeds: seeds.nodes.filter((each) => meets[each]),
      unlabelled,
      negatives: negatives.filter((each) => meets[each]),
    };
    const data = await this.prepare(settings);
    if (settings.model === "ppr" && (await data.view.totalDegrees(seeds.nodes)).every((degree) => degree === 0)) {
      throw badInput(
        "No seed has an edge, so there is nothing to propagate along.",
        "Use the default model, which also reads attributes.",
      );
    }
    const study = new Study(data, examples, without(seeds.nodes, examples.seeds, count));
    const trial = await tryModel(study, given, plan);
    const evaluation = {
      model: plan?.code ? "own" : (settings.model ?? "auto"),
      ...(await run.once("judging", () => judge(study, trial, unlabelled.length))),
      seeds: {
        given: seeds.given,
        matched: seeds.given - seeds.unknown.length,
        users: seeds.nodes.length,
        withinFilter: examples.seeds.length,
      },
      candidates: unlabelled.length,
      learning: trial.learning,
      tried: trial.candidates,
    };
    return new LookalikeModel(data, await trial.finish(), { seeds: seeds.nodes, negatives }, settings, evaluation);
  }

  /** Models that were trained here stay usable until they are closed themselves. */
  async close(): Promise<void> {
    for (const result of await Promise.allSettled(this.prepared.values()))
      if (result.status === "fulfilled") await result.value.close();
  }

  private prepare(settings: Omit<LookalikeSettings, "seeds">): Promise<ModelGraph> {
    const levels: Record<string, InputLevel> = { ppr: "none", deepwalk: "attributes" };
    const level = levels[settings.model ?? "auto"] ?? "all";
    const name = JSON.stringify([planView(this.graph, settings), settings.seed ?? 0, level]);
    const data = this.prepared.get(name) ?? ModelGraph.fit(this.graph, { ...this.runtime, ...settings }, level);
    this.prepared.set(name, data);
    return data;
  }
}

/** Learns what sets the seed users apart. Close the model when you are done with it. */
export async function trainLookalike(
  graph: Graph,
  { device, threads, cacheBytes, progress, run, ...settings }: LookalikeOptions,
): Promise<LookalikeModel> {
  const trainer = new LookalikeTrainer(graph, { device, threads, cacheBytes, progress, run });
  return trainer.train(settings).finally(() => trainer.close());
}
