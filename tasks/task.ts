import type { z } from "zod";
import type { Schema } from "../core/schema.js";
import type { RuntimeOptions } from "../gnn/graph-dataset.js";
import type { Graph } from "../graph-store/graph.js";
import type { Comparison } from "../training/registry/comparison.js";
import type { Manifest, Revisable } from "../training/registry/registry.js";
import type { Contents, Loaded, SavedFormat } from "../training/registry/saved-format.js";
import type { StateEraser } from "./graph-erasure.js";
import type { Model } from "./model.js";

export interface JobOptions extends RuntimeOptions {
  /** The registry's directory. */
  models?: string;
  /** The address of a parameter store, for models that learn from a stream. */
  params?: string;
}

/** What came of training on from a live model. There is no model where too little is new. */
export interface Continuation<Trained extends Model> {
  model?: Trained;
  /** The gate's evidence, from the events that judged it. By default, the task's `compare` gives it. */
  comparisons?: Comparison[];
  verdict: string;
}

/** The version that a new one would replace. */
export interface LiveVersion<Trained extends Model> {
  /** Loads it for `work`, which also gets the time at which it was saved. There are no comparisons if it does not fit. */
  compareOn(graph: Graph, work: (live: Trained, created: number) => Promise<Comparison[]>): Promise<Comparison[]>;
}

/** Something that a user trains. The registry, `train`, `predict` and the server know it only through this. */
export interface Task<Trained extends Model = Model, Saved extends Contents = Contents> {
  /** Its keys in job.yaml. */
  settings: z.ZodRawShape;
  /** The shapes of what its models save. */
  format: SavedFormat<Saved>;
  /** Whether it can do without a graph. */
  standsAlone?: boolean;
  /** Whether workers score each batch of nodes together, rather than take turns at whole rows. */
  scoresTogether?: boolean;
  fit(graph: Graph, settings: object, options: RuntimeOptions, models?: string, name?: string): Promise<Trained>;
  load(graph: Graph, saved: Loaded<Saved>, options: JobOptions): Promise<Trained>;
  /**
   * One round of `train --follow`: it learns from what the graph has gained since `live` was trained. `passedOver` are the
   * metrics of the newest version, if that was refused or rolled back, so that the same work is not done again.
   */
  continueTraining?(
    live: Trained,
    options: RuntimeOptions,
    passedOver?: Saved["metrics"],
  ): Promise<Continuation<Trained>>;
  /**
   * The gate's evidence: the model beside its trivial baseline, and beside the live version on held-out rows that are newer
   * than that version's. It is judged as it was before any final refit. If it is clearly worse in any, it does not go live.
   */
  compare?(model: Trained, live: LiveVersion<Trained>): Promise<Comparison[]>;
  /** The parts of a graph with this schema that a version reads, so that a reload keeps them. See graph-reads.ts. */
  reads?(saved: Saved, schema: Schema): string[];
  /** How good it is, in a sentence. */
  verdict(model: Pick<Trained, "evaluation">): string;
  /** A page of HTML. */
  report(model: Trained, title: string): Promise<string> | string;
  /** Takes erased people out of a saved state, in place. Returns the writers of any files that must be made again. */
  erase(eraser: StateEraser, state: Saved["state"], files: Manifest["files"]): Promise<Revisable["writers"]>;
}
