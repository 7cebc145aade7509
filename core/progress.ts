/** Where long jobs say what they are doing. The library is silent unless it is given one. */
export interface Progress {
  /** `done` of `total` units of `stage` are complete. */
  step(stage: string, done: number, total: number): void;
  /** Something that the user should know, and that does not stop the job. */
  notice(message: string): void;
}

export const silent: Progress = { step: () => {}, notice: () => {} };
