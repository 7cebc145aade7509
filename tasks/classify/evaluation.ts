/** Compares a model with two baselines on the validation labels, and calibrates its probabilities there. */
import { deviation, dot, mean } from "../../core/arrays.js";
import type { GraphDataset } from "../../gnn/graph-dataset.js";
import type { Matrix } from "../../tensor/matrix.js";
import { softmaxRow } from "../../training/losses.js";
import { isClearGain } from "../../training/metrics.js";
import type { ClassValidation, Output } from "./format.js";
import type { Labelled } from "./labels.js";
import { decideAll, type Label, OBJECTIVES } from "./objectives.js";

const VOTERS = 1000;

export function consensusOf({ objective, classes }: Output, labels: readonly Label[]): Label {
  const { accumulate, decide } = OBJECTIVES[objective];
  const totals = new Float32Array(classes.length || 1);
  for (const label of labels) accumulate(label, totals);
  return decide(totals.map((total) => total / labels.length));
}

/** The same answer for every node; and the consensus of each node's labelled neighbours, or else that answer. */
async function baselines(data: GraphDataset, output: Output, train: Labelled, nodes: Int32Array): Promise<Label[][]> {
  const usual = consensusOf(output, train.labels);
  const known = new Map(Array.from(train.nodes, (node, row) => [node, train.labels[row]]));
  const { offsets, values } = await data.view.neighbors(nodes, VOTERS, data.seed, -1);
  const votes = Array.from(nodes, (_, row) => {
    const labels = Array.from(values.subarray(offsets[row], offsets[row + 1]), (node) => known.get(node));
    const given = labels.filter((label) => label !== undefined);
    return given.length > 0 ? consensusOf(output, given) : usual;
  });
  return [votes.map(() => usual), votes];
}

function byClass(classes: string[], predicted: Label[], truth: Label[]): ClassValidation["classes"] {
  return classes.map((label, at) => ({
    label,
    nodes: truth.filter((each) => each.includes(at)).length,
    predicted: predicted.filter((each) => each.includes(at)).length,
    right: predicted.filter((each, row) => each.includes(at) && truth[row].includes(at)).length,
  }));
}

/** `outputs` are the network's for the validation nodes. */
export async function evaluate(
  data: GraphDataset,
  output: Output,
  outputs: Matrix,
  train: Labelled,
  { nodes, labels }: Labelled,
): Promise<ClassValidation> {
  const objective = OBJECTIVES[output.objective];
  const predicted = decideAll(objective, outputs);
  const answers = [predicted, ...(await baselines(data, output, train, nodes))];
  const [errors, ...others] = answers.map((each) => each.map((label, row) => objective.error(label, labels[row])));
  const validation: ClassValidation = {
    nodes: nodes.length,
    ...Object.fromEntries(objective.keys.map((key, at) => [key, output.scale * objective.score(answers[at], labels)])),
    beatsBaselines: others.every((other) => isClearGain(other.map((error, row) => error - errors[row]))),
    classes: byClass(output.classes, predicted, labels),
  };
  if (output.objective !== "regression") return validation;
  const variance = deviation(labels.flat()) ** 2;
  const r2 = variance > 0 ? 1 - mean(errors) / variance : undefined;
  return { ...validation, mae: output.scale * mean(errors.map(Math.sqrt)), r2 };
}

/**
 * Temperature scaling (Guo et al., 2017): the factor on the logits that gives the least log loss. It changes no class.
 * The labels are smoothed as in Platt's method, or a few nodes that are all right would make it infinite.
 */
export function logitScale(logits: Matrix, labels: readonly Label[]): number {
  const rows = labels.flatMap(([truth], row) => (truth < 0 ? [] : [{ truth, logits: logits.row(row) }]));
  const doubt = 1 / (rows.length + 2);
  const slopeAt = (scale: number): number =>
    mean(
      rows.map(({ truth, logits }) => {
        const expected = dot(softmaxRow(logits.map((logit) => scale * logit)), logits);
        return expected - (1 - doubt) * logits[truth] - doubt * mean(logits);
      }),
    );
  // The loss is convex in the factor.
  let scale = 1;
  for (let step = 4; step > 1.01 && rows.length > 0; step = Math.sqrt(step))
    scale *= slopeAt(scale) > 0 ? 1 / step : step;
  return scale;
}
