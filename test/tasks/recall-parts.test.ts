import * as tf from "@tensorflow/tfjs-core";
import fc from "fast-check";
import { Matrix as Dense, SingularValueDecomposition } from "ml-matrix";
import { describe, expect, test } from "vitest";
import { largest, range } from "../../core/arrays.js";
import { silent } from "../../core/progress.js";
import { Random } from "../../core/random.js";
import { relation } from "../../core/schema.js";
import { Tape } from "../../core/tape.js";
import { HistoryAttention, historyBlocks } from "../../gnn/layers/history-attention.js";
import { MetapathAttention, pathBlocks } from "../../gnn/layers/metapath-attention.js";
import { VectorIndex } from "../../gnn/towers/vector-index.js";
import { GraphView } from "../../sampling/graph-view.js";
import { metapathHops } from "../../sampling/sample-spec.js";
import { sampleHops } from "../../sampling/sampler.js";
import { behaviorsOf } from "../../tasks/recall/behaviors.js";
import { blendScores } from "../../tasks/recall/blend/blend.js";
import { fitBlend } from "../../tasks/recall/blend/fit.js";
import { pickByQuotas } from "../../tasks/recall/blend/picks.js";
import { CooccurrenceChannel } from "../../tasks/recall/channels/cooccurrence.js";
import { FilterChannel } from "../../tasks/recall/channels/filter.js";
import { fitBasis } from "../../tasks/recall/counts/basis.js";
import { ItemCounter } from "../../tasks/recall/counts/item-counts.js";
import { countPairs } from "../../tasks/recall/counts/pair-counting.js";
import { countRowsPortably } from "../../tasks/recall/counts/pair-rows.js";
import { readSample } from "../../tasks/recall/event-log.js";
import { Arrivals, eventsOf, firstEvents } from "../../tasks/recall/events.js";
import { Scorecard } from "../../tasks/recall/scorecard.js";
import { Splitter } from "../../tasks/recall/split.js";
import { RecallBatches } from "../../tasks/recall/towers/batches.js";
import { budgetOf } from "../../tasks/recall/towers/budget.js";
import { sentencesOf } from "../../tasks/recall/verdict.js";
import { Csr } from "../../tensor/csr.js";
import { useDevice } from "../../tensor/device.js";
import { Matrix } from "../../tensor/matrix.js";
import { digest } from "../../training/checkpoint.js";
import { retrievalLoss } from "../../training/losses.js";
import { ndcg } from "../../training/metrics.js";
import { Parameters } from "../../training/parameters.js";
import { csv, folder, graphOf, largestGap } from "../fixtures.js";

test("the largest values are those that a stable sort puts first", () => {
  fc.assert(
    fc.property(
      fc.array(fc.integer({ min: -5, max: 30 }), { maxLength: 300, size: "max" }),
      fc.nat(40),
      (values, count) => {
        expect([...largest(values, count)]).toEqual(
          [...values.keys()].sort((a, b) => values[b] - values[a]).slice(0, count),
        );
      },
    ),
  );
});

test("NDCG is the discounted gain over the best possible", () => {
  expect(ndcg([5, 1, 7, 2], [1, 2, 9], 3)).toBeCloseTo(0.6309298 / 2.1309298, 6);
});

test("attention along a path follows its formula, and skips a neighbour who leads nowhere", async () => {
  await useDevice();
  const hop = (offsets, indexes, count, weights) => ({
    offsets: Int32Array.from(offsets),
    indexes: Int32Array.from(indexes),
    sources: new Int32Array(count),
    weights,
    isByTime: false,
  });
  // Root 0 has two friends: one with items 0 and 1, and one with none. Root 1 has no friend.
  const blocks = pathBlocks(
    [hop([0, 2, 2], [0, 1], 2), hop([0, 2, 2], [0, 1], 2, Float64Array.of(0.999, 2.999))],
    Int32Array.of(2, 0),
    3,
  );
  const saved = {};
  for (const at of [0, 1]) {
    saved[`p.${at}.query`] = new Matrix(1, 2, Float32Array.of(0.5, 0));
    saved[`p.${at}.focus`] = new Matrix(1, 2, Float32Array.of(0, 1));
    saved[`p.${at}.facts`] = new Matrix(2, 1, Float32Array.of(1, 0));
  }
  const layer = new MetapathAttention(new Parameters(0, saved), "p", 2, 2);
  const { values } = await Matrix.of(() =>
    layer.apply(
      blocks,
      tf.tensor2d([
        [0, 1],
        [9, 9],
        [2, 0],
      ]),
    ),
  );
  // The items are (2, 0) and (0, 1), so the query is (0.5, 0.5), and the logits are 1 + log 1 and 0.5 + log 3.
  const first = Math.E / (Math.E + 3 * Math.exp(0.5));
  expect(largestGap(values, [2 * first, 1 - first, 0, 0])).toBeLessThan(1e-5);
  expect([...blocks.counts]).toEqual([1, 0]);
});

test("attention over a history follows its formula", async () => {
  await useDevice();
  const random = new Random("history");
  const matrix = (rows, columns) =>
    new Matrix(
      rows,
      columns,
      Float32Array.from({ length: rows * columns }, () => random.normal()),
    );
  const saved = {
    "h.facts": matrix(5, 3),
    "h.query.weight": matrix(4, 4),
    "h.query.bias": matrix(1, 4),
    "h.output.weight": matrix(8, 4),
  };
  const table = matrix(3, 4);
  const events = {
    weights: Float32Array.of(2, 1, 0.5),
    levels: Float32Array.of(1, 0.1, 1),
    times: Float64Array.of(6e5, 4.8e5, 0),
  };
  const hop = {
    offsets: Int32Array.of(0, 0, 3),
    indexes: range(0, 3),
    sources: range(0, 3),
    isByTime: true,
    ...events,
  };
  const layer = new HistoryAttention(new Parameters(0, saved), "h", 4, true);
  const { values } = await Matrix.of(() => layer.apply(historyBlocks(hop, range(0, 3), 3), table.tensor()));

  const dense = ({ rows, columns, values: all }) => Dense.from1DArray(rows, columns, all);
  const facts = [0, 2, 10].map((minutes, at) => [
    Math.log(events.weights[at]),
    Math.log(events.levels[at]),
    -Math.log1p(at),
    Number(at === 0),
    -Math.log1p(minutes) / 5,
  ]);
  const start = [
    [0.1, 0.1, 0.1],
    [0.5, 0.5, 0.5],
    [0.5, 1, 1.5],
    [0, 0, 0],
    [0, 0, 0],
  ];
  const priors = new Dense(facts).mmul(dense(saved["h.facts"]).add(new Dense(start)));
  const items = dense(table);
  const query = items.getRowVector(0).mmul(dense(saved["h.query.weight"])).add(dense(saved["h.query.bias"]));
  const pool = (logits, of) => Dense.exp(logits).div(Dense.exp(logits).sum()).transpose().mmul(of).to1DArray();
  const attended = [0, 1].flatMap((head) => {
    const part = items.subMatrix(0, 2, 2 * head, 2 * head + 1);
    return pool(
      part.mmul(query.subMatrix(0, 0, 2 * head, 2 * head + 1).transpose()).add(priors.getColumnVector(1 + head)),
      part,
    );
  });
  const mixed = Dense.rowVector([...items.getRow(0), ...attended])
    .mmul(dense(saved["h.output.weight"]))
    .to1DArray();
  const expected = pool(priors.getColumnVector(0), items).map((pooled, at) => pooled + attended[at] + 0.3 * mixed[at]);
  expect(largestGap(values, [0, 0, 0, 0, ...expected])).toBeLessThan(1e-4);
});

test("the retrieval loss and its gradients are those of a plain softmax, for any shape and mask", async () => {
  await useDevice();
  const check = (rows, columns, seed) => {
    const random = new Random(seed);
    const tensor = (count) =>
      tf.tensor2d(
        Float32Array.from({ length: 3 * count }, () => 2 * random.normal()),
        [count, 3],
      );
    const drawn = Array.from(range(0, rows), () => random.choose(range(0, columns), 1 + random.below(4)));
    const targets = Csr.ofLists(
      drawn.map((each) => each.subarray(0, 2)),
      columns,
    );
    const masked = Csr.ofLists(
      drawn.map((each) => each.subarray(2)),
      columns,
    );
    const weights = Float32Array.from(targets.indexes, () => random.uniform());
    const spread = (csr, valueAt) => {
      const all = new Matrix(rows, columns);
      for (const [at, column] of csr.indexes.entries()) all.row(csr.entryRows[at])[column] = valueAt(at);
      return all.tensor();
    };
    const plain = (a, b) => {
      const logits = tf.add(
        tf.matMul(a, b, false, true),
        spread(masked, () => -1e4),
      );
      return tf.neg(
        tf.sum(
          tf.mul(
            tf.logSoftmax(logits),
            spread(targets, (at) => weights[at]),
          ),
        ),
      );
    };
    const inputs = [tensor(rows), tensor(columns)];
    const [found, expected] = [(a, b) => retrievalLoss(a, b, targets, weights, masked), plain].map((loss) => {
      const { grads } = tf.valueAndGrads(loss)(inputs);
      return grads.flatMap((each) => [...each.dataSync()]);
    });
    expect(largestGap(found, expected)).toBeLessThan(1e-3);
  };
  const shapes = [fc.integer({ min: 1, max: 5 }), fc.integer({ min: 1, max: 40 }), fc.nat()];
  fc.assert(
    fc.property(...shapes, (...shape) => tf.tidy(() => check(...shape))),
    { seed: 1, numRuns: 40 },
  );
});

function countItems(events, itemCount) {
  const counter = new ItemCounter(events, itemCount);
  counter.add(events);
  return counter.finish([], 0);
}

const pairsOf = async (events, degrees, kind, count) => (await countPairs([events], degrees, [kind], { count }))[0];

describe("counts over 12 items", () => {
  const random = new Random("pairs");
  // Each is a user's, the latest first.
  const lists = Array.from({ length: 40 }, () => [...random.choose(range(0, 12), random.below(11))]);
  const { offsets, indexes: items } = Csr.ofLists(lists, 12);
  const ones = new Float32Array(items.length).fill(1);
  const events = { offsets, items, weights: ones, levels: ones };
  const counts = countItems(events, 12);
  const users = (item) => lists.filter((list) => list.includes(item));
  const matches = (table, formula) => {
    for (let item = 0; item < 12; item++) {
      const found = new Float32Array(12);
      for (let at = table.offsets[item]; at < table.offsets[item + 1]; at++) found[table.rows[at]] = table.values[at];
      const both = (other) => users(item).filter((list) => other !== item && list.includes(other));
      expect(
        largestGap(
          found,
          [...found.keys()].map((other) => formula(item, other, both(other))),
        ),
      ).toBeLessThan(1e-5);
    }
  };

  test("co-occurrence equals its formula, counted plainly", async () => {
    matches(
      await pairsOf(events, counts.degrees, "cooccurrence"),
      (item, other, shared) =>
        shared.reduce((total, { length }) => total + length ** -0.5, 0) /
        Math.sqrt((users(item).length + 2) * (users(other).length + 2)),
    );
  });

  test("transitions equal their formula, counted plainly", async () => {
    const weightOf = (steps) => (Math.abs(steps) > 8 ? 0 : steps > 0 ? 1 / steps : 0.5 / -steps);
    matches(
      await pairsOf(events, counts.degrees, "transitions"),
      (item, other, shared) =>
        shared.reduce((total, list) => total + weightOf(list.indexOf(item) - list.indexOf(other)), 0) /
        ((users(item).length + 1) ** 0.5 * (users(other).length + 1) ** 0.25),
    );
  });

  test("the graph filter equals GF-CF's formula, with an exact SVD", async () => {
    await useDevice();
    const degrees = [...counts.degrees];
    const normal = new Dense(
      lists.map((list) => degrees.map((degree, item) => (list.includes(item) ? (list.length * degree) ** -0.5 : 0))),
    );
    const exact = new SingularValueDecomposition(normal).rightSingularVectors.subMatrix(0, 11, 0, 1);
    let basis;
    for (let round = 0; round < 60; round++) basis = await fitBasis(events, 12, 0, { start: basis });
    const channel = new FilterChannel(
      basis,
      counts,
      new CooccurrenceChannel(await pairsOf(events, counts.degrees, "cooccurrence"), counts),
    );
    const user = lists.findIndex(({ length }) => length === 3);
    const history = eventsOf(events, user);
    const scores = (await channel.ask({ askers: [{ history, slots: history.items }] }))(0);
    const others = range(0, 12).filter((item) => !lists[user].includes(item));
    const linear = normal.transpose().mmul(normal);
    const smooth = exact.mmul(exact.transpose());
    const pair = (from, to) =>
      linear.get(from, to) * Math.sqrt((degrees[from] * degrees[to]) / ((degrees[from] + 2) * (degrees[to] + 2))) +
      0.3 * smooth.get(from, to) * Math.sqrt(degrees[to] / degrees[from]);
    const expected = Array.from(others, (to) => lists[user].reduce((total, from) => total + pair(from, to), 0));
    expect(largestGap(scores.of(others), expected)).toBeLessThan(2e-3);
  });

  test("the filter's second hop is the square of the co-occurrence matrix, and it offers its whole pool", async () => {
    await useDevice();
    const table = await pairsOf(events, counts.degrees, "cooccurrence");
    const near = Dense.zeros(12, 12);
    for (let item = 0; item < 12; item++)
      for (let at = table.offsets[item]; at < table.offsets[item + 1]; at++)
        near.set(item, table.rows[at], table.values[at]);
    const channel = new FilterChannel(await fitBasis(events, 12, 0), counts, new CooccurrenceChannel(table, counts));
    const history = eventsOf(
      events,
      lists.findIndex(({ length }) => length === 3),
    );
    const scores = (await channel.ask({ askers: [{ history, slots: history.items }] }))(0);
    const tape = new Tape();
    const columnsOf = scores.signals(range(0, 12), tape);
    tape.run();
    const columns = columnsOf();
    const squareOf = (signal) => columns[channel.signals.findIndex(({ name }) => name === signal)].map((x) => x * x);
    const first = Dense.rowVector(Array.from(range(0, 12), (item) => Number(history.items.includes(item)))).mmul(near);
    first.div(first.sum());
    expect(largestGap(squareOf("filter.second"), first.mmul(near).to1DArray())).toBeLessThan(1e-5);
    expect(largestGap(squareOf("filter.relays"), first.mmul(Dense.sign(near)).to1DArray())).toBeLessThan(1e-5);
    const screen = { depthFor: (count) => count, allowed: async (slots) => slots.filter((slot) => slot !== 5) };
    expect([...(await scores.candidates(2, screen))]).toEqual([...scores.top(12)].filter((slot) => slot !== 5));
  });
});

test("the second hop reads the 64 nearest items of a row, and no part of the next row", () => {
  const table = {
    offsets: Int32Array.of(0, 100, 102, 104),
    rows: Int32Array.of(...range(0, 100), 63, 64, 65, 66),
    values: new Float32Array(104).fill(0.5),
  };
  const tape = new Tape();
  const relays = { slots: Int32Array.of(0, 1), weights: Float32Array.of(3, 1) };
  const [nearness, share] = new CooccurrenceChannel(table, {}).meansOf(relays, range(62, 66), tape);
  tape.run();
  expect([...share]).toEqual([0.75, 1, 0.25, 0]);
  expect([...nearness]).toEqual([0.375, 0.5, 0.125, 0]);
});

test("however long the log, the towers take at most 12,000 steps before validation", () => {
  for (const isOrdered of [false, true]) {
    const budgets = [1e3, 1e5, 1e6, 1e7, 1e10].map((events) =>
      budgetOf({ stepsPerEpoch: Math.ceil(events / 512), isOrdered }),
    );
    const steps = budgets.map((budget) => budget.steps);
    expect(steps).toEqual(steps.toSorted((a, b) => a - b));
    expect(steps.at(-1) * budgets.at(-1).schedule.maxEpochs).toBe(12_000);
    expect(budgets.map(({ memorizes }) => memorizes)).toEqual([false, isOrdered, false, false, false]);
  }
});

test("the native pair tables have the bits of the portable ones, with best sellers, heavy users and several behaviours", async () => {
  const check = async (seed, itemCount, hasLevels) => {
    const random = new Random(seed);
    const listOf = (user) => {
      const length = user % 300 === 0 ? 450 : random.below(9);
      return [...new Set(Array.from(range(0, length), () => Math.floor(itemCount * random.uniform() ** 4)))];
    };
    const parts = [900, 0, 2500].map((users) => {
      const { offsets, indexes: items } = Csr.ofLists(Array.from(range(0, users), listOf), itemCount);
      return {
        offsets,
        items,
        levels: hasLevels ? Float32Array.from(items, () => 1 / (1 + random.below(3))) : undefined,
      };
    });
    const degrees = new Float32Array(itemCount).map(() => random.below(50));
    const tablesBy = (count) => countPairs(parts, degrees, ["cooccurrence", "transitions"], { count });
    expect(digest(await tablesBy())).toBe(digest(await tablesBy(countRowsPortably)));
  };
  await fc.assert(fc.asyncProperty(fc.nat(), fc.constantFrom(1, 30, 2000), fc.boolean(), check), {
    seed: 3,
    numRuns: 8,
  });
});

test("a best seller's pairs are counted from a bounded sample of its events, which stands for them all", async () => {
  const users = 50_000;
  // Everyone has item 0, and one other: item 1 for a seventh of them.
  const items = range(0, 2 * users).map((at) => (at % 2 === 0 ? 0 : (at >> 1) % 7 === 0 ? 1 : 2));
  const offsets = range(0, users + 1).map((user) => 2 * user);
  const ones = new Float32Array(items.length).fill(1);
  const { degrees } = countItems({ offsets, items, weights: ones, levels: ones }, 3);
  let reads = 0;
  const watched = new Proxy(ones, { get: (all, key) => ++reads && all[key] });
  const { rows, values } = await pairsOf(
    { offsets, items, levels: watched },
    degrees,
    "transitions",
    countRowsPortably,
  );
  expect(reads).toBeLessThan(3 * 1000 * 4);
  const exact = (0.5 * degrees[1]) / ((users + 1) ** 0.5 * (degrees[1] + 1) ** 0.25);
  expect(values[rows.indexOf(1)] / exact).toBeCloseTo(1, 1);
});

test("the blend learns which channel to trust for whom, is monotone in each, and skips one that adds nothing", async () => {
  await useDevice();
  const random = new Random("choices");
  const normals = () => Float32Array.from({ length: 10 }, () => random.normal());
  const channels = ["gnn", "cooccurrence", "friends"];
  const slateOf = (side, gnn = normals(), cooccurrence = normals(), friends = normals()) => ({
    slots: range(0, 10),
    lists: new Map(channels.map((name) => [name, range(0, 10)])),
    signals: new Map(Object.entries({ gnn, cooccurrence, friends, "user.length": new Float32Array(10).fill(side) })),
  });
  // Half of the users follow one channel, and half another. The third channel misleads.
  const examples = Array.from({ length: 3000 }, (_, user) => {
    const slate = slateOf(user % 2);
    const [followed, misleading] = [channels[user % 2], "friends"].map((name) => slate.signals.get(name));
    const noisy = followed.map((score, at) => 3 * score - misleading[at] - Math.log(-Math.log(random.uniform())));
    return { ...slate, user, hits: largest(noisy, 1), gains: Float32Array.of(1), weight: 1 };
  });
  const signals = [...channels.map((name) => ({ name, prior: 0.3 })), { name: "user.length", isFree: true }];
  const { blend, picks } = await fitBlend(channels, signals, examples, { seed: 0, count: 1 });
  const accuracy = (pickOf) =>
    examples.filter((each, at) => pickOf(each, at) === each.hits[0]).length / examples.length;
  const oracle = accuracy(({ signals: all, user }) => largest(all.get(channels[user % 2]), 1)[0]);
  expect(accuracy((_, at) => picks[at][0].place)).toBeGreaterThan(oracle - 0.04);
  expect(blend.channels).toEqual(["gnn", "cooccurrence"]);
  for (let trial = 0; trial < 60; trial++) {
    const columns = [normals(), normals(), normals()].map((values) => values.map((value) => 4 * value));
    const raised = columns.with(
      trial % 3,
      columns[trial % 3].map((value) => value + random.uniform()),
    );
    const [before, after] = [columns, raised].map((each) => blendScores(blend, slateOf(trial % 2, ...each)));
    expect(Math.min(...after.map((score, at) => score - before[at]))).toBeGreaterThan(-1e-4);
  }
});

test.each([
  [200, [0.3, 0.1], "beats popularity"],
  [200, [0.1, 0.3], "is worse than popularity"],
  [20, [0.3, 0.2], "cannot be told apart from popularity"],
])("with %i users and hit rates of %j, the verdict is that the blend %s", (users, rates, words) => {
  const scorecard = new Scorecard(1, 2, ["blend", "popularity"], "popularity");
  for (let user = 0; user < users; user++) {
    const entry = scorecard.ask(user, "warm", Int32Array.of(1), () => false);
    scorecard.answer(entry, "blend", [Number(user < rates[0] * users)]);
    scorecard.answer(entry, "popularity", [Number(users - user <= rates[1] * users)]);
  }
  const results = scorecard.results();
  const lead = rates[0] - rates[1];
  const error = Math.sqrt((rates[0] + rates[1] - lead ** 2) / (users - 1));
  expect(results.warm.measures.popularity.lead).toEqual({
    mean: expect.closeTo(lead, 9),
    error: expect.closeTo(error, 9),
  });
  expect(sentencesOf(results, 1)[0]).toContain(words);
});

test("quotas share a list, and the last channel fills what the others cannot", () => {
  const lists = new Map(
    [
      [0, 1, 2, 3, 4, 5],
      [0, 6],
      [7, 8, 9],
    ].map((list, channel) => [channel, Int32Array.from(list)]),
  );
  const picked = (count) =>
    pickByQuotas(lists, [3, 1, 0], count)
      .map(({ place, channel }) => `${place}:${channel}`)
      .join(" ");
  expect(picked(4)).toBe("0:0 6:1 1:0 2:0");
  expect(picked(99)).toBe("0:0 6:1 1:0 2:0 3:0 4:0 5:0 7:2 8:2 9:2");
});

test("the index finds nearly what exact search does, and the same after it is saved", () => {
  const random = new Random("vectors");
  const vectors = new Matrix(
    3000,
    9,
    Float32Array.from({ length: 27_000 }, () => random.normal()),
  );
  const query = vectors.row(5).slice();
  const products = Array.from({ length: 3000 }, (_, row) =>
    vectors.row(row).reduce((total, value, at) => total + value * query[at], 0),
  );
  const exact = largest(products, 50);
  const [index, path] = [VectorIndex.build(vectors, silent), `${folder()}/index`];
  index.save(path);
  expect(index.search(query, 50).filter((row) => exact.includes(row)).length).toBeGreaterThan(47);
  expect(VectorIndex.load(path, vectors).search(query, 50)).toEqual(index.search(query, 50));
});

describe.each([false, true])("with times: %s", (timed) => {
  test("neither a batch's targets nor anything held back can be sampled, in either direction, cached or not", async () => {
    const random = new Random("events");
    const rows = Array.from({ length: 6000 }, (_, at) => [random.below(400), random.below(150), 1.7e9 + at]);
    const graph = await graphOf(
      {
        nodes: { user: {}, item: {} },
        edges: { saw: { from: "user", to: "item", file: "saw.csv", ...(timed && { time: "at" }) } },
      },
      { "saw.csv": csv("src,dst,at", ...rows) },
    );
    const [saw, back] = ["saw", "^saw"].map((name) => relation(graph.schema, name));
    const viewOf = (bytes) => new GraphView(graph, { node: "user", edges: ["saw"], strategy: "uniform" }, bytes);
    const behaviors = behaviorsOf(graph.schema, { target: "saw" });
    const all = await readSample(viewOf(0), behaviors, 0);
    const folds = [...new Splitter(all, { behaviors, repeat: false, isDescribed: true, seed: 1 }).folds()];
    expect(folds.map(({ cut }) => cut.before !== undefined)).toEqual(timed ? [true, true, true] : [false]);
    const [{ train, cut, queries }] = folds;
    const options = { behaviors, repeat: false, coldShare: 0.2 };
    const events = { sample: firstEvents(train, 150), arrivals: new Arrivals(150).add(train).finish() };
    const { roots, targets } = new RecallBatches(events, cut, options).next(random);
    const [users, items] = roots;
    const first = viewOf(0).firstOf("item");
    /** For each root, the pairs that it can see. */
    const seen = async (bytes, step, { nodes, visibility }) => {
      const seeds = nodes.map((node) => node + (step === saw ? 0 : first));
      const spec = { ...visibility, seeds, hops: metapathHops({ steps: [step], fanout: [1000] }), randomSeed: 0 };
      const [{ offsets, indexes, sources }] = await sampleHops(viewOf(bytes), spec);
      return [...nodes].map((root, row) =>
        [...indexes.subarray(offsets[row], offsets[row + 1])].map((at) =>
          step === saw ? `${root} ${sources[at] - first}` : `${sources[at]} ${root}`,
        ),
      );
    };
    const visible = async (bytes) => [await seen(bytes, saw, users), (await seen(bytes, back, items)).flat()];
    const [byUser, byItem] = await visible(0);
    for (const bytes of [30_000, 1e7]) expect(await visible(bytes)).toEqual([byUser, byItem]);
    const pairsOf = (user, some) => Array.from(some, (item) => `${user} ${item}`);
    const held = new Set(queries.flatMap(({ user, wanted }) => pairsOf(user, wanted)));
    expect(Math.min(byUser.flat().length, byItem.length, targets.entries, held.size)).toBeGreaterThan(300);
    expect(byItem.filter((pair) => held.has(pair))).toEqual([]);
    for (const [row, user] of users.nodes.entries()) {
      const wanted = pairsOf(
        user,
        targets.row(row).map((column) => items.nodes[column]),
      );
      const own = [...byUser[row], ...pairsOf(user, users.histories[row].items)];
      expect([...own, ...byItem].filter((pair) => wanted.includes(pair))).toEqual([]);
      expect([...own, ...wanted].filter((pair) => held.has(pair))).toEqual([]);
    }
    expect(byUser.filter(({ length }) => length === 0).length).toBeGreaterThan(0.1 * byUser.length);
  });
});

test("an index reaches every one of its first items, however its threads are scheduled", () => {
  const draws = new Random("reach");
  const vectors = new Matrix(
    120,
    17,
    Float32Array.from({ length: 120 * 17 }, () => draws.uniform() - 0.5),
  );
  const reached = Array.from(
    { length: 300 },
    () => VectorIndex.build(vectors, silent).search(vectors.row(0), 120).length,
  );
  expect(new Set(reached)).toEqual(new Set([120]));
});
