export interface Schedule {
  /** Rounds before this one are never chosen: a model can rank a few examples well by luck before it has learned. */
  minRounds: number;
  maxRounds: number;
  /** Training stops after this many rounds without a gain. */
  patience: number;
}

/** The round, from 1, with the best score. Of equals, the earliest. */
export function bestRound(scores: readonly number[], minRounds: number): number {
  let best = Math.min(minRounds, scores.length) - 1;
  for (let at = best + 1; at < scores.length; at++) if (scores[at] > scores[best]) best = at;
  return best + 1;
}

/** Whether another round is due, after rounds with these held-back scores. */
export function goesOn({ minRounds, maxRounds, patience }: Schedule, scores: readonly number[]): boolean {
  return scores.length < Math.min(maxRounds, Math.max(minRounds, bestRound(scores, minRounds)) + patience);
}
