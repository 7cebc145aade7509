/** One of many campaigns, as any thread runs it. */
import { type ErrorBody, GraphkinError, messageOf } from "../../../core/errors.js";
import type { Progress } from "../../../core/progress.js";
import { checkOutput } from "../../output.js";
import type { LookalikeResult } from "../audience/files.js";
import { type LookalikeJob, runCampaign } from "../job.js";
import type { LookalikeTrainer } from "../train.js";

export interface Campaign {
  name: string;
  job: LookalikeJob & { out: string };
}

/** With the chosen nodes. */
export type Finished = [LookalikeResult, Int32Array];

export type Failure = Pick<ErrorBody, "code" | "message">;

export const failureOf = (error: unknown, { surface }: Pick<Progress, "surface">): Failure => ({
  code: error instanceof GraphkinError ? error.code : "failed",
  message: messageOf(error, surface),
});

/** It names the campaign that `current` gives, if any, in all that it says. */
export function labelled(progress: Progress, current: () => string | undefined): Progress {
  const named = (text: string): string => (current() === undefined ? text : `${current()}: ${text}`);
  return {
    surface: progress.surface,
    learned: (curve, point) => progress.learned?.(named(curve), point),
    step: (stage, done, total) => progress.step(named(stage), done, total),
    notice: (message) => progress.notice(named(message)),
  };
}

/** `inputs` are the files of every campaign, which none may overwrite. */
export async function runOne(
  trainer: LookalikeTrainer,
  { name, job }: Campaign,
  inputs: readonly unknown[],
  models?: string,
): Promise<Finished> {
  if (trainer.runtime.run?.team.isLeader) await checkOutput(job.out, inputs);
  return runCampaign(trainer, job, models, `Lookalike audience: ${name}`);
}

/** Whether this thread is the first to ask for a campaign. `claims` is memory that the threads share. */
export const claim = (claims: Int32Array, at: number): boolean => Atomics.exchange(claims, at, 1) === 0;
