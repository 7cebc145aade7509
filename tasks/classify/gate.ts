/** The gate's evidence for labels: the error on the validation nodes, beside one answer for all and beside the live version's. */
import { range } from "../../core/arrays.js";
import { type Comparison, comparePaired } from "../../training/registry/comparison.js";
import type { LiveVersion } from "../task.js";
import { consensusOf } from "./evaluation.js";
import type { Output } from "./format.js";
import { type Labelled, subset } from "./labels.js";
import type { Classifier } from "./model.js";
import { type Label, OBJECTIVES } from "./objectives.js";

const MEASURES = { multiclass: "error rate", multilabel: "mean of 1 − F1", regression: "squared error" };
/** Stands for a class that the new version does not have. It is not the -1 of a true class that training has not seen. */
const OTHER_CLASS = -2;

/** A model's answers, in the classes or the units of `output`. */
async function answersOf({ nodeScorer }: Classifier, nodes: Int32Array, output: Output): Promise<Label[]> {
  const { classes } = nodeScorer;
  if (!classes) return (await nodeScorer.score(nodes)).map((value) => [(Number(value) - output.center) / output.scale]);
  const places = new Map(output.classes.map((name, at) => [name, at]));
  const probabilities = await classes.probabilities(nodes);
  return Array.from(nodes, (_, row) =>
    classes.choose(probabilities.row(row)).map((name) => places.get(name) ?? OTHER_CLASS),
  );
}

export async function compareClassifier(model: Classifier, live: LiveVersion<Classifier>): Promise<Comparison[]> {
  const { holdout, data } = model;
  if (!holdout || holdout.validation.nodes.length === 0) return [];
  const { train, validation } = holdout;
  const { output } = model.state;
  const { objective } = output;
  const unit = objective === "regression" ? output.scale ** 2 : 1;
  const beside = async ({ nodes, labels }: Labelled, answers: Label[], against: string): Promise<Comparison[]> => {
    const [candidate, rival] = [await answersOf(model, nodes, output), answers].map((each) =>
      each.map((answer, row) => unit * OBJECTIVES[objective].error(answer, labels[row])),
    );
    return comparePaired({ against, measure: MEASURES[objective], unit: "labels", candidate, rival, isLoss: true });
  };
  const usual = consensusOf(output, train.labels);
  const usuals = validation.labels.map(() => usual);
  const constant = await beside(validation, usuals, objective === "regression" ? "the mean" : "the commonest label");
  const direct = await live.compareOn(data.graph, async (rival) => {
    if (rival.data.type !== data.type || rival.state.output.objective !== objective) return [];
    // Other classes are another question.
    if (output.classes.length > 0 && !rival.classes.every((name) => output.classes.includes(name))) return [];
    const rows = await rival.data.idMapping.rowsOf(validation.nodes);
    const labelled = rival.state.labelled && new Set(rival.state.labelled);
    const isNewer = (at: number): boolean => rows[at] < 0 || labelled?.has(rows[at]) === false;
    const newer = subset(validation, range(0, rows.length).filter(isNewer));
    return newer.nodes.length > 0 ? beside(newer, await answersOf(rival, newer.nodes, output), "live") : [];
  });
  return [...constant, ...direct];
}
