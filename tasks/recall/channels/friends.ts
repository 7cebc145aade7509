import { keyOf } from "../../../core/random.js";
import type { Relation } from "../../../core/schema.js";
import { integers } from "../../../core/slabs.js";
import type { GraphDataset } from "../../../gnn/graph-dataset.js";
import { socialRelations } from "../../../gnn/towers/metapaths.js";
import { metapathHops, type Visibility } from "../../../sampling/sample-spec.js";
import type { Catalogue } from "../catalogue.js";
import { logged } from "../kernels.js";
import type { Channel } from "./channel.js";
import { numbered } from "./places.js";
import { SparseScores, SparseSum } from "./sparse-scores.js";

const FANOUT = [50, 60];
const NONE = new SparseScores(new Int32Array(0), new Float32Array(0));
const sum = new SparseSum();

/** For each user, the share of their friends who have each item, on the graph as it is. */
export async function friendsItems(
  { view, loader, seed }: GraphDataset,
  target: Relation,
  catalogue: Catalogue,
  users: Int32Array,
  visibility: Visibility,
): Promise<SparseScores[]> {
  const seeds = users.map((user) => Math.max(0, user));
  const walks = await Promise.all(
    socialRelations(view.relations, target).map((social) => {
      const hops = metapathHops({ steps: [social, target], fanout: FANOUT });
      return loader.sampleOne({ ...visibility, seeds, hops, randomSeed: keyOf(seed, "friends") });
    }),
  );
  const first = view.firstOf(target.to);
  // The sum is by the items' places in the batch, which lie closer together in memory than their slots do.
  const found = walks.map(({ hops }) => catalogue.slotsOf(hops[1].sources, first));
  const { slots, places } = walks.length === 1 ? { slots: found[0], places: [] } : numbered(found);
  // For each friend and each item, the last list that it was met in. Edges with times can repeat, and count once.
  const met = walks.map(({ hops }) => hops.map(({ sources }) => integers(sources.length)));
  let list = 0;
  return Array.from(users, (user, row) => {
    let friends = 0;
    for (let walk = 0; user >= 0 && walk < walks.length; walk++) {
      const [near, { offsets, indexes, relations }] = walks[walk].hops;
      const [friendsMet, itemsMet] = met[walk];
      const { weights } = relations[0];
      const theirs = places.at(walk);
      for (let edge = near.offsets[row]; edge < near.offsets[row + 1]; edge++) {
        const friend = near.indexes[edge];
        if (near.sources[friend] === user || friendsMet[friend] === row + 1) continue;
        friendsMet[friend] = row + 1;
        list++;
        let count = 0;
        for (let at = offsets[friend]; at < offsets[friend + 1]; at++) {
          const item = indexes[at];
          const isRepeat = itemsMet[item] === list;
          itemsMet[item] = list;
          if (isRepeat || weights?.[at] === 0) continue;
          sum.add(theirs ? theirs[item] : item, 1);
          count++;
        }
        if (count > 0) friends++;
      }
    }
    const shares = sum.take();
    for (let at = 0; at < shares.values.length; at++) {
      shares.slots[at] = slots[shares.slots[at]];
      // One friend's item is weaker evidence than an item that all ten friends have.
      shares.values[at] /= friends + 2;
    }
    return shares;
  });
}

export const friendsChannel: Channel = {
  signals: [{ name: "friends", prior: 0.2 }, { name: "friends.share" }],
  ask:
    async ({ askers }) =>
    (row) => {
      const { friends = NONE } = askers[row];
      return {
        top: (count, among) => friends.top(count, among),
        of: (slots) => friends.of(slots),
        signals: (slots) => () => {
          const shares = friends.of(slots);
          return [logged(shares, 0.03), shares];
        },
      };
    },
};
