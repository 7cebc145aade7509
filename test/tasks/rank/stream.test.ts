import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import * as tf from "@tensorflow/tfjs-core";
import { describe, expect, test } from "vitest";
import { until } from "../../../bench/services/server.js";
import { mean } from "../../../core/arrays.js";
import { Random } from "../../../core/random.js";
import { KeyedRowsBuilder } from "../../../features/keyed-rows.js";
import { Registry } from "../../../index.js";
import { KeyedNetwork } from "../../../ranking/keyed-network.js";
import { KeyedStore } from "../../../ranking/keyed-store.js";
import { RankNetwork } from "../../../ranking/network.js";
import { evaluateGate, scoredOf } from "../../../tasks/rank/stream/gate.js";
import { streamLoss } from "../../../tasks/rank/stream/learner.js";
import { Csr } from "../../../tensor/csr.js";
import { useDevice } from "../../../tensor/device.js";
import { binaryLoss, pairwiseLoss, squaredLoss } from "../../../training/losses.js";
import { sigmoid } from "../../../training/metrics.js";
import { scoring } from "../../../training/pass.js";
import { emptyRows } from "../../../training/sparse/contract.js";
import { cli, failure, largestGap, readCsv, startCli } from "../../fixtures.js";
import { clicks, tableOf } from "./fixtures.js";
import { aucOf, log, streamSite } from "./stream-fixtures.js";

const FUTURE = log(2000, { seed: 99 });
const jsonLines = (rows) => rows.map((row) => JSON.stringify(row)).join("\n");

test.each(["lr", "fm", "dnn"])(
  "the gradients of %s match finite differences, and its margins those of its definition",
  async (model) => {
    await useDevice({});
    const [random, builder, width] = [
      new Random(model),
      new KeyedRowsBuilder(new Int32Array(6)),
      model === "lr" ? 0 : 4,
    ];
    for (let row = 0; row < 5; row++, builder.endRow())
      for (let field = 0; field < 3; field++) builder.add(random.below(3), field, 0.5 + random.uniform(), field);
    const rows = builder.finish();
    const network = new KeyedNetwork({
      model,
      sparse: { width },
      hidden: [4],
      fields: 3,
      start: 0.1,
      clickRate: 0.2,
      seed: 0,
    });
    const pulled = emptyRows(network.keysOf(rows), { width, readsCounts: true });
    pulled.widths.fill(width);
    for (const values of [pulled.weights, pulled.vectors]) values.set(values.map(() => 0.3 * random.normal()));
    pulled.shows.set(pulled.shows.map(() => random.below(9)));
    const factors = Float32Array.from({ length: 5 }, () => random.normal());
    const total = async () =>
      (await network.margins(rows, pulled)).reduce((sum, margin, at) => sum + margin * factors[at], 0);
    const { margins, gradients } = await network.differentiate(rows, pulled, {
      clicks: factors,
      gradients: () => factors,
    });
    expect(margins).toEqual(await network.margins(rows, pulled));
    if (model !== "dnn") {
      const weights = tf.tensor2d(pulled.weights, [pulled.weights.length, 1]);
      const bags = new Csr(rows.offsets, rows.places, pulled.weights.length);
      const embeddings = model === "fm" && network.embeddings(rows, pulled).tensor();
      const defined = new RankNetwork({ model, embedding: width, starts: [0.1] }, new KeyedStore(3), 0);
      expect(largestGap(margins, defined.apply({ rows, bags, weights, embeddings }, scoring).dataSync())).toBeLessThan(
        1e-6,
      );
    }
    for (const part of ["weights", "vectors"]) {
      for (const [at, value] of pulled[part].entries()) {
        const totalAt = (moved) => pulled[part].fill(moved, at, at + 1) && total();
        const [up, down] = [await totalAt(value + 1e-3), await totalAt(value - 1e-3)];
        pulled[part][at] = value;
        expect(Math.abs(gradients[part][at] - (up - down) / 2e-3)).toBeLessThan(5e-3);
      }
    }
    network.dispose();
  },
);

test.each([
  // Rows of other groups, or of equal labels, make no pair.
  ["pairwise", [-sigmoid(0.5), 0, sigmoid(0.5), 0]],
  ["binary", [sigmoid(0.5) - 1, sigmoid(5), sigmoid(1), 2 * sigmoid(-3)]],
  // An error counts up to four spreads.
  ["regression", [-0.5, 4, 1, -6]],
])("the %s loss of a stream has the gradients worked out by hand", async (objective, expected) => {
  await useDevice({});
  const batch = {
    rows: { keys: new Int32Array(2) },
    labels: Float32Array.of(1, 0, 0, 0),
    weights: Float32Array.of(1, 1, 1, 2),
    groups: Int32Array.of(7, 8, 7, 8),
  };
  const loss = streamLoss({ objective, centre: 0, spread: 1 }, batch);
  const margins = Float32Array.of(0.5, 5, 1, -3);
  const batchLoss = {
    pairwise: (x) => pairwiseLoss(x, { better: Int32Array.of(0), worse: Int32Array.of(2) }, Float32Array.of(1)),
    binary: (x) => binaryLoss(x, batch.labels, batch.weights),
    regression: (x) => squaredLoss(x, batch.labels, batch.weights),
  }[objective];
  const unclipped = objective === "regression" ? expected.with(1, 5) : expected;
  expect(
    largestGap(
      tf
        .grad(batchLoss)(tf.tensor2d(margins, [4, 1]))
        .dataSync(),
      unclipped,
    ),
  ).toBeLessThan(1e-6);
  expect(largestGap(loss.gradients(margins), expected)).toBeLessThan(1e-6);
});

test("the gate passes no run of noise, nor a good run that has just turned to noise, nor one far from calibrated", () => {
  const random = new Random("gate");
  const batches = (count, { signal = 1, shift = 0 } = {}) =>
    Array.from({ length: count }, () => {
      const truths = Float32Array.from({ length: 256 }, () => random.normal() - 1);
      const labels = truths.map((truth) => Number(random.uniform() < sigmoid(signal ? truth : -1)));
      return scoredOf(
        truths.map((truth) => truth + shift),
        { labels, weights: truths.map(() => 1), groups: new Int32Array(256) },
      );
    });
  const refusalOf = (scored, live = undefined) =>
    evaluateGate({ name: "label", objective: "binary" }, scored, {}, live).refusal;
  const good = batches(100);
  expect(refusalOf(good)).toBeUndefined();
  for (let run = 0; run < 100; run++) expect(refusalOf(batches(2, { signal: 0 }))).toMatch(/chance/);
  expect(refusalOf([...good, ...batches(4, { signal: 0 })])).toMatch(/collapsed/);
  expect(refusalOf(batches(100, { shift: 0.5 }))).toMatch(/predicts 1.[23]\d times/);
  expect([0, 3].map((falls) => refusalOf(good, { merit: 0.9, falls }))).toEqual([
    expect.stringMatching(/much worse/),
    undefined,
  ]);
});

describe("one pass over files", () => {
  test.each([
    ["lr", "ftrl"],
    ["lr", "adam"],
    ["fm", "adagrad"],
    ["dnn", "amsgrad"],
  ])("%s with %s learns numbers, categories and words, and is calibrated", async (model, optimizer) => {
    const site = streamSite({ model, optimizer, batch: 64 }, { "1.csv": tableOf(clicks(8000)) });
    await site.run();
    const rows = clicks(2000, 1);
    const scores = await site.scores(rows);
    expect(aucOf(scores, rows)).toBeGreaterThan(0.79);
    expect(mean(scores) / mean(rows.map(({ label }) => label))).toBeCloseTo(1, 0.5);
  });

  /** Users like the items of their own taste, which no weight of a user or an item alone can say. */
  function tastes(count, seed) {
    const random = new Random(seed, "tastes");
    return Array.from({ length: count }, () => {
      const [user, item] = [random.below(100), random.below(40)];
      return {
        user: `u${user}`,
        item: `i${item}`,
        label: Number(random.uniform() < (user % 4 === item % 4 ? 0.8 : 0.05)),
      };
    });
  }

  test("matrix factorisation learns tastes from positives alone, a network from labels, and a linear model cannot", async () => {
    const [rows, future] = [tastes(40_000, 0), tastes(2000, 1)];
    const positives = rows.filter(({ label }) => label).map(({ user, item }) => ({ user, item }));
    for (const [job, own] of [
      [{ model: "mf" }, positives],
      [{ model: "mf", objective: "pairwise" }, positives],
      [{ model: "dnn" }, rows],
    ]) {
      const site = streamSite(job, { "1.csv": tableOf(own) });
      await site.run();
      expect(await site.auc(future), JSON.stringify(job)).toBeGreaterThan(0.85);
    }
    expect((await failure(streamSite({}, { "1.csv": tableOf(rows) }).run())).message).toMatch(/no better than chance/);
  });

  test("pairwise ranking sees through a group's own level, and a regression gives values on its label's scale", async () => {
    const random = new Random("groups");
    const rows = Array.from({ length: 6000 }, (_, at) => {
      const [qid, kind] = [Math.floor(at / 6), random.below(5)];
      return { qid: `q${qid}`, kind: `k${kind}`, label: 1000 + 10 * kind + 30 * (qid % 3) + random.below(5) };
    });
    const kinds = [0, 1, 2, 3, 4].map((kind) => ({ kind: `k${kind}` }));
    const [ranking, regression] = ["pairwise", "regression"].map((objective) =>
      streamSite({ objective, features: ["kind"] }, { "1.csv": tableOf(rows) }),
    );
    await ranking.run();
    const order = await ranking.scores(kinds);
    expect(order).toEqual([...new Set(order)].sort((a, b) => a - b));
    expect((await regression.run()).metrics.heldBack.labels[0]).toMatchObject({
      mae: expect.any(Number),
      rmse: expect.any(Number),
    });
    for (const [kind, score] of (await regression.scores(kinds)).entries())
      expect(Math.abs(score - 1032 - 10 * kind)).toBeLessThan(8);
  });

  test("a file scores as a request does, however a value is spelled, and CSV, JSON Lines and an untidy file teach the same", async () => {
    const spelled = ["São Paulo", "a value that is longer than twelve bytes", "7", "x.y", "", "e\u0301"];
    const rows = log(3000).map((row, at) => ({ ...row, f0: spelled[row.label ? at % 4 : at % 6] }));
    const untidy =
      `Clicks of Monday\n\n${tableOf(rows.map((row) => ({ ...row, f0: row.f0 === "7" ? "7.0" : ` ${row.f0}` })))}`
        .replaceAll(",", ";")
        .replace("label", "LABEL");
    const sites = [{ "1.csv": tableOf(rows) }, { "1.csv": untidy }, { "1.jsonl": jsonLines(rows) }].map((files) =>
      streamSite(
        { samples: Object.keys(files)[0], features: { f0: "key", f1: "key", both: { type: "key", of: ["f0", "f1"] } } },
        files,
      ),
    );
    const all = [];
    for (const site of sites) all.push(await site.run().then(() => site.scores(rows.slice(0, 50))));
    expect(all).toEqual([all[0], all[0], all[0]]);
    expect(cli(sites[0].directory, ["predict", "ctr", "--input", "1.csv", "--out", "out.csv"]).stderr).toBe("");
    expect(
      readCsv(join(sites[0].directory, "out.csv"))
        .slice(0, 50)
        .map(({ score }) => Number(score)),
    ).toEqual(all[0]);
  });

  test("a large log of ids and numbers teaches the same when it is plain, quoted, odd halfway, and never plain", async () => {
    const priced = (rows) =>
      rows.map((row, at) => ({
        ...row,
        price: at % 9 ? (at % 977) / 8 + row.label : "",
        visits: at % 7 ? (at * 31) % 1500 : "",
      }));
    const text = tableOf(priced(log(22_000))).trimEnd();
    // A space that does not break is trimmed too, and only the parser takes it.
    const odd = (from) => text.slice(0, from) + text.slice(from).replace(/,(v\w+)/, ",$1\u00a0");
    const quoted = text.replace(/,(v\w+)/g, ',"$1"');
    const sites = [text, quoted, odd(800_000), odd(0), text.replaceAll("\n", "\r")].map((own) =>
      streamSite({}, { "1.csv": own }),
    );
    expect(text.length).toBeGreaterThan(2 ** 20);
    const all = [];
    for (const site of sites) all.push([(await site.run()).metrics.rows, await site.scores(priced(FUTURE))]);
    expect(all).toEqual(sites.map(() => [22_000, all[3][1]]));
  });

  test("a large log whose last row alone shows its decimal mark teaches what one with points does", async () => {
    const logOf = (mark) => {
      const rows = log(11_000).map((row, at) => ({ ...row, price: `"${1 + row.label + (at % 3)}${mark}125"` }));
      rows.at(-1).price = `"2${mark}5"`;
      return tableOf(rows.map((row) => ({ ...row, note: "x".repeat(400) })));
    };
    const sites = [".", ","].map((mark) => streamSite({ ignore: ["note"] }, { "1.csv": logOf(mark) }));
    expect(logOf(".").length).toBeGreaterThan(4 << 20);
    const asked = FUTURE.map((row, at) => ({ ...row, price: 1.125 + (at % 4) }));
    const all = [];
    for (const site of sites) all.push([(await site.run()).metrics.rows, await site.scores(asked)]);
    expect(all[0]).toEqual([11_000, all[1][1]]);
  });

  test("a later run reads only the new partitions, exports only the keys that changed, and ends where one run would", async () => {
    const [first, second] = [log(6000, { largest: 5000 }), log(512, { largest: 5000, seed: 1 })].map(tableOf);
    const [site, whole] = [
      streamSite({}, { "day-9.csv": first }),
      streamSite({}, { "day-9.csv": first, "day-10.csv": second }),
    ];
    await site.run();
    expect(await site.run()).toMatchObject({ version: 1, verdict: "0 new samples are too few to judge by." });
    site.add("day-10.csv", second);
    site.add("day-11.csv", tableOf(log(2000, { largest: 20, seed: 2 })));
    whole.add("day-11.csv", tableOf(log(2000, { largest: 20, seed: 2 })));
    await Promise.all([site.run(), whole.run()]);
    const [delta, all] = [await site.manifest(), await whole.manifest()];
    expect([delta.version, delta.base, delta.metrics.rows]).toEqual([2, 1, 8512]);
    expect(delta.metrics.stream.exportedKeys).toBeLessThan(0.7 * all.metrics.stream.exportedKeys);
    expect(await site.scores(FUTURE)).toEqual(await whole.scores(FUTURE));
    expect((await failure(Registry.use(site.models, (registry) => registry.remove("ctr@1")))).message).toMatch(
      /only the changes since/,
    );
    site.write({ model: "fm" });
    expect((await failure(site.run())).message).toMatch(/differs in its settings.*remove that file/);
    expect((await site.run({ orRestart: true })).metrics).toMatchObject({ model: "fm", rows: 8512 });
  });

  test("of a file that grows, the new rows are read; of one that is replaced, all; of one that is copied, none", async () => {
    const [site, rows] = [streamSite(), log(6000)];
    const totals = [];
    for (const own of [rows.slice(0, 3000), rows, rows, rows.toReversed()]) {
      site.add("1.csv", tableOf(own));
      totals.push((await site.run()).metrics.rows);
    }
    expect(totals).toEqual([3000, 6000, 6000, 12_000]);
  });

  test("the live model follows a drift, and scrambled labels are never promoted", async () => {
    const site = streamSite({}, { "1.csv": tableOf(log(8000)) });
    await site.run();
    const changed = log(2000, { world: 1, seed: 99 });
    expect(await site.auc(changed)).toBeLessThan(0.62);
    site.add("2.csv", tableOf(log(30_000, { world: 1, seed: 1 })));
    await site.run();
    expect(await site.auc(changed)).toBeGreaterThan(0.69);
    const [{ live }, random, rounds] = [await site.summary(), new Random("scramble"), []];
    site.add(
      "3.csv",
      tableOf(log(30_000, { seed: 2 }).map((row) => ({ ...row, label: Number(random.uniform() < 0.2) }))),
    );
    site.write({ batch: 1024 });
    const error = await failure(site.run({ interval: 0, onRound: ({ outcome }) => rounds.push(outcome) }));
    expect(error.message).toMatch(/^Refused.*Version 2 stays live/s);
    expect([rounds.length > 25, rounds.includes("promoted"), (await site.summary()).live]).toEqual([true, false, live]);
    const refused = live + rounds.filter((outcome) => outcome === "rejected").length + 1;
    expect([(await site.summary()).versions, error.message]).toEqual([
      [1, 2, refused],
      expect.stringContaining(`promote ctr@${refused}`),
    ]);
    expect(await site.auc(changed)).toBeGreaterThan(0.69);
  });

  test("a job's own limits gate it too, and old chains of versions are removed whole", async () => {
    const site = streamSite({ gate: { auc: 0.99 }, batch: 512 }, { "1.csv": tableOf(log(3000)) });
    expect((await failure(site.run())).message).toMatch(/AUC is below 0.99.*No version is live/s);
    await Registry.use(site.models, async (registry) => {
      expect((await registry.reviews.of("ctr"))[1]).toEqual({
        isRefused: true,
        text: expect.stringMatching(/AUC is below/),
      });
      await registry.promote("ctr@1");
    });
    expect(await site.auc(FUTURE)).toBeGreaterThan(0.55);
    site.write({ gate: {} });
    site.add("2.csv", tableOf(log(16_000, { seed: 1 })));
    await site.run({ interval: 0, keep: 2 }).catch(() => {});
    const { versions } = await site.summary();
    expect(versions[0]).toBeGreaterThan(20);
    expect(versions.length).toBeLessThanOrEqual(22);
    expect((await site.manifest(`ctr@${versions[0]}`)).base).toBeUndefined();
    expect(await site.auc(FUTURE)).toBeGreaterThan(0.7);
  });

  test.each(["csv", "untidy csv", "jsonl"])(
    "malformed samples of %s are counted and dead-lettered, and the rest is learned",
    async (kind) => {
      const rows = clicks(3000).map((row, at) => ({
        ...row,
        ...(at === 10 && { label: "maybe" }),
        ...(at === 2500 && { age: "4x" }),
      }));
      const lines = (kind === "jsonl" ? jsonLines(rows) : tableOf(rows)).split("\n");
      lines.splice(100, 0, "half a ro");
      const name = `1.${kind.split(" ").at(-1)}`;
      const site = streamSite(
        { samples: name },
        { [name]: `${kind === "untidy csv" ? "Title\n" : ""}${lines.join("\n")}` },
      );
      const { verdict, metrics } = await site.run();
      expect([metrics.rows, metrics.stream.malformed]).toEqual([2998, 3]);
      expect(verdict).toMatch(/3 malformed samples .*\/ctr.dead-letter.jsonl/);
      const letters = site.letters();
      expect(letters.map(({ reason }) => reason).join()).toMatch(/"maybe".*"4x"/);
      expect(letters.find(({ sample }) => sample === "half a ro").row).toBe(kind === "untidy csv" ? 102 : 101);
    },
  );

  test("a batch whose gradient overflows is not learned from", async () => {
    const rows = log(4000).map((row, at) => ({ ...row, w: at === 300 ? 1e30 : 1 }));
    const site = streamSite({ weight: "w", batch: 256 }, { "1.csv": tableOf(rows) });
    expect((await site.run()).metrics.stream.unsound).toBe(256);
    expect(await site.auc(FUTURE)).toBeGreaterThan(0.65);
  });

  test("SIGKILL and a resume give the weights of an unbroken run", async () => {
    const files = {
      "1.csv": tableOf(log(9000, { largest: 1e5 })),
      "2.csv": tableOf(log(9000, { largest: 1e5, seed: 1 })),
    };
    const [broken, unbroken] = [0, 1].map(() => streamSite({ model: "dnn", hidden: [8], memory: "1MB" }, files));
    const script = `const { openAnyGraph, runJob } = await import(${JSON.stringify(new URL("../../../dist/index.js", import.meta.url))});
      let rounds = 0;
      await runJob(await openAnyGraph(), "job.yaml", { checkpointInterval: 0, interval: 0, onRound: () => ++rounds === 50 && process.kill(process.pid, "SIGKILL") });`;
    const { signal } = spawnSync(process.execPath, ["--input-type=module", "-e", script], { cwd: broken.directory });
    expect(signal).toBe("SIGKILL");
    await Promise.all([broken.run({ resume: true }), unbroken.run()]);
    const [resumed, wanted] = [await broken.scores(FUTURE), await unbroken.scores(FUTURE)];
    expect(Math.max(...resumed.map((score, at) => Math.abs(score - wanted[at])))).toBeLessThan(1e-6);
    expect((await broken.manifest()).metrics.rows).toBe(18_000);
  });

  test("a run that starts again has the memory that its job now gives", async () => {
    const site = streamSite({}, { "1.csv": tableOf(log(2000)) });
    await site.run();
    site.add("2.csv", tableOf(log(2000, { seed: 1 })));
    site.write({ memory: "1KB" });
    expect((await failure(site.run())).message).toMatch(/cannot hold/);
  });

  test("with --follow it waits for partitions, a second process is refused, and SIGTERM leaves a checkpoint", async () => {
    const site = streamSite();
    const { child, ended } = startCli(site.directory, ["train", "job.yaml", "--follow", "--interval", "1s"]);
    site.add("1.csv", tableOf(log(4000)));
    await until("a version", async () => (await site.summary()).live);
    expect((await failure(site.run())).message).toMatch(/Another process is training ctr/);
    child.kill("SIGTERM");
    expect([await ended, existsSync(join(site.directory, ".graphkin/checkpoints/ctr.stream.checkpoint"))]).toEqual([
      0,
      true,
    ]);
  });

  test.each([
    [{ model: "gbdt" }, /cannot learn from a stream/],
    [{ rounds: 3 }, /`rounds` has no effect on a stream/],
    [{ stream: undefined, admit: 3 }, /`admit` has no effect/],
    [{ label: "clicked" }, /no column "clicked"/],
    [{ label: "f5" }, /Most of the first samples.*binary label/],
    [{ memory: "1KB" }, /cannot hold/],
  ])("%j is refused with its cause", async (job, message) => {
    expect((await failure(streamSite(job, { "1.csv": tableOf(log(500)) }).run())).message).toMatch(message);
  });
});
