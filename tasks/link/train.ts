import { z } from "zod";
import { Closers, closing } from "../../core/closing.js";
import { checkShape, strictKeys } from "../../core/config-file.js";
import { Random } from "../../core/random.js";
import { findNamed, relation } from "../../core/schema.js";
import { type RuntimeOptions, splitRuntime } from "../../gnn/graph-dataset.js";
import { NETWORKS, Network, PLAIN_PLAN } from "../../gnn/network.js";
import { graphSettings, planNetwork } from "../../gnn/network-options.js";
import { NetworkScorer } from "../../gnn/network-scorer.js";
import { TrainingDataset } from "../../gnn/training-dataset.js";
import type { Graph } from "../../graph-store/graph.js";
import { modelOrModule } from "../../training/user-code.js";
import { fitBlend } from "./blend.js";
import { evaluate } from "./evaluation.js";
import { fitEncoder } from "./fit-encoder.js";
import { LinkModel } from "./model.js";
import { withNegatives } from "./negatives.js";
import type { LinkView } from "./signals.js";
import { type Queries, splitEdges } from "./split.js";

const { node: _node, ...shared } = graphSettings;

export const linkSettings = {
  /** The edge type to predict. */
  target: z.string(),
  ...shared,
  model: modelOrModule(NETWORKS).optional(),
};

export type LinkSettings = z.output<z.ZodObject<typeof linkSettings>>;

const NETWORK = {
  ...PLAIN_PLAN,
  fanout: [15, 10],
  dropout: 0.3,
  inputDropout: 0.3,
};
/**
 * After a random split, fitting also learns from wholly random pairs, so that scores compare across sources. After one
 * by time it must not: a node with no edge yet is in the graph because it gets one later, and would seem the likeliest source.
 */
const NEGATIVES = {
  random: { sameSource: 10, anySource: 10 },
  time: { sameSource: 20, anySource: 0 },
  test: { sameSource: 100, anySource: 0 },
};

/** Learns which pairs of nodes are likely to have an edge. Close the model when you are done with it. */
export async function trainLinkModel(source: Graph, options: LinkSettings & RuntimeOptions): Promise<LinkModel> {
  const [runtime, given] = splitRuntime(options);
  const { progress, run } = runtime;
  const graph = source.snapshot();
  const settings = checkShape(strictKeys(linkSettings), given, () => "The link model");
  const { seed = 0, model = "sage" } = settings;
  const target = relation(graph.schema, findNamed("edge type", graph.schema.edges, settings.target).name);
  const plan = await planNetwork({ ...NETWORK, model }, settings);
  const now = await run.once("the time", async () => Date.now());
  const split = await splitEdges(graph, target, now, seed, run.team);
  await run.agree("the split", [split.train.edges, split.validation.edges, split.test.edges]);
  const { isSymmetric } = split;
  const ends = await run.team.fromLeader("the nodes", async () => ({
    sources: await graph.members(target.from),
    destinations: await graph.members(target.to),
    isOneType: target.from === target.to,
  }));
  const random = new Random(seed, "link negatives");
  const contests = withNegatives(split.validation.edges, NEGATIVES[split.by], ends, split, random);
  const tests = withNegatives(split.test.edges, NEGATIVES.test, ends, split, random);

  const edges = settings.edges && [target.name, ...settings.edges];
  const fitting = { ...settings, ...runtime, node: target.from, edges, cut: split.train.cut };
  return closing(new Closers(), async (closers) => {
    const data = closers.add(await TrainingDataset.fit(graph, fitting));
    const later = split.validation.cut === split.train.cut ? data : closers.add(data.withCut(split.validation.cut));
    const latest = closers.add(data.withCut(split.test.cut));
    const problem = { plan, target, split, ends, contests };
    const { state: network, learning } = await fitEncoder(data, later, problem, settings);
    const { blend, ranks, ...results } = await run.once("blending", async () => {
      const best = new Network(network.plan, network.shape, network.weights);
      const viewOf = (data: TrainingDataset, { since }: Queries): LinkView => ({
        since,
        data,
        target,
        isSymmetric,
        encoder: new NetworkScorer(data, best),
      });
      try {
        progress.step("Weighing the signals", 0, 2);
        const [blend, importance] = await fitBlend(viewOf(later, split.validation), contests);
        progress.step("Weighing the signals", 1, 2);
        return { blend, importance, ...(await evaluate(viewOf(latest, split.test), blend, tests)) };
      } finally {
        progress.step("Weighing the signals", 2, 2);
        best.parameters.dispose();
      }
    });
    const evaluation = {
      model: plan.model,
      split: split.by,
      trained: split.train.edges.sources.length,
      latest: split.test.times && Math.max(...split.test.times),
      ...results,
      learning,
    };
    const trained = new LinkModel(
      await data.following(source),
      { target: target.name, isSymmetric, since: split.since, network, blend },
      settings,
      evaluation,
    );
    trained.holdout = { test: split.test, contests: tests, ranks };
    return trained;
  });
}
