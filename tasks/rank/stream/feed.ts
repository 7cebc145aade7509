/** Where a stream's samples come from. */

import type { Progress } from "../../../core/progress.js";
import type { TablePreview } from "../sample-table.js";
import type { Intake, Sample, SampleReader } from "./intake.js";
import type { Journal, Marks } from "./journal.js";
import type { Batch } from "./learner.js";

/** How many samples a job plans its features on. */
export const FIRST_SAMPLES = 5000;

export interface Step {
  /** There is none while the feed waits. */
  batch?: Batch;
  /** They hold once the batch has been learned from. */
  marks: Marks;
}

export interface Feed {
  /** Where its malformed samples go. */
  readonly deadLetters: string;
  /** A look at the first samples, if there are any. They are read again by `steps`. */
  preview(): Promise<TablePreview | undefined>;
  first(reader: SampleReader): Promise<Sample[]>;
  /** It ends when it has caught up, unless it follows. */
  steps(intake: Intake): AsyncGenerator<Step>;
  /** Hears that the marks so far are durable. */
  settle?(): Promise<void>;
  close(): Promise<void>;
}

/** What a feed needs of its run. */
export interface FeedContext {
  journal: Pick<Journal, "isShared" | "statistics" | "marks" | "claim">;
  follow: boolean;
  signal?: AbortSignal;
  progress: Progress;
}
