import { rooted } from "../kernels.js";
import type { Asked, Channel, ChannelScores } from "./channel.js";
import { SparseSum } from "./sparse-scores.js";

const MAX_EVENTS = 1000;
const sum = new SparseSum();

/** The user's own items, where they may come back: those that were only viewed, say, or any with `repeat`. */
export const historyChannel: Channel = {
  signals: [{ name: "history", prior: 2 }, { name: "history.often", prior: 0.5 }, { name: "history.level" }],
  async ask({ askers }: Asked): Promise<(row: number) => ChannelScores> {
    return (row) => {
      const { history, slots } = askers[row];
      const [latest, often, heavy] = [
        (at: number) => Math.sqrt(history.levels[at]) / (history.times ? 1 + at / 4 : 1),
        () => 1,
        (at: number) => history.levels[at],
      ].map((amount) => {
        for (let at = 0; at < Math.min(slots.length, MAX_EVENTS); at++) sum.add(slots[at], amount(at));
        return sum.take();
      });
      return {
        top: (count, among) => latest.top(count, among),
        of: (wanted) => latest.of(wanted),
        signals: (wanted) => () => [latest, often, heavy].map((each) => rooted(each.of(wanted), 1)),
      };
    };
  },
};
