/** What a job that succeeded leaves in its record. None of it is a path or an address. */

import type { Counts } from "../../graph-store/tables.js";
import type { Evaluation, Validation } from "../../tasks/lookalike/format.js";

export interface Loaded extends Counts {
  kind: "load";
  before?: Counts;
}

interface Judged {
  verdict: string;
  /** The numbers of its evaluation, by which runs are compared. */
  figures: Record<string, number>;
}

export interface TrainedModel extends Judged {
  kind: "train";
  model: { name: string; version: number };
}

export interface RankedAudience extends Judged, Pick<Evaluation, "signal" | "candidates"> {
  kind: "audience";
  seeds: { given: number; matched: number };
  node: string;
  /** The size of the largest audience that can be downloaded. */
  rows: number;
  reach?: Validation["reach"];
  model?: TrainedModel["model"];
}

export type JobResult = Loaded | TrainedModel | RankedAudience;

const NOT_FIGURES = [
  "importance",
  "tried",
  "trainedUpTo",
  "learnedFrom",
  "judgedFrom",
  "lossWeights",
  "shares",
  "lead",
];

/** The numbers within an evaluation, by their paths. An entry of a list counts only if it has a name. */
export function figuresOf(evaluation: object): Record<string, number> {
  const within = (value: unknown, path: string[]): [string, number][] => {
    if (typeof value === "number") return Number.isFinite(value) ? [[path.join("."), value]] : [];
    if (Array.isArray(value)) return value.flatMap((each) => (each?.name ? within(each, [...path, each.name]) : []));
    if (typeof value !== "object" || value === null) return [];
    return Object.entries(value).flatMap(([key, each]) =>
      NOT_FIGURES.includes(key) ? [] : within(each, [...path, key]),
    );
  };
  return Object.fromEntries(within(evaluation, []));
}
