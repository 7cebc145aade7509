/** Serving, batch scoring and the console ask what a model can do, never what it is. */
import { badInput } from "../core/errors.js";
import type { LearningPoint } from "../core/progress.js";
import type { GraphDataset } from "../gnn/graph-dataset.js";
import type { SavedModel } from "../training/registry/registry.js";
import type { Embedder } from "./embedder.js";
import type { Feed } from "./feed/feed.js";
import type { LookalikeModel } from "./lookalike/model.js";
import type { NodeScorer } from "./node-scorer.js";
import type { PairScorer } from "./pair-scorer.js";
import type { RankModel } from "./rank/model.js";
import type { RecallModel } from "./recall/model.js";

export interface Capabilities {
  nodeScorer: NodeScorer;
  pairScorer: PairScorer;
  embedder: Embedder;
  /** Puts items forward for users. */
  retriever: RecallModel;
  /** Scores rows of features. */
  rowScorer: RankModel;
  /** Puts items forward, and ranks them. */
  feed: Feed;
  /** Ranks all users, under its rules about people. */
  audienceBuilder: LookalikeModel;
}

export interface Model extends Partial<Readonly<Capabilities>> {
  readonly evaluation: { learning?: LearningPoint[] };
  /** How it sees the graph, where it runs a network on one. */
  readonly data?: GraphDataset;
  saved(): Promise<SavedModel>;
  close(): Promise<void>;
}

export interface OpenVersion {
  name: string;
  version: number;
  task: string;
  model: Model;
  /** The arrays that were read from its files, for as long as the model has a use for them. */
  weights: WeakRef<ArrayBufferView>[];
}

const KINDS: Record<keyof Capabilities, string> = {
  nodeScorer: "lookalike or classify",
  pairScorer: "link",
  embedder: "lookalike, classify, link or recall",
  retriever: "recall",
  rowScorer: "rank",
  feed: "feed",
  audienceBuilder: "lookalike",
};

/** Refuses a version that cannot do what `caller` needs. */
export function capabilityOf<Name extends keyof Capabilities>(
  { name, task, model }: OpenVersion,
  capability: Name,
  caller: string,
): Capabilities[Name] {
  const found = (model as Partial<Capabilities>)[capability];
  if (found) return found;
  throw badInput(
    `${name} is a ${task} model, and ${caller} needs a ${KINDS[capability]} model.`,
    "Name another model, or use another call.",
  );
}
