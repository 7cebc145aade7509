import { range, sum } from "../../core/arrays.js";
import { badInput } from "../../core/errors.js";
import type { LearningPoint, Progress } from "../../core/progress.js";
import { Random } from "../../core/random.js";
import { Matrix } from "../../tensor/matrix.js";
import type { Shard, Team } from "../../training/distributed/team.js";
import { drawPairs } from "../../training/pairs.js";
import { fieldsOf, joined, type Resumable } from "../../training/run.js";
import { scheduleOf } from "../../training/settings.js";
import { type Learner, Trainer } from "../../training/trainer.js";
import { binColumns, edgeSample } from "../../training/trees/bins.js";
import { Booster } from "../../training/trees/boost.js";
import { addTree, type Forest, predictForest } from "../../training/trees/forest.js";
import { countOf, type Dataset } from "./dataset.js";
import type { Fitted } from "./fit-network.js";
import type { ForestsState } from "./format.js";
import { lossOf } from "./measures.js";
import type { RankSettings } from "./options.js";
import { offsetColumn, treeInputs } from "./scorer.js";

const TREES_PER_EPOCH = 10;
const EPOCHS = 100;
const FIXED_EPOCHS = 5;
const PATIENCE = 3;
/** Of all the bags' ids, the commonest get a column each. */
const MAX_TERMS = 256;
const MAX_CELLS = 2 ** 30;

async function commonestTerms({ spill, train, layout }: Dataset): Promise<number[]> {
  const bags = layout.fields.filter(({ kind }) => kind !== "id");
  if (bags.length === 0) return [];
  const counts = new Int32Array(layout.size);
  for (const block of train) for (const index of (await spill.read(block)).samples.entries.indexes) counts[index]++;
  const indexes = bags.flatMap(({ start, size }) => [
    ...range(start, start + size).filter((index) => counts[index] > 1),
  ]);
  return indexes.sort((a, b) => counts[b] - counts[a] || a - b).slice(0, MAX_TERMS);
}

/** Boosted trees, a forest for each label. Unlike the other models, they hold every row: each worker its shard of them. */
export async function fitForests(
  data: Dataset,
  settings: RankSettings,
  progress: Progress,
  start?: ForestsState,
): Promise<Fitted> {
  const { judged, final, learning } = await data.run.stage("trees", () => growForests(data, settings, progress, start));
  return { judged: { ...judged, kind: "forests" }, final: { ...final, kind: "forests" }, learning };
}

function boosting(
  booster: Booster,
  onTree?: (tree: Forest["trees"][number]) => void,
): Pick<Learner<Forest>, "trainEpoch" | "state"> {
  return {
    trainEpoch() {
      for (let count = 0; count < TREES_PER_EPOCH; count++) {
        const tree = booster.addTree();
        onTree?.(tree);
      }
      return booster.loss;
    },
    state: () => booster.forest,
  };
}

/** The rows that one process would find the bins' edges from. */
function sampleOfAll(team: Team, inputs: Matrix, { start, count }: Shard): Matrix {
  const parts = team.gather("the sample for bins", edgeSample(inputs, start, count));
  const sample = new Matrix(sum(parts.map(({ rows }) => rows)), inputs.columns);
  let end = 0;
  for (const { values } of parts) {
    sample.values.set(values, end);
    end += values.length;
  }
  return sample;
}

async function growForests(
  data: Dataset,
  settings: RankSettings,
  progress: Progress,
  start?: ForestsState,
): Promise<Fitted<Omit<ForestsState, "kind">>> {
  const { validation, labels, layout, spill, run } = data;
  const terms = start?.terms ?? (await commonestTerms(data));
  const places = new Map(terms.map((index, at) => [index, at]));
  const singles = layout.fields.filter(({ kind }) => kind === "id").length;
  const [rows, columns] = [countOf(data.all), layout.width + singles + terms.length];
  const { team } = run;
  if (rows * columns > MAX_CELLS * team.size)
    throw badInput(
      `Trees would hold ${rows} rows of ${columns} columns, and the limit is ${MAX_CELLS} cells for each worker.`,
      "Set `negative_rate` or `where`, or use a model that streams, such as wide_deep.",
    );
  const shard = team.shard(rows);
  const inputs = new Matrix(shard.end - shard.start, columns);
  const targets = labels.map(() => new Float32Array(rows));
  const weights = new Float32Array(rows);
  const groups = new Int32Array(rows);
  const isTrain = new Set(data.train);
  let end = 0;
  for (const each of [...data.train, ...data.all.filter((block) => !isTrain.has(block))]) {
    const block = await spill.read(each);
    const from = Math.max(end, shard.start);
    const to = Math.min(end + each.rows, shard.end);
    if (from < to) {
      const { values } = treeInputs(layout, places, block.samples);
      inputs.values.set(values.subarray((from - end) * columns, (to - end) * columns), (from - shard.start) * columns);
    }
    for (const [at, values] of block.labels.entries()) targets[at].set(values, end);
    weights.set(block.weights, end);
    groups.set(block.groups, end);
    end += each.rows;
  }
  const binned = binColumns(inputs, [...range(layout.width, layout.width + singles)], sampleOfAll(team, inputs, shard));
  const offset = offsetColumn(layout);
  // With one bin, no tree splits on it.
  if (offset !== undefined) binned[offset] = { bins: new Uint8Array(inputs.rows), isCategory: false, edges: [] };
  // The penalties are in rows, whatever the scale of the weights.
  const scale = rows / sum(weights);
  const validationInputs = validation && treeInputs(layout, places, validation.samples);
  const trainer = new Trainer({ run, progress });
  const learning: LearningPoint[] = [];
  const [judged, final]: Forest[][] = [[], []];
  for (const [at, { objective, name }] of labels.entries()) {
    const forest = start?.forests[at] ?? (offset === undefined ? undefined : { base: 0, trees: [] });
    const earlier = forest && { forest, scores: new Float32Array(rows) };
    if (earlier) {
      earlier.scores.set(predictForest(earlier.forest, inputs, offset), shard.start);
      team.joinShards("the earlier trees' scores", { values: earlier.scores, rows });
    }
    const boosterFor = (count: number): [Booster, checkpointState: Resumable] => {
      const random = new Random(settings.seed ?? 0, "pairs");
      const pairs =
        objective === "pairwise" ? () => drawPairs(targets[at], groups.subarray(0, count), random) : undefined;
      const options = {
        objective,
        depth: settings.depth ?? 6,
        learningRate: settings.rate ?? 0.1,
        penalty: 1,
        minChildWeight: objective === "regression" ? 10 : 1,
      };
      const scaled = weights.map((weight, row) => (row < count ? weight * scale : 0));
      const booster = new Booster(binned, { labels: targets[at], weights: scaled, pairs }, options, earlier, team);
      return [booster, joined(booster, fieldsOf(random, "counter"))];
    };
    let epochs = settings.rounds ?? FIXED_EPOCHS;
    if (validation && validationInputs) {
      const [booster, whole] = boosterFor(countOf(data.train));
      const before = booster.forest.trees.length;
      const sums = { margins: predictForest(booster.forest, validationInputs, offset) };
      const tried = await trainer.fit(
        {
          ...boosting(booster, (tree) => addTree(tree, validationInputs, sums.margins)),
          checkpointState: [whole, fieldsOf(sums, "margins")],
          evaluate: () => lossOf(objective, sums.margins, { ...validation, labels: validation.labels[at] }),
        },
        {
          stage: "trying trees",
          epochs: scheduleOf(settings, { minEpochs: 1, maxEpochs: EPOCHS, patience: PATIENCE }),
          isLoss: true,
          keepsLast: true,
          curve: `trees for ${name}`,
          label: `Trying trees for ${name}`,
        },
      );
      epochs = tried.epoch;
      if (at === 0) learning.push(...tried.learning);
      judged[at] = { ...tried.state, trees: tried.state.trees.slice(0, before + epochs * TREES_PER_EPOCH) };
    }
    final[at] = judged[at];
    if (judged[at] && data.split === "file") continue;
    const [booster, whole] = boosterFor(rows);
    const grown = await trainer.fit(
      { ...boosting(booster), checkpointState: [whole] },
      {
        stage: "training trees",
        epochs,
        curve: `trees for ${name}, on every row`,
        label: `Training trees for ${name}`,
      },
    );
    if (!validation && at === 0) learning.push(...grown.learning);
    final[at] = grown.state;
  }
  return { judged: { forests: validation ? judged : final, terms }, final: { forests: final, terms }, learning };
}
