/** What a streaming job keeps from one process to the next: its plan, its parameters and its journal. */
import type { StreamPlan } from "../../../ranking/keyed-network.js";
import type { SparsePlan, SparseStore } from "../../../training/sparse/contract.js";
import type { InputsState } from "../format.js";
import type { Label } from "../options.js";
import type { Journal } from "./journal.js";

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

export interface Run {
  readonly journal: Journal;
  /** That of an earlier process, or of another worker. */
  planned(): Promise<RunPlan | undefined>;
  /** Returns the plan that holds, which is another worker's if that came first. It takes this process's `limits`. */
  begin(plan: RunPlan, limits: Partial<SparsePlan>): Promise<{ plan: RunPlan; store: SparseStore }>;
  /** Makes the parameters and the journal durable. */
  checkpoint(): Promise<void>;
  close(): Promise<void>;
}
