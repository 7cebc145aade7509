import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { writeSocialGraph } from "../../examples/social-graph.js";
import { cli, folder, largestGap, needs, readCsv } from "../fixtures.js";

// GRAPHKIN_TEST_GPU=real leaves the choice of a driver to the machine.
const SWIFTSHADER = "/usr/lib/chromium/vk_swiftshader_icd.json";
const isReal = process.env.GRAPHKIN_TEST_GPU === "real";
const driver = isReal ? {} : { VK_ICD_FILENAMES: SWIFTSHADER };
const needsGpu = (context) =>
  needs(context, isReal || existsSync(SWIFTSHADER), "the SwiftShader of Debian's chromium, or GRAPHKIN_TEST_GPU=real");

/** The lines that some code prints, in a process that has the GPU. */
function printed(code, env = {}) {
  const script = `
    import * as tf from "@tensorflow/tfjs-core";
    import { useDevice } from ${JSON.stringify(new URL("../../dist/tensor/device.js", import.meta.url).href)};
    ${code}
    process.exit();`;
  const { stdout, stderr } = spawnSync(process.execPath, ["--input-type=module", "-e", script], {
    encoding: "utf8",
    env: { ...process.env, ...driver, ...env },
  });
  return (stdout || stderr).trim().split("\n");
}

/** What a script of bench/gpu prints. */
function reportOf(name) {
  const script = fileURLToPath(new URL(`../../dist/bench/gpu/${name}.js`, import.meta.url));
  const { stdout, stderr } = spawnSync(process.execPath, [script], {
    encoding: "utf8",
    env: { ...process.env, ...driver },
  });
  expect(stdout, stderr).not.toBe("");
  return JSON.parse(stdout);
}

test("every operator, gradient and layer on the GPU equals the CPU's", (context) => {
  needsGpu(context);
  const { gaps, readsInSteps, bufferGrowth } = reportOf("check");
  expect(Object.keys(gaps).length).toBeGreaterThan(25);
  expect(Object.entries(gaps).filter(([, gap]) => !(gap !== null && gap < 1e-3))).toEqual([]);
  expect(readsInSteps).toBe(0);
  expect(bufferGrowth).toBeLessThan(1.5);
});

test("a step uploads each index once, runs forwards once and reuses bind groups, and a stale row uploads only itself", (context) => {
  needsGpu(context);
  const { indexUploads, gapToOneWorker, ...counts } = reportOf("traffic");
  expect(indexUploads).toBeGreaterThan(6);
  expect(gapToOneWorker).toBeLessThan(1e-5);
  expect(counts).toEqual({
    repeatedIndexUploads: 0,
    forwardPasses: 1,
    leaked: 0,
    laterGroups: 0,
    staleRow: { numbers: 2, rows: [6, 0, 7, 1, 8, 0] },
  });
});

test.for([
  [
    "a command that the device refuses",
    `backend.run({ key: "bad", code: "no such thing", inputs: {} }, [4])`,
    /The GPU failed/,
  ],
  ["a product of shapes that do not match", "tf.matMul(tf.ones([2, 3]), tf.ones([4, 2]))", /inner shapes/],
  [
    "a bias of the wrong width",
    `tf.engine().runKernel("GraphkinAffine", { x: tf.ones([2, 3]), weight: tf.ones([3, 4]), bias: tf.ones([1, 3]) })`,
    /could not be broadcast/,
  ],
  ["a lost device", "backend.device.destroy()", /The GPU (was lost|could not be read)/],
  [
    "an operation past the buffer limit that is not split",
    "tf.tile(tf.ones([2 ** 16, 1]), [1, 2 ** 15])",
    /8192 MB is over this GPU's limit/,
  ],
])("%s fails the work, and never gives an earlier result", ([, fault, message], context) => {
  needsGpu(context);
  const lines = printed(`
    await useDevice({ device: "gpu" });
    const backend = tf.backend();
    const square = (value) => tf.square(tf.tensor1d([value])).data().then(([result]) => result);
    console.log(await square(2));
    console.log(await (async () => { ${fault}; return square(3); })().catch((error) => error.message));`);
  expect(lines).toEqual(["4", expect.stringMatching(message)]);
});

test("the workers on a host take its cards in turn", (context) => {
  const LAVAPIPE = "/usr/share/vulkan/icd.d/lvp_icd.x86_64.json";
  needs(context, existsSync(SWIFTSHADER) && existsSync(LAVAPIPE), "Debian's chromium and mesa-vulkan-drivers");
  // Dawn refuses older releases of lavapipe, so its worker may have no GPU. Unless it is shown only that, it takes SwiftShader.
  const hasSwiftShader = ["0", "1", "2"].map((rank) => {
    const lines = printed(
      `console.log((await useDevice({ device: "gpu" })).description, await tf.square(3).array());`,
      {
        VK_ICD_FILENAMES: `${SWIFTSHADER}:${LAVAPIPE}`,
        OMPI_COMM_WORLD_LOCAL_RANK: rank,
        OMPI_COMM_WORLD_LOCAL_SIZE: "3",
      },
    );
    return /swiftshader.* 9$/.test(lines[0]);
  });
  const [first] = hasSwiftShader;
  expect(hasSwiftShader).toEqual([first, !first, first]);
});

test("a stream's network has the same gradients on the GPU", (context) => {
  needsGpu(context);
  const from = (path) => JSON.stringify(new URL(`../../dist/${path}.js`, import.meta.url).href);
  const [onCpu, onGpu] = printed(`
    const { KeyedNetwork } = await import(${from("ranking/keyed-network")});
    const { KeyedRowsBuilder } = await import(${from("features/keyed-rows")});
    const { emptyRows } = await import(${from("training/sparse/contract")});
    const builder = new KeyedRowsBuilder(new Int32Array(4));
    for (let row = 0; row < 5; row++, builder.endRow()) for (const field of [0, 1]) builder.add(row % 3, field, 1, field);
    const rows = builder.finish();
    const loss = { clicks: new Float32Array(5), gradients: (margins) => margins.map((margin, row) => margin - row) };
    for (const device of ["cpu", "gpu"]) {
      await useDevice({ device });
      const network = new KeyedNetwork({ model: "dnn", sparse: { width: 4 }, hidden: [4], fields: 2, start: 1, clickRate: 0.2, seed: 0 });
      const pulled = emptyRows(network.keysOf(rows), { width: 4, readsCounts: true });
      pulled.widths.fill(4);
      const { margins, gradients } = await network.differentiate(rows, pulled, loss);
      console.log(JSON.stringify([...margins, ...gradients.weights, ...gradients.vectors]));
    }`).map((line) => JSON.parse(line));
  expect(onCpu.filter(Boolean).length).toBeGreaterThan(30);
  expect(largestGap(onCpu, onGpu)).toBeLessThan(1e-5);
});

test("auto is the CPU, even where a GPU is on offer and in use", (context) => {
  needsGpu(context);
  const lines = printed(
    `for (const device of ["gpu", "auto"]) console.log((await useDevice({ device })).name, tf.getBackend());`,
  );
  expect(lines).toEqual(["gpu graphkin-gpu", expect.stringMatching(/^cpu (?!graphkin-gpu)/)]);
});

test("the GPU trains a model, and a model trained on one device scores the same on the other", async (context) => {
  needsGpu(context);
  // A software GPU is slow, so the graph is tiny, and there are too few seeds for folds.
  const directory = folder({ "few.csv": "id\nu0\nu12\nu24\nu36\n" });
  await writeSocialGraph(directory, 60);
  const run = (...args) => expect(cli(directory, args, driver)).toMatchObject({ status: 0 });
  const scores = (name, device) => {
    run("predict", name, "--input", "users.csv", "--out", "scored.csv", "--device", device);
    return readCsv(join(directory, "scored.csv")).map(({ score }) => Number(score));
  };
  run("load");
  const size = ["--model", "gat", "--hidden", "8", "--heads", "2", "--fanout", "4", "--batch", "24"];
  for (const device of ["cpu", "gpu"])
    run("lookalike", "--seeds", "few.csv", ...size, "--name", device, "--device", device);
  const [onCpu, onGpu] = [scores("cpu", "cpu"), scores("gpu", "gpu")];
  expect(largestGap(scores("cpu", "gpu"), onCpu)).toBeLessThan(1e-4);
  expect(largestGap(scores("gpu", "cpu"), onGpu)).toBeLessThan(1e-4);
  expect(Math.min(...[0, 12, 24, 36].map((seed) => onGpu[seed]))).toBeGreaterThan(onGpu.toSorted((a, b) => a - b)[45]);
});

test("a missing device is an error with a remedy", async () => {
  const directory = folder();
  await writeSocialGraph(directory, 200);
  cli(directory, ["load"]);
  const job = ["lookalike", "--seeds", "seeds.csv", "--model", "ppr"];
  expect(
    cli(directory, [...job, "--device", "gpu"], { VK_ICD_FILENAMES: "none.json", VK_DRIVER_FILES: "none.json" }),
  ).toMatchObject({ status: 1, stderr: expect.stringMatching(/There is no GPU.*--device to cpu/) });
  expect(cli(directory, [...job, "--device", "cuda"])).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/There is no CUDA device.*--device to gpu/),
  });
  expect(existsSync(join(directory, "audience.csv"))).toBe(false);
});
