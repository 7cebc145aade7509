import { z } from "zod";
import { concatenate, mean, range } from "../../core/arrays.js";
import { checkShape, strictKeys } from "../../core/config-file.js";
import { badInput, quoted } from "../../core/errors.js";
import { silent } from "../../core/progress.js";
import { Random } from "../../core/random.js";
import type { Graph } from "../../graph-store/graph.js";
import { Adam } from "../../training/adam.js";
import { bestRound, type LearningPoint, stopEarly } from "../../training/early-stopping.js";
import { classLoss } from "../../training/losses.js";
import { ModelGraph, planView, type RuntimeOptions } from "../model-graph.js";
import { NETWORKS, Network, type NetworkPlan, type NetworkState, PLAIN_PLAN } from "../network.js";
import { graphSettings, planNetwork } from "../network-options.js";
import { NetworkRunner, type TrainingBatch } from "../network-runner.js";
import { judgeClasses } from "./evaluation.js";
import { type Labelled, readLabels } from "./labels.js";
import { bestClasses, Classifier } from "./model.js";

const labels = z.union([z.string().min(1), z.record(z.string(), z.string())], "expected the path of a table with the columns id and label");

export const classifySettings = {
  ...graphSettings,
  labels,
  /** Labels to stop on. Without them, a fifth of `labels` is held back. */
  valid: labels.optional(),
  model: z.enum(NETWORKS).optional(),
};

export type ClassifySettings = z.output<z.ZodObject<typeof classifySettings>>;

const X = (k: string, d: number) => Number(process.env[k] ?? d);
export const MAX_CLASSES = 1000;
const BATCH = 256;
const STEPS_PER_ROUND = 10;
const SCHEDULE = { minRounds: 5, maxRounds: 100, patience: 10 };
const BLIND_ROUNDS = 10;
/** Stopping looks at no more held-back nodes than this. */
const MAX_HELD_BACK = 5000;

const subset = ({ nodes, classes }: Labelled, rows: Int32Array): Labelled => ({ nodes: rows.map((row) => nodes[row]), classes: rows.map((row) => classes[row]) });

/** Holds back every fifth node of each class, so that a rare class keeps its few examples. */
function split(all: Labelled, random: Random): [train: Labelled, held: Labelled] {
  const seen = new Map<number, number>();
  const shuffled = random.choose(range(0, all.nodes.length));
  const isHeld = Array.from(shuffled, (row) => (seen.set(all.classes[row], (seen.get(all.classes[row]) ?? 0) + 1).get(all.classes[row]) ?? 0) % 5 === 0);
  return [subset(all, shuffled.filter((_, at) => !isHeld[at])), subset(all, shuffled.filter((_, at) => isHeld[at]))];
}

/** Nodes with no label that the model is surest of, the same share from each class. */
async function confidentGuesses(runner: NetworkRunner, pool: Int32Array, count: number): Promise<Labelled> {
  const logits = await runner.score(pool);
  const guessed = { nodes: pool, classes: bestClasses(logits) };
  const doubt = Float32Array.from(guessed.classes, (best, row) => logits.row(row).reduce((total, logit, _, all) => total + Math.exp(logit - all[best]), 0));
  const [wanted, taken] = [new Float64Array(logits.columns), new Int32Array(logits.columns)];
  for (const each of guessed.classes) wanted[each] += count / pool.length;
  const surestFirst = range(0, pool.length).sort((a, b) => doubt[a] - doubt[b] || a - b);
  return subset(guessed, surestFirst.filter((row) => ++taken[guessed.classes[row]] <= wanted[guessed.classes[row]]));
}

async function fit(data: ModelGraph, plan: NetworkPlan, outputs: number, train: Labelled, held: Labelled): Promise<{ network: NetworkState; learning: LearningPoint[] }> {
  const { seed, inputs, progress } = data;
  const runner = new NetworkRunner(data, new Network(plan, { inputs: inputs.width, outputs, vocabulary: X("VOC", 1) * inputs.encoder.vocabulary }, seed));
  const optimizer = new Adam(runner.network.parameters, { rate: X("LR", 0.01), decay: X("WD", 0.5), seed });
  const random = new Random(seed, "classify");
  const known = new Set([...train.nodes, ...held.nodes]);
  const pool = random.choose(range(0, data.count), MAX_HELD_BACK).filter((node) => !known.has(node));
  const rows = range(0, train.nodes.length);
  const steps = Math.max(STEPS_PER_ROUND, Math.min(200, Math.ceil(rows.length / BATCH / 2)));
  const learning: LearningPoint[] = [];
  let network = await runner.network.state();
  const schedule = held.nodes.length > 0 ? SCHEDULE : { minRounds: BLIND_ROUNDS, maxRounds: BLIND_ROUNDS, patience: 0 };
  await stopEarly(schedule, async (round) => {
    // With few labels, the model also learns from its own surest guesses (Lee, 2013), which spreads them through the graph.
    const guesses = round > 3 && rows.length < pool.length ? await confidentGuesses(runner, pool, X("PL", 0.6) * pool.length) : subset(train, new Int32Array(0));
    const work = Array.from({ length: steps }, (): TrainingBatch => {
      const parts = [subset(train, random.choose(rows, BATCH)), subset(guesses, random.choose(range(0, guesses.nodes.length), Math.min(BATCH, X("PB", 1) * rows.length)))];
      const classes = concatenate(parts.map((part) => part.classes));
      return { targets: concatenate(parts.map((part) => part.nodes)), loss: (logits) => classLoss(logits, classes) };
    });
    const loss = await runner.train(optimizer, work, seed);
    const predicted = bestClasses(await runner.score(held.nodes));
    learning.push({ round, loss, heldBack: held.nodes.length > 0 ? mean(predicted.map((each, row) => Number(each === held.classes[row]))) : undefined });
    const scores = learning.map(({ heldBack }) => heldBack ?? 0);
    if (bestRound(scores, schedule.minRounds) === round) network = await runner.network.state();
    progress.step(`Training ${plan.model}`, round, schedule.maxRounds);
    return scores[round - 1];
  }).finally(() => {
    optimizer.dispose();
    runner.network.parameters.dispose();
  });
  progress.step(`Training ${plan.model}`, 1, 1);
  return { network, learning };
}

/** Learns to give each node one of several labels. Close the model when you are done with it. */
export async function trainClassifier(graph: Graph, { device, threads, cacheBytes, progress = silent, ...given }: ClassifySettings & RuntimeOptions): Promise<Classifier> {
  const { labels: trainLabels, valid, ...settings } = checkShape(strictKeys(classifySettings), given, () => "The classifier");
  const defaults = { ...PLAIN_PLAN, model: settings.model ?? "gat", fanout: [25, 15], heads: 8, dropout: X("DO", 0.5), inputDropout: X("ID", 0.5), attentionDropout: X("AD", 0.3) };
  const plan = planNetwork(defaults, settings);
  const { node } = planView(graph, settings);
  const [taught, checked] = [await readLabels(graph, node, trainLabels, progress), valid === undefined ? undefined : await readLabels(graph, node, valid, progress)];
  const classes = [...new Set(taught.values())].sort();
  if (classes.length < 2) throw badInput(`Every label is ${quoted(classes[0])}, so there is nothing to tell apart.`, "Give examples of at least two classes.");
  if (classes.length > MAX_CLASSES) throw badInput(`There are ${classes.length} different labels, and the limit is ${MAX_CLASSES}.`, "Check that the column `label` holds classes.");
  const shared = [...(checked?.keys() ?? [])].filter((each) => taught.has(each)).length;
  if (shared > 0) throw badInput(`${shared} nodes are in both \`labels\` and \`valid\`, which would flatter the model.`, "Keep each node in one of them.");
  const numbered = (found: Map<number, string>): Labelled => ({ nodes: Int32Array.from(found.keys()), classes: Int32Array.from(found.values(), (label) => classes.indexOf(label)) });
  const random = new Random(settings.seed ?? 0, "split");
  const [train, allHeld] = checked ? [numbered(taught), numbered(checked)] : split(numbered(taught), random);
  const held = subset(allHeld, random.choose(range(0, allHeld.nodes.length), MAX_HELD_BACK));

  const data = await ModelGraph.fit(graph, { ...settings, device, threads, cacheBytes, progress }, (process.env.LV ?? "all") as "all");
  try {
    const { network, learning } = await fit(data, plan, classes.length, train, held);
    const model = new Classifier(data, classes, network, settings, { model: plan.model, trained: train.nodes.length, learning });
    if (held.nodes.length > 0) model.evaluation.heldBack = await judgeClasses(model, train, held);
    return model;
  } catch (error) {
    await data.close();
    throw error;
  }
}
