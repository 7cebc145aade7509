import { keyOf, uniformAt } from "../../../core/random.js";
import { Csr } from "../../../tensor/csr.js";
import { Matrix } from "../../../tensor/matrix.js";
import { type Fill, topSingularVectors } from "../../../tensor/subspace.js";
import { SOLO, type Team } from "../../../training/distributed/team.js";
import { degreeOf, type Interactions, keepEvents } from "../events.js";

/** A basis of nearly full rank would give back the user's own items, and nothing else. */
const RANK = { most: 256, least: 2, share: 1 / 8, numbers: 64_000_000 };
/** It is fitted on a sample of the users where their rows would have more numbers than this. */
const USER_NUMBERS = 400_000 * RANK.most;
/** A larger rank is a multiple of this, so that it can be read in equal bands. */
export const PARTS = 16;
const ROUNDS = { first: 4, later: 1 };

/**
 * [items, rank]: the top right singular vectors of Dᵤ^-½ X Dᵢ^-½, which are the low frequencies of the user–item graph.
 * `start` is that of nearly the same events. `events` are distinct.
 */
export async function fitBasis(
  events: Interactions,
  itemCount: number,
  seed: number,
  { start, team = SOLO }: { start?: Matrix; team?: Team } = {},
): Promise<Matrix> {
  const active = events.offsets.filter((_, user) => degreeOf(events, user) > 0).length;
  const share = USER_NUMBERS / Math.min(RANK.most, RANK.numbers / itemCount) / active;
  const key = keyOf(seed, "basis");
  const { offsets, items, levels } = share < 1 ? keepEvents(events, (user) => uniformAt(key, user) < share) : events;
  const csr = new Csr(
    offsets.filter((offset, user) => user === 0 || offset > offsets[user - 1]),
    items,
    itemCount,
  );
  const degrees = new Float32Array(itemCount);
  for (let at = 0; at < items.length; at++) degrees[items[at]] += levels[at];
  const weights = new Matrix(items.length, 1);
  for (let user = 0; user < csr.rows; user++) {
    const degree = levels.subarray(csr.offsets[user], csr.offsets[user + 1]).reduce((a, b) => a + b);
    for (let at = csr.offsets[user]; at < csr.offsets[user + 1]; at++)
      weights.values[at] = Math.sqrt(levels[at] / (degree * degrees[items[at]]));
  }
  const smaller = Math.min(csr.rows, degrees.filter((degree) => degree > 0).length);
  const wanted = Math.max(RANK.least, Math.floor(Math.min(RANK.most, RANK.share * smaller, RANK.numbers / itemCount)));
  const rank = wanted < PARTS ? wanted : wanted - (wanted % PARTS);
  const rounds = start ? ROUNDS.later : ROUNDS.first;
  const fill: Fill = (panels, write) => team.fill("the panels of the basis", panels, write);
  return topSingularVectors(csr, weights, { count: start?.columns ?? rank, rounds, seed, start, fill });
}
