import { join } from "node:path";
import * as tf from "@tensorflow/tfjs-core";
import { beforeAll, expect, test } from "vitest";
import { range } from "../../core/arrays.js";
import { Random } from "../../core/random.js";
import { GraphDataset } from "../../gnn/graph-dataset.js";
import { Network, PLAIN_PLAN } from "../../gnn/network.js";
import { NetworkLearner } from "../../gnn/network-learner.js";
import { NetworkScorer } from "../../gnn/network-scorer.js";
import { TrainingDataset } from "../../gnn/training-dataset.js";
import { openLiveGraph } from "../../graph-store/graph.js";
import { binaryLoss } from "../../training/losses.js";
import { auc } from "../../training/metrics.js";
import { csv, folder, graphOf, largestGap } from "../fixtures.js";

// Every user has one edge, to a random item. Each of a user's four labels shows in one thing about that edge, and nowhere else.
const USERS = 200;
const SIGNALS = ["relation", "weight", "time", "attribute"];
const random = new Random("relational");
const labels = SIGNALS.map(() => Float32Array.from({ length: USERS }, () => random.below(2)));
const store = join(folder(), "store");
let graph;

beforeAll(async () => {
  const files = { bought: [], returned: [] };
  for (const user of range(0, USERS)) {
    const [relation, weight, time, attribute] = labels.map((each) => each[user]);
    files[relation ? "bought" : "returned"].push([
      String(user).padStart(3, "0"),
      random.below(3),
      1 + 3 * weight + random.below(3),
      Date.UTC(2024, time, 1 + random.below(28)),
      attribute ? "web" : "shop",
    ]);
  }
  const edge = (file) => ({ from: "user", to: "item", file, weight: "w", time: "t", features: { via: "category" } });
  graph = await graphOf(
    { nodes: { user: {}, item: {} }, edges: { bought: edge("b.csv"), returned: edge("r.csv") } },
    { "b.csv": csv("src,dst,w,t,via", ...files.bought), "r.csv": csv("src,dst,w,t,via", ...files.returned) },
    store,
  );
});

test.for(["rgcn", "hgt"])(
  "%s learns from an edge's relation, weight, time and attribute, and scores alike on every path",
  async (model) => {
    const data = await TrainingDataset.fit(graph, {}, "attributes");
    const network = new Network({ ...PLAIN_PLAN, model, fanout: [3, 3], hidden: 16 }, data.networkShape(4), 0);
    const runner = new NetworkLearner(data, network, { learningRate: 0.02, weightDecay: 0, stream: "" });
    const targets = range(0, USERS / 2);
    const wanted = Float32Array.from(range(0, 4 * targets.length), (at) => labels[at % 4][at >> 2]);
    const weights = wanted.map(() => 1 / wanted.length);
    const loss = (logits) => binaryLoss(tf.reshape(logits, [-1, 1]), wanted, weights);
    await runner.train(new Array(40).fill({ targets, loss }));

    const all = await runner.scoreAll();
    for (const [column, signal] of SIGNALS.entries()) {
      const unseen = (label) =>
        all.column(column).filter((_, user) => user >= USERS / 2 && labels[column][user] === label);
      expect(auc(unseen(1), unseen(0)), signal).toBeGreaterThan(0.95);
    }

    // So many are scored a layer at a time, from samples that a learner keeps until it is asked for other nodes.
    const many = range(0, 10 * USERS).map((at) => at % USERS);
    for (const nodes of [many, many, many.toReversed()])
      expect(largestGap((await runner.score(nodes)).values, all.pickRows(nodes).values)).toBeLessThan(1e-4);

    const live = await openLiveGraph(store);
    const served = await GraphDataset.restore(live, await data.state(), {});
    const scorer = new NetworkScorer(served, network);
    const some = Int32Array.of(150, 3);
    const expected = all.pickRows(some).values;
    expect(largestGap((await scorer.scoreAll()).values, all.values)).toBeLessThan(1e-4);
    expect(largestGap((await scorer.score(some)).values, expected)).toBeLessThan(1e-4);
    const asTheyAre = await scorer.scoreAs(some, await served.rows.read(some), await served.inputs.bags(some));
    expect(largestGap(asTheyAre.values, expected)).toBeLessThan(1e-4);
    await Promise.all([served.close(), data.close()]);
    await live.close();
  },
);
