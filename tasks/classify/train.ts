import { z } from "zod";
import { concatenate } from "../../core/arrays.js";
import { Closers, closing, closingOnFailure } from "../../core/closing.js";
import { checkShape, strictKeys } from "../../core/config-file.js";
import { badInput } from "../../core/errors.js";
import type { Progress } from "../../core/progress.js";
import { Random } from "../../core/random.js";
import { nodeType } from "../../core/schema.js";
import { planView, type RuntimeOptions, splitRuntime } from "../../gnn/graph-dataset.js";
import { NETWORKS, PLAIN_PLAN } from "../../gnn/network.js";
import { graphSettings, planNetwork } from "../../gnn/network-options.js";
import { NetworkScorer } from "../../gnn/network-scorer.js";
import type { InputLevel } from "../../gnn/node-inputs.js";
import { TrainingDataset } from "../../gnn/training-dataset.js";
import type { Graph } from "../../graph-store/graph.js";
import { modelOrModule } from "../../training/user-code.js";
import { evaluate, logitScale } from "./evaluation.js";
import { fitLabels, type LabelProblem } from "./fit.js";
import type { ClassEvaluation } from "./format.js";
import { labelsShape, readLabelFile } from "./label-file.js";
import { guessObjective } from "./label-kind.js";
import { encodeClasses, encodeNumbers, type Labelled, splitLabels, subset } from "./labels.js";
import { Classifier } from "./model.js";
import { OBJECTIVE_NAMES, OBJECTIVES } from "./objectives.js";

export const classifySettings = {
  ...graphSettings,
  labels: labelsShape,
  /** Labels to stop on. Without them, a fifth of `labels` is held back. */
  valid: labelsShape.optional(),
  /** By default, it follows from the labels. */
  objective: z.enum(OBJECTIVE_NAMES).optional(),
  /** As for a source in graph.yaml. */
  missing: z.array(z.string()).optional(),
  decimal: z.enum([".", ","]).optional(),
  model: modelOrModule(NETWORKS).optional(),
};

export type ClassifySettings = z.output<z.ZodObject<typeof classifySettings>>;
type ModelSettings = Omit<ClassifySettings, "labels" | "valid">;

/** Stopping looks at no more nodes than this. */
const MAX_VALIDATION = 5000;
const NETWORK = { ...PLAIN_PLAN, fanout: [25, 15], heads: 8 };
/** Heavy dropout spreads a class over many weak inputs. It would blur a number that rests on a few. */
const DROPOUT = {
  multiclass: { dropout: 0.5, inputDropout: 0.65, attentionDropout: 0.3 },
  multilabel: { dropout: 0.2, inputDropout: 0.1, attentionDropout: 0.1 },
  regression: { dropout: 0.2, inputDropout: 0, attentionDropout: 0.1 },
};
const READINGS = { multilabel: "lists of classes", regression: "numbers, for a regression" };

async function readProblem(graph: Graph, settings: ClassifySettings, progress: Progress): Promise<LabelProblem> {
  const { labels, valid, missing, decimal, model = "gat", seed = 0 } = settings;
  const { node } = planView(graph, settings);
  const files = [await readLabelFile(graph, node, labels, { missing, progress })];
  if (valid !== undefined) files.push(await readLabelFile(graph, node, valid, { missing, progress }));
  const texts = files.flatMap(({ rows }) => rows.map(({ text }) => text));
  const objective = settings.objective ?? guessObjective(texts, files[0].pattern ?? "the job");
  if (!settings.objective && objective !== "multiclass")
    progress.notice(`The labels are read as ${READINGS[objective]}.`);
  const plan = await planNetwork({ ...NETWORK, ...DROPOUT[objective], model }, settings);
  const [output, [first, second]] =
    objective === "regression" ? await encodeNumbers(files, { missing, decimal }) : encodeClasses(files, objective);
  const taught = new Set(first.nodes);
  const shared = second?.nodes.filter((each) => taught.has(each)).length;
  if (shared > 0)
    throw badInput(
      `${shared} nodes are in both \`labels\` and \`valid\`, which would flatter the model.`,
      "Keep each node in one of them.",
    );
  const random = new Random(seed, "split");
  const [train, rest] = second ? [first, second] : splitLabels(first, objective, random);
  return { plan, output, train, validation: subset(rest, random.places(rest.nodes.length, MAX_VALIDATION)) };
}

/** The model takes over `data`. */
async function fitModel(data: TrainingDataset, problem: LabelProblem, settings: ModelSettings): Promise<Classifier> {
  const { plan, output, train, validation } = problem;
  const { objective } = output;
  const { state: network, learning } = await fitLabels(data, problem, settings);
  const evaluation: ClassEvaluation = { model: plan.model, objective, trained: train.nodes.length, learning };
  if (validation.nodes.length === 0) return new Classifier(data, { output, network }, settings, evaluation);
  const { heldBack, scale } = await data.run.once("evaluation", async () => {
    const best = NetworkScorer.restore(data, network);
    const outputs = await best.score(validation.nodes).finally(() => best.dispose());
    return {
      heldBack: await evaluate(data, output, outputs, train, validation),
      scale: objective === "multiclass" ? logitScale(outputs, validation.labels) : output.scale,
    };
  });
  return new Classifier(data, { output: { ...output, scale }, network }, settings, { ...evaluation, heldBack });
}

function meritOf({ evaluation }: Classifier): number {
  const { keys, isLoss } = OBJECTIVES[evaluation.objective];
  return (isLoss ? -1 : 1) * (evaluation.heldBack?.[keys[0]] ?? 0);
}

/** Learns to give each node a class, several classes, or a number. Close the model when you are done with it. */
export async function trainClassifier(source: Graph, options: ClassifySettings & RuntimeOptions): Promise<Classifier> {
  const [runtime, given] = splitRuntime(options);
  const graph = source.snapshot();
  const checked = checkShape(strictKeys(classifySettings), given, () => "The classifier");
  const { labels: _labels, valid: _valid, ...settings } = checked;
  const problem = await readProblem(graph, checked, runtime.progress);
  const { train, validation, output } = problem;
  // Checkpoints hold a digest of this.
  const described = ({ nodes, labels }: Labelled): object =>
    output.objective === "multiclass" ? { nodes, classes: Int32Array.from(labels.flat()) } : { nodes, labels };
  await runtime.run.agree("the labelled nodes", [train, validation].map(described));

  // A node's place in the graph helps where attributes are weak, and can drown them out where labels are few. So try both.
  const hasAttributes = nodeType(graph.schema, planView(graph, settings).node).attributes.length > 0;
  const levels: InputLevel[] = hasAttributes ? ["attributes"] : [];
  if (!hasAttributes || validation.nodes.length > 0) levels.push("all");
  return closing(new Closers(), async (closers) => {
    const models: Classifier[] = [];
    for (const level of levels) {
      const data = TrainingDataset.fit(graph, { ...settings, ...runtime }, level);
      models.push(closers.add(await closingOnFailure(data, (fitted) => fitModel(fitted, problem, settings))));
    }
    const best = await models.reduce((a, b) => (meritOf(b) > meritOf(a) ? b : a)).following(source);
    best.state.labelled = concatenate([train.nodes, validation.nodes]);
    best.holdout = { train, validation };
    return best;
  });
}
