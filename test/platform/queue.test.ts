import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { openConsoleData } from "../../platform/queue/console-data.js";
import { adoptOldData } from "../../platform/queue/format-1.js";
import { JobQueue } from "../../platform/queue/queue.js";
import { TASK_FORMS } from "../../platform/queue/task-fields.js";
import { addLearned, addLine, emptyTrace, TRACE_LIMITS } from "../../platform/queue/trace.js";
import { inYaml } from "../../tasks/job-file.js";
import { taskNamed, taskNames } from "../../tasks/tasks.js";
import { failure, folder } from "../fixtures.js";

const DAY = 86_400_000;
const add = (uploads, name, text = "id\n1\n") => uploads.add(name, [Buffer.from(text)], async () => undefined);

async function queueIn(directory, limits = {}, uploadLimits = undefined) {
  const site = { store: join(directory, "store"), data: join(directory, "data") };
  const data = await openConsoleData(site, uploadLimits);
  const queue = new JobQueue({ ...data, resultBytes: 10 }, site, { waiting: 9, records: 9, days: 30, ...limits });
  const submit = (upload) => queue.submit({ kind: "load", nodes: { user: { upload } }, edges: {} });
  return { data, queue, submit, uploads: data.uploads };
}

/** The names of the tables that lie anywhere in a directory. */
const tablesIn = (directory) =>
  readdirSync(directory, { recursive: true }).flatMap((path) => (path.endsWith(".csv") ? basename(path) : []));

test("every task that runs no code of the user's has a form, whose fields are among its settings", () => {
  expect(TASK_FORMS.map(({ task }) => task)).toEqual(taskNames().filter((task) => task !== "custom"));
  for (const { task, fields } of TASK_FORMS)
    expect(Object.keys(inYaml(taskNamed(task).settings))).toEqual(expect.arrayContaining(fields.map(({ key }) => key)));
});

test("the rank form offers no model that needs a stream", () => {
  const { choices } = TASK_FORMS.find(({ task }) => task === "rank").fields.find(({ key }) => key === "model");
  expect([choices.includes("fm"), choices.includes("mf")]).toEqual([true, false]);
});

test("whatever its name, an upload lies in its own directory", async () => {
  const data = folder();
  const { uploads } = await queueIn(data);
  const names = fc.array(fc.constantFrom("..", ".", "/", "\\", "*", "é", "a", "'", " "), {
    minLength: 1,
    maxLength: 6,
  });
  await fc.assert(
    fc.asyncProperty(names, async (parts) => {
      const { id, name } = await add(uploads, parts.join(""));
      await uploads.use([id], async ([file]) => {
        const directory = dirname(file.path);
        expect(dirname(directory)).toBe(join(data, "store/_console/tables"));
        expect(file).toEqual({ name, path: join(directory, readdirSync(directory)[0]) });
      });
      await uploads.remove(id);
    }),
    { seed: 1, numRuns: 25, examples: [[[".."]], [["."]]] },
  );
});

test("uploads past the server's room are refused, and leave nothing behind", async () => {
  const data = folder();
  const { uploads } = await queueIn(data, {}, { totalBytes: 8, files: 9, days: 7 });
  await add(uploads, "a.csv");
  expect(await failure(add(uploads, "b.csv"))).toMatchObject({
    code: "overloaded",
    message: expect.stringContaining("b.csv"),
  });
  expect(tablesIn(data)).toEqual(["a.csv"]);
});

test("old records and uploads go, but not what a waiting job needs, and no id is used twice", async () => {
  const data = folder();
  const { queue, submit } = await queueIn(data, { records: 2 });
  const [needed] = [await add(queue.uploads, "needed.csv"), await add(queue.uploads, "spare.csv")];
  // What a crash leaves: a file on its way in, and one whose record was never written.
  for (const left of ["data/scratch/graphkin-temporary-left/files", "store/_console/tables/v9"]) {
    mkdirSync(join(data, left), { recursive: true });
    writeFileSync(join(data, left, "left.csv"), "");
  }
  for (let job = 1; job <= 4; job++) await submit(needed.id);
  for (const job of [2, 3, 4]) await queue.cancel(job);
  const ids = async () => (await queue.list()).map(({ id }) => id);
  await queue.prune();
  expect([await ids(), tablesIn(data).sort()]).toEqual([
    [4, 3, 1],
    ["needed.csv", "spare.csv"],
  ]);
  await queue.prune(Date.now() + 31 * DAY);
  expect([await ids(), tablesIn(data)]).toEqual([[1], ["needed.csv"]]);
  expect((await submit(needed.id)).id).toBe(5);
});

test("the oldest audiences go when there is no room for them, and never the latest", async () => {
  const directory = folder();
  const { queue, submit } = await queueIn(directory);
  for (const text of ["1234", "1234", undefined, "12345678901"]) {
    const { id } = await queue.cancel((await submit()).id);
    if (text) await queue.records.results.put(String(id), folder({ "audience.csv": text }));
    await queue.prune();
    if (id === 3) expect(await queue.list()).toHaveLength(3);
  }
  expect([(await queue.list()).map(({ id }) => id), tablesIn(directory)]).toEqual([[4, 3], ["audience.csv"]]);
});

test("the jobs that two servers of 0.1.0 kept apart all move into the store, once", async () => {
  const { data, queue, submit } = await queueIn(folder());
  const oldServer = (created) => {
    const directory = folder();
    mkdirSync(join(directory, "jobs/2"), { recursive: true });
    const job = { format: 1, id: 2, spec: { kind: "audience" }, files: {}, state: "succeeded", created };
    const files = { "counter.json": { format: 1, last: 3 }, "2/job.json": job, "2/audience.csv": created };
    for (const [name, content] of Object.entries(files))
      writeFileSync(join(directory, "jobs", name), JSON.stringify(content));
    return directory;
  };
  for (const directory of [10, 20, 20].map(oldServer)) {
    await adoptOldData(directory, data);
    expect(readdirSync(join(directory, "jobs"))).toEqual([]);
  }
  expect(await queue.list()).toMatchObject([
    { id: 4, created: 20 },
    { id: 2, created: 10 },
  ]);
  expect(await data.records.results.use("4", async (kept) => readFileSync(join(kept, "audience.csv"), "utf8"))).toBe(
    "20",
  );
  expect((await submit()).id).toBe(5);
});

test("a job is shown as running only while some process runs it", async () => {
  const { queue, submit } = await queueIn(folder());
  const job = await submit();
  const runner = await queue.records.claimRunner();
  await queue.records.write({ ...job, state: "running" });
  expect((await queue.get(job.id)).state).toBe("running");
  await runner.release();
  expect((await queue.list())[0].state).toBe("failed");
});

test("a record from a later release is refused", async () => {
  const directory = folder();
  const { queue, submit } = await queueIn(directory);
  writeFileSync(join(directory, `store/_console/jobs/${(await submit()).id}`), '{"format":2}');
  expect((await failure(queue.get(1))).code).toBe("incompatible");
});

test("a long job's trace is bounded, keeps both ends of a curve, and tells trials apart", () => {
  const trace = emptyTrace();
  for (let round = 1; round <= 3000; round++) {
    addLearned(trace, "sage", { round, loss: 1 / round });
    addLine(trace, `line ${round}`);
  }
  addLearned(trace, "sage", { round: 1, loss: 2 });
  const rounds = trace.curves[0].points.map(({ round }) => round);
  expect([rounds.length, rounds[0], rounds.at(-1)]).toEqual([TRACE_LIMITS.points, 1, 3000]);
  expect(Math.max(...rounds.slice(1).map((round, at) => round - rounds[at]))).toBeLessThan(20);
  expect(trace.curves[1].points).toEqual([{ round: 1, loss: 2 }]);
  expect([trace.log.length, trace.log.at(-1).text]).toEqual([TRACE_LIMITS.lines, "line 3000"]);
});
