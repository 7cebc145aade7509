import { Random } from "../../../core/random.js";
import { DAY } from "../../../core/time.js";
import { assign } from "../../../platform/experiments/assignment.js";
import { resultsOf } from "../../../platform/experiments/results.js";
import { fingerprintsOf } from "../../../platform/experiments/served-items.js";
import { addActivity, addShare, emptyRecord } from "../../../platform/experiments/user-record.js";

const ITEMS = Array.from({ length: 10 }, (_, at) => `r${at}`);
const [items, ...each] = [ITEMS, ...ITEMS.map((item) => [item])].map((some) => fingerprintsOf("", some));

/**
 * Synthetic users who differ a lot, in how often they come and in how much they click, and whose visits are spread over
 * the whole run. Each is hashed to a variant, and goes through the records and totals that a server keeps. Yields the
 * results at each look.
 */
export function* simulate({ seed, users, looks, weights = [1, 1], lifts = [], metrics = ["rate:click"] }) {
  const random = new Random("simulation", seed);
  const variants = weights.map((weight, at) => ({ name: `v${at}`, weight }));
  const experiment = { name: "test", scene: "home", salt: `salt ${seed}`, variants, metrics };
  const visits = Array.from({ length: looks }, () => []);
  for (let user = 0; user < users; user++) {
    const { variant } = assign(experiment, `u${user}`);
    const chance = Math.min(0.8, 0.06 * Math.exp(0.8 * random.normal() - 0.32)) * (1 + (lifts[variant] ?? 0));
    const own = { variant, chance, record: { ...emptyRecord(metrics), isReturning: user % 3 > 0 } };
    const first = random.below(looks);
    visits[first].push(own);
    for (let more = Math.floor(3 * Math.exp(random.normal())); more > 0; more--)
      visits[first + random.below(looks - first)].push(own);
  }
  const totals = new Map();
  let time = 0;
  for (const [look, visitors] of visits.entries()) {
    time = Math.max(time, Math.floor((look * DAY) / 5));
    for (const { variant, chance, record } of visitors) {
      addShare(totals, variant, record, -1);
      addActivity(record, { time: ++time, request: time, items, outcome: "answered" }, metrics);
      for (const [hash, item] of each.entries()) {
        if (random.uniform() < chance)
          addActivity(record, { time, request: time, item, event: "click", value: 1, hash }, metrics);
      }
      addShare(totals, variant, record, 1);
    }
    yield resultsOf(experiment, totals, time);
  }
}
