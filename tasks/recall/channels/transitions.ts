/** What came next for others, after the user's latest items. */
import { floats } from "../../../core/slabs.js";
import { walkedFrom } from "../counts/fresh-pairs.js";
import type { PairTable } from "../counts/pairs.js";
import { hitsOf, rowsOf, sumRows } from "./basket.js";
import { type Asked, type Channel, type ChannelScores, filled, rooted } from "./channel.js";

const BASKET = 12;
/** Each item counts for this much of the one after it. */
const RECENCY = 0.6;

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
      const rows = rowsOf(this.table, { slots: latest, weights }, "transitions", added);
      const near = sumRows(rows);
      const best = near.normalize();
      const signals = (slots: Int32Array): Float32Array[] => {
        const sums = [floats(slots.length), floats(slots.length), floats(slots.length), floats(slots.length)];
        const [both, later, last, even] = sums;
        const { ends, entries, places } = hitsOf(rows, slots);
        for (let at = 0, hit = 0; at < rows.length; at++) {
          const { table, weight, place: from } = rows[at];
          const { values, second = values } = table;
          for (const end = ends[at]; hit < end; hit++) {
            const place = places[hit];
            const value = values[entries[hit]];
            both[place] += weight * value;
            later[place] += weight * second[entries[hit]];
            if (from === 0) last[place] += weight * value;
            even[place] += value;
          }
        }
        return [...sums.map((values) => rooted(values, best)), filled(slots, Math.log(best + 1e-3))];
      };
      return { top: (count, among) => near.top(count, among), of: (slots) => near.of(slots), signals };
    };
  }
}
