import { concatenate, range } from "../../core/arrays.js";
import { Network, type NetworkPlan, type NetworkState } from "../../gnn/network.js";
import { NetworkLearner, type TrainingBatch } from "../../gnn/network-learner.js";
import type { TrainingDataset } from "../../gnn/training-dataset.js";
import { scheduleOf, type TrainerSettings } from "../../training/settings.js";
import { type Fitted, Trainer } from "../../training/trainer.js";
import type { Output } from "./format.js";
import { type Labelled, subset } from "./labels.js";
import { decideAll, OBJECTIVES } from "./objectives.js";

const STEPS_PER_EPOCH = 10;
const SCHEDULE = { minEpochs: 5, maxEpochs: 100, patience: 10 };
const FIXED_EPOCHS = 10;
const GUESSED_SHARE = 0.6;
/** Guesses are made for a sample of this many nodes. */
const POOL = 5000;

/** Nodes with no label that the model is surest of, the same share from each class. */
async function confidentGuesses(learner: NetworkLearner, pool: Int32Array, count: number): Promise<Labelled> {
  const logits = await learner.score(pool);
  const classes = logits.argmax();
  const doubt = Float32Array.from(classes, (best, row) =>
    logits.row(row).reduce((total, logit, _, all) => total + Math.exp(logit - all[best]), 0),
  );
  const wanted = new Float64Array(logits.columns);
  const taken = new Int32Array(logits.columns);
  for (const each of classes) wanted[each] += count / pool.length;
  const surestFirst = range(0, pool.length).sort((a, b) => doubt[a] - doubt[b] || a - b);
  return subset(
    { nodes: pool, labels: Array.from(classes, (each) => [each]) },
    surestFirst.filter((row) => ++taken[classes[row]] <= wanted[classes[row]]),
  );
}

export interface LabelProblem {
  plan: NetworkPlan;
  output: Output;
  train: Labelled;
  validation: Labelled;
}

/** Trains until the validation labels stop gaining, and returns the best weights. */
export async function fitLabels(
  data: TrainingDataset,
  { plan, output, train, validation }: LabelProblem,
  settings: TrainerSettings,
): Promise<Fitted<NetworkState>> {
  const { batch = 256, rate: learningRate = 0.007, weightDecay = 1, rounds = FIXED_EPOCHS } = settings;
  const objective = OBJECTIVES[output.objective];
  const shape = data.networkShape(output.classes.length || 1);
  const learner = new NetworkLearner(data, new Network(plan, shape, data.seed), {
    learningRate,
    weightDecay,
    stream: "classify",
  });
  const { random } = learner;
  const known = new Set([...train.nodes, ...validation.nodes]);
  const pool = random.places(data.count, POOL).filter((node) => !known.has(node));
  const rows = train.nodes.length;
  const steps = Math.max(STEPS_PER_EPOCH, Math.min(200, Math.ceil(rows / batch / 2)));
  // With few labels, the model also learns from its own surest guesses (Lee, 2013), which spreads them through the graph.
  const guessesToo = output.objective === "multiclass" && rows < pool.length;
  const trainEpoch = async (epoch: number): Promise<number> => {
    const guesses =
      epoch > 3 && guessesToo
        ? await confidentGuesses(learner, pool, GUESSED_SHARE * pool.length)
        : subset(train, new Int32Array(0));
    const work = Array.from({ length: steps }, (): TrainingBatch => {
      const parts = [
        subset(train, random.places(rows, batch)),
        subset(guesses, random.places(guesses.nodes.length, Math.min(batch, rows))),
      ];
      const labels = parts.flatMap((part) => part.labels);
      return {
        targets: concatenate(parts.map((part) => part.nodes)),
        loss: (outputs) => objective.loss(outputs, labels),
      };
    });
    return learner.train(work);
  };
  const evaluate = async (): Promise<number> =>
    objective.score(decideAll(objective, await learner.score(validation.nodes)), validation.labels);
  return new Trainer(data).fit(learner.with({ trainEpoch, evaluate }), {
    stage: "classes",
    epochs: validation.nodes.length > 0 ? scheduleOf(settings, SCHEDULE) : rounds,
    isLoss: objective.isLoss,
    curve: plan.model,
    label: `Training ${plan.model}`,
  });
}
