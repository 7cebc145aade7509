import { concatenate, maskOf } from "../../core/arrays.js";
import { closing } from "../../core/closing.js";
import { checkShape, strictKeys } from "../../core/config-file.js";
import { badInput } from "../../core/errors.js";
import { remembered } from "../../core/remembered.js";
import { planView, type RuntimeOptions, splitRuntime } from "../../gnn/graph-dataset.js";
import { packIds } from "../../gnn/id-mapping.js";
import type { NetworkPlan } from "../../gnn/network.js";
import type { InputLevel } from "../../gnn/node-inputs.js";
import { TrainingDataset } from "../../gnn/training-dataset.js";
import type { Graph } from "../../graph-store/graph.js";
import { rowsIn } from "../../loaders/people/lists.js";
import { People } from "../../loaders/people/people.js";
import { Run } from "../../training/run.js";
import { tryAuto } from "./auto.js";
import { tryPush } from "./candidates/closeness.js";
import { tryDual } from "./candidates/dual.js";
import { tryNetwork } from "./candidates/network.js";
import { tryDeepWalk } from "./candidates/trees.js";
import { CrossValidation, inOneGo, type Trial } from "./cross-validation.js";
import { evaluate } from "./evaluation.js";
import { without } from "./examples.js";
import type { CandidateResult, ModelSettings } from "./format.js";
import { LookalikeModel, usersWhere } from "./model.js";
import { type LookalikeSettings, lookalikePlan, lookalikeSettings } from "./options.js";
import { readTrainingLists } from "./training-lists.js";

export type LookalikeOptions = Omit<LookalikeSettings, "holdout"> & { holdout?: number | string } & RuntimeOptions;

function tryModel(
  cv: CrossValidation,
  settings: LookalikeSettings,
  plan?: NetworkPlan,
): Promise<Trial & { candidates?: CandidateResult[] }> {
  const { model = "auto" } = settings;
  if (plan) return (model === "dual" ? tryDual : tryNetwork)(cv, plan, settings);
  if (model === "auto") return tryAuto(cv, settings);
  return model === "ppr" ? inOneGo(cv, "closeness", tryPush) : tryDeepWalk(cv);
}

/** Trains lookalike models on one graph. What depends on the graph alone is done once for them all. */
export class LookalikeTrainer {
  private readonly prepared = new Map<string, Promise<TrainingDataset>>();

  /** Training needs one set of nodes. The models follow `source`. */
  readonly graph: Graph;

  constructor(
    private readonly source: Graph,
    readonly runtime: RuntimeOptions = {},
  ) {
    this.graph = source.snapshot();
  }

  async train(given: LookalikeSettings): Promise<LookalikeModel> {
    const checked = checkShape(strictKeys(lookalikeSettings), given, () => "The lookalike");
    const { seeds: _seeds, negatives: _negatives, exclude: _exclude, ...settings } = checked;
    const plan = await lookalikePlan(given);
    const { node } = planView(this.graph, settings);
    const count = this.graph.nodeCount(node);
    const people = People.of(this.graph, node, settings.country);
    const { seeds, values, rules, ...known } = await readTrainingLists(people, checked, this.runtime.progress);
    // Someone on both lists did respond in the end.
    const negatives = without(known.negatives, seeds.nodes, count);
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
    const cv = new CrossValidation(data, examples, without(seeds.nodes, examples.seeds, count), values);
    const trial = await tryModel(cv, given, plan);
    const evaluation = {
      model: plan?.code ? "own" : (settings.model ?? "auto"),
      ...(await run.once("evaluation", () => evaluate(cv, trial, unlabelled.length))),
      seeds: {
        given: rowsIn(seeds.rows),
        matched: seeds.rows.matched,
        users: seeds.nodes.length,
        withinFilter: examples.seeds.length,
      },
      candidates: unlabelled.length,
      learning: trial.learning,
      tried: trial.candidates,
    };
    const parts = await trial.finish();
    const ids = {
      seeds: await packIds(this.graph, node, seeds.nodes),
      negatives: await packIds(this.graph, node, negatives),
    };
    const served = await data.following(this.source);
    return new LookalikeModel(served, parts, ids, settings, evaluation, rules, this.runtime);
  }

  /** Models that were trained here stay usable until they are closed themselves. */
  async close(): Promise<void> {
    for (const result of await Promise.allSettled(this.prepared.values())) {
      if (result.status === "rejected") continue;
      result.value.endTraining();
      await result.value.close();
    }
  }

  private prepare(settings: ModelSettings): Promise<TrainingDataset> {
    const levels: Record<string, InputLevel> = { ppr: "none", deepwalk: "attributes" };
    const level = levels[settings.model ?? "auto"] ?? "all";
    const { seed = 0, nodeFeatures, extractors } = settings;
    const keepsEdges = (settings.model ?? "auto") === "auto";
    const name = JSON.stringify([planView(this.graph, settings), seed, level, nodeFeatures, extractors]);
    return remembered(this.prepared, name, () =>
      TrainingDataset.fit(this.graph, { ...this.runtime, ...settings, keepsEdges }, level),
    );
  }
}

/** Learns what sets the seed users apart. Close the model when you are done with it. */
export async function trainLookalike(graph: Graph, options: LookalikeOptions): Promise<LookalikeModel> {
  const [runtime, settings] = splitRuntime(options);
  return closing(new LookalikeTrainer(graph, runtime), (trainer) => trainer.train(settings as LookalikeSettings));
}
