/** What a link version holds. */
import { z } from "zod";
import { learningShape } from "../../core/progress.js";
import { float32Shape } from "../../core/shapes.js";
import { graphDatasetShape } from "../../gnn/graph-dataset.js";
import { networkStateShape } from "../../gnn/network.js";

/** A weight for each of `signalNames`. A change to the signals needs a migration. */
const blend = z.object({ weights: float32Shape, bias: z.number() });

const state = z.object({
  graph: graphDatasetShape,
  target: z.string(),
  /** Whether a pair scores the same both ways round. */
  isSymmetric: z.boolean(),
  /** Where the split was by time: the target's edges from this time on count as recent. */
  since: z.number().optional(),
  network: networkStateShape,
  blend,
});

const measures = z.object({ auc: z.number(), mrr: z.number() });

const test = measures.extend({
  edges: z.int(),
  /** Of the network alone, and of each heuristic. */
  embeddings: measures,
  commonNeighbors: measures,
  adamicAdar: measures,
  popularity: measures,
  /** Whether the gain in MRR over each heuristic is more than twice its standard error. */
  beatsBaselines: z.boolean(),
});

const metrics = z.object({
  model: z.string(),
  split: z.enum(["time", "random"]),
  trained: z.int(),
  /** In a split by time, the time of the latest test edge. */
  latest: z.number().optional(),
  /** On edges that chose nothing. */
  heldBack: test,
  /** The blend's weights, in standard units. */
  importance: z.array(z.object({ signal: z.string(), weight: z.number() })),
  learning: learningShape,
});

export const linkFormat = { job: z.looseObject({}), metrics, state };

export type Blend = z.output<typeof blend>;
export type LinkState = z.output<typeof state>;
export type Measures = z.output<typeof measures>;
export type LinkTest = z.output<typeof test>;
export type LinkEvaluation = z.output<typeof metrics>;
export type SavedLink = { job: object; metrics: LinkEvaluation; state: LinkState };
