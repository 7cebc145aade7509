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

/** Runs rounds, each of which returns its held-back score, until they stop improving. Returns the best round. */
export async function stopEarly(
  { minRounds, maxRounds, patience }: Schedule,
  round: (number: number) => Promise<number> | number,
): Promise<number> {
  const scores: number[] = [];
  do scores.push(await round(scores.length + 1));
  while (scores.length < Math.min(maxRounds, Math.max(minRounds, bestRound(scores, minRounds)) + patience));
  return bestRound(scores, minRounds);
}
