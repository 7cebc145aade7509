import { z } from "zod";
import type { Surface } from "./controls.js";
import { hasCode, messageOf } from "./errors.js";
import { figureShape } from "./shapes.js";

const pointShape = z.object({
  round: z.number(),
  /** On the training examples. */
  loss: figureShape,
  /** The task's own measure, on held-back examples. */
  heldBack: figureShape.optional(),
});
export type LearningPoint = z.output<typeof pointShape>;
export const learningShape = z.array(pointShape);

/** Where long jobs say what they are doing. The library is silent unless it is given one. */
export interface Progress {
  /** Whose words a notice should use for a setting. The default is the library's. */
  readonly surface?: Surface;
  /** A point of the learning curve named `curve`, as soon as it is known. */
  learned?(curve: string, point: LearningPoint): void;
  /** `done` of `total` units of `stage` are complete. */
  step(stage: string, done: number, total: number): void;
  /** Something that the user should know, and that does not stop the job. */
  notice(message: string): void;
}

export const silent: Progress = { step: () => {}, notice: () => {} };

/** For a job within a job: its stages get a note, and it has no notices or curves of its own. */
export const asideOf = (progress: Progress, note: string): Progress => ({
  ...silent,
  step: (stage, done, total) => progress.step(`${stage}, ${note}`, done, total),
});

/** For a job that outlasts an outage of what it uses. Any other error is thrown. */
export function noticeOutage(error: unknown, progress = silent): undefined {
  if (!hasCode(error, "unavailable")) throw error;
  progress.notice(messageOf(error, progress.surface));
}
