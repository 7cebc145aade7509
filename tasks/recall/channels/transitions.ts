/** What came next for others, after the user's latest items. */

import { walkedFrom } from "../counts/fresh-pairs.js";
import type { PairTable } from "../counts/pairs.js";
import { rooted } from "../kernels.js";
import { rowsOf } from "./basket.js";
import { type Asked, type Channel, type ChannelScores, filled } from "./channel.js";
import { sumPairs, sumPairTerms, type Terms } from "./pair-sums.js";

const BASKET = 12;
/** Each item counts for this much of the one after it. */
const RECENCY = 0.6;

const factorsOf = (place: number, weight: number): Terms<number> => [
  weight,
  place === 0 ? weight : 0,
  1,
  0,
  0,
  weight,
  0,
];

export class TransitionsChannel implements Channel {
  readonly signals = [
    { name: "transitions", prior: 1.5 },
    { name: "transitions.later", prior: 0.5 },
    { name: "transitions.last" },
    { name: "transitions.even" },
    { name: "transitions.best", isFree: true },
  ];

  constructor(private readonly table: PairTable) {}

  async ask(asked: Asked): Promise<(row: number) => ChannelScores> {
    return (row) => {
      const { askers, fresh } = asked;
      const { history, slots: all } = askers[row];
      const latest = all.subarray(0, BASKET);
      const weights = Float32Array.from(latest, (_, at) => RECENCY ** at * Math.sqrt(history.levels[at]));
      const added = fresh && { rows: fresh, slots: walkedFrom(history, all), stride: () => 1 };
      const rows = rowsOf(this.table, { slots: latest, weights }, "transitions", factorsOf, added);
      const near = sumPairs(rows);
      const best = near.normalize();
      const signals: ChannelScores["signals"] = (slots, tape) => {
        const [both, last, even, , , later] = sumPairTerms(rows, slots, tape);
        return () => [
          ...[both, later, last, even].map((values) => rooted(values, best)),
          filled(slots, Math.log(best + 1e-3)),
        ];
      };
      return { top: (count, among) => near.top(count, among), of: (slots) => near.of(slots), signals };
    };
  }
}
