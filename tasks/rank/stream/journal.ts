/** What a streaming job keeps from one batch to the next, and from one process to the next. */
import type { LearningPoint } from "../../../core/progress.js";
import type { StreamPlan } from "../../../ranking/keyed-network.js";
import type { Comparison } from "../../../training/registry/comparison.js";
import type { SparseStore } from "../../../training/sparse/contract.js";
import type { InputsState } from "../format.js";
import type { Label } from "../options.js";
import type { FeedContext, Marks } from "./feed.js";
import type { Scored } from "./gate.js";
import type { StreamStatistics } from "./statistics.js";

/** It is fixed by the first samples. */
export interface RunPlan {
  /** As a server reads rows. */
  inputs: InputsState;
  /** Columns of the graph that the samples carry as they were served, so that training need not look them up. */
  logged: string[];
  label: Label;
  /** For implicit feedback, the feature whose values are drawn as negatives. */
  drawn?: number;
  stream: StreamPlan;
}

export interface Exports {
  /** The version that has every change up to the last `takeChanges`. */
  base?: { version: number; created: string };
  /** The versions that this run has made and kept. Each list starts with a whole one. */
  chains: number[][];
  /** The version of the last round, if that was refused. */
  refused?: number;
  merit?: number;
  /** The version of another job that it was last found clearly worse than, and on how many samples. */
  lost?: { version: number; rows: number; comparisons: Comparison[] };
  falls: number;
  /** When it was last judged, in milliseconds since 1970. */
  judged: number;
  learning: LearningPoint[];
}

export const newExports = (): Exports => ({ chains: [], falls: 0, judged: Date.now(), learning: [] });

export interface ExportLock {
  exports: Exports;
  /** How many have been learned from, by all workers. */
  samples: number;
  /** The latest batches since the last promotion. */
  scored: Scored[];
  /** Keeps `exports` as it is now, and forgets the first `dropped` of `scored`. */
  save(dropped: number): Promise<void>;
}

export interface Journal extends Readonly<FeedContext["journal"]> {
  readonly statistics: StreamStatistics;
  /** That of an earlier process, or of another worker. */
  planned(): Promise<RunPlan | undefined>;
  /** Returns the plan that holds, which is another worker's if that came first. */
  begin(plan: RunPlan): Promise<{ plan: RunPlan; store: SparseStore }>;
  record(marks: Marks, scored?: Scored): Promise<void>;
  /** Runs `work` while no other worker does. */
  withExportLock<T>(work: (lock: ExportLock) => Promise<T>): Promise<T>;
  /** Makes what has been recorded durable. */
  checkpoint(): Promise<void>;
  close(): Promise<void>;
}

const ARRAYS = { $float32: Float32Array, $int32: Int32Array };

/** A plan as JSON. Some features' states are typed arrays, which JSON would turn into objects. */
export const planText = (plan: RunPlan): string =>
  JSON.stringify(plan, (_, value) => {
    const tag = Object.entries(ARRAYS).find(([, kind]) => value instanceof kind)?.[0];
    return tag ? { [tag]: Array.from(value) } : value;
  });

export const parsePlan = (text: string): RunPlan =>
  JSON.parse(text, (_, value) => {
    const found = Object.entries(ARRAYS).find(([tag]) => Array.isArray(value?.[tag]));
    return found ? new found[1](value[found[0]]) : value;
  });
