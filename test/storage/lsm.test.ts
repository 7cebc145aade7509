import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { Random } from "../../core/random.js";
import { buildLsm } from "../../storage/lsm/builder.js";
import { createLog, LogFile } from "../../storage/lsm/log-file.js";
import { Lsm } from "../../storage/lsm/lsm.js";
import { parseManifest } from "../../storage/lsm/manifest.js";
import { Merger, mergeDirectory } from "../../storage/lsm/merger.js";
import { placeOf } from "../../storage/lsm/record.js";
import { Staged } from "../../storage/lsm/unsorted.js";
import { folder } from "../fixtures.js";

const OPTIONS = { isOrdered: (table) => table === "ordered", logBytes: 600, fileBytes: 200 };
const TABLES = ["ordered", "hashed"];
const text = (value) => (value === undefined ? undefined : Buffer.from(value));
const filesOf = (directory, ending) => readdirSync(directory).filter((name) => name.endsWith(ending));

function keyOf(home, suffix = "") {
  const key = Buffer.concat([Buffer.alloc(4), text(suffix)]);
  key.writeUInt32BE(home);
  return key;
}

async function created(entries = [], options = OPTIONS) {
  const directory = folder();
  await buildLsm(directory, options, (append) => {
    for (const { table, key, value } of entries) append(table, [{ key, value }]);
  });
  return new Lsm(directory, options);
}

/** Merges on this thread, which spares a thread's start for each of many tiny logs. */
function mergingHere(lsm) {
  let last = Promise.resolve();
  lsm.merge = (isWhole) => {
    last = last.then(() => mergeDirectory({ directory: lsm.directory, fileBytes: OPTIONS.fileBytes, isWhole }));
    return last;
  };
  return lsm;
}

const key = fc
  .tuple(fc.constantFrom(0, 1, 2, 3, 70_000, 2 ** 31, 2 ** 32 - 1), fc.constantFrom("", "a", "ab", "b", "é".repeat(90)))
  .map(([home, suffix]) => keyOf(home, suffix));
const record = fc.record({ table: fc.constantFrom(...TABLES), key, value: fc.string({ maxLength: 90 }).map(text) });
const change = fc.oneof(
  record,
  record,
  record.map((each) => ({ ...each, value: undefined })),
);

function expectModel(tables, model, from) {
  for (const table of TABLES) {
    const all = [...model[table].values()].sort((a, b) => a.key.compare(b.key));
    const scanned = tables.scan(table);
    expect(table === "ordered" ? scanned : scanned.sort((a, b) => a.key.compare(b.key))).toEqual(all);
    const keys = [from, ...all.map((each) => each.key)];
    expect(tables.get(table, keys)).toEqual(keys.map((each) => model[table].get(each.toString("hex"))?.value));
    if (table === "hashed") continue;
    const endHome = from.readUInt32BE() + 2;
    expect(tables.scan(table, { from, endHome, limit: 4 })).toEqual(
      all.filter((each) => each.key.compare(from) >= 0 && each.key.readUInt32BE() < endHome).slice(0, 4),
    );
  }
}

test("it acts as a sorted map through transactions, merges and torn writes, for its writer and for other readers", async () => {
  const step = fc.record({
    kind: fc.constantFrom("commit", "commit", "commit", "commit", "abort", "settle", "whole", "tear", "reopen"),
    changes: fc.array(change, { maxLength: 12 }),
    from: key,
  });
  const run = async (loaded, steps) => {
    const apply = (model, changes) => {
      const next = { ordered: new Map(model.ordered), hashed: new Map(model.hashed) };
      for (const { table, key, value } of changes)
        value ? next[table].set(key.toString("hex"), { key, value }) : next[table].delete(key.toString("hex"));
      return next;
    };
    let model = apply({}, loaded);
    let writer = mergingHere(await created(loaded));
    const { directory } = writer;
    const [eager, idle] = [new Lsm(directory, OPTIONS), new Lsm(directory, OPTIONS)];
    for (const { kind, changes, from } of steps) {
      if (kind === "commit" || kind === "abort") {
        const transaction = await writer.begin();
        for (const each of changes) transaction.put(each.table, each.key, each.value);
        expectModel(transaction, apply(model, changes), from);
        expectModel(eager, model, from);
        transaction[kind]();
        if (kind === "commit") model = apply(model, changes);
      } else if (kind === "tear") {
        await writer.merging;
        // The log's own frames again, which were good in another place.
        const path = join(directory, filesOf(directory, ".log").sort().at(-1));
        appendFileSync(path, readFileSync(path).subarray(0, 30 * changes.length));
      } else if (kind === "reopen") {
        await writer.close();
        writer = mergingHere(new Lsm(directory, OPTIONS));
      } else await writer.settle({ isWhole: kind === "whole" });
      expectModel(writer, model, from);
      expectModel(eager, model, from);
    }
    expectModel(idle, model, keyOf(0));
    for (const each of [writer, eager, idle]) await each.close();
  };
  await fc.assert(
    fc.asyncProperty(fc.array(record, { maxLength: 40 }), fc.array(step, { maxLength: 30, size: "max" }), run),
    {
      numRuns: Number(process.env.RUNS ?? 25),
    },
  );
});

test("an edit in place starts from the newest value, whether that is staged, in a log or in a run", async () => {
  const keys = [0, 1, 2, 3, 4, 5].map((home) => keyOf(home, "k"));
  const lsm = await created(keys.slice(0, 5).map((key) => ({ table: "ordered", key, value: text("a") })));
  await lsm.transaction((transaction) => {
    transaction.put("ordered", keys[1], text("b"));
    transaction.put("ordered", keys[3], undefined);
  });
  const write = (at, bytes, start, target, offset) =>
    at === 4 ? undefined : offset + target.write(String.fromCharCode(bytes[start]).repeat(900), offset);
  const done = await lsm.transaction((transaction) => {
    transaction.put("ordered", keys[2], text("c"));
    const places = keys.map((key) => placeOf(key, true));
    return transaction.edit("ordered", places, { room: 900, write });
  });
  expect(done.map(Boolean)).toEqual([true, true, true, false, false, false]);
  expect(lsm.get("ordered", keys)).toEqual(
    [...[..."abc"].map((each) => each.repeat(900)), undefined, "a", undefined].map(text),
  );
  await lsm.close();
});

test("a frame that was cut at any byte is as if it had never been written, and the next write takes its place", async () => {
  const lsm = await created();
  const put = (on, value) =>
    on.transaction((transaction) => {
      for (const table of TABLES) transaction.put(table, keyOf(1), text(value));
    });
  await put(lsm, "first");
  const path = join(lsm.directory, filesOf(lsm.directory, ".log")[0]);
  const first = readFileSync(path).length;
  await put(lsm, "second, which is longer");
  await lsm.close();
  const whole = readFileSync(path);
  const values = (on) => TABLES.map((table) => on.get(table, [keyOf(1)])[0].toString());
  for (let length = first; length < whole.length; length++) {
    for (const torn of [whole.subarray(0, length), Buffer.concat([whole.subarray(0, length)], whole.length)]) {
      writeFileSync(path, torn);
      const [writer, reader] = [new Lsm(lsm.directory, OPTIONS), new Lsm(lsm.directory, OPTIONS)];
      expect(values(reader)).toEqual(["first", "first"]);
      await put(writer, "3");
      expect(values(reader)).toEqual(["3", "3"]);
      await Promise.all([writer.close(), reader.close()]);
    }
  }
});

test("a reader that has just looked finds the next frame, wherever in a page the log ends", () => {
  const directory = folder();
  const name = createLog(directory);
  const [writer, reader] = [new LogFile(directory, name), new LogFile(directory, name)];
  // Each frame has 19 bytes, so the log comes to end at every place in a page.
  for (let frame = 0; frame <= 4096; frame++) {
    reader.catchUp();
    writer.append([["t", Buffer.alloc(0)]]);
    reader.catchUp();
    expect(reader.end).toBe(19 * (frame + 1));
  }
  for (const log of [writer, reader]) log.close();
});

test("under churn its size levels off, and a whole merge leaves no byte of what was deleted", async () => {
  const lsm = mergingHere(await created([{ table: "hashed", key: text("jo@example.com"), value: text("secret") }]));
  const random = new Random(1);
  const sizes = [];
  for (let round = 0; round < 300; round++) {
    await lsm.transaction((transaction) => {
      transaction.put("ordered", keyOf(round), Buffer.alloc(100, random.below(256)));
      if (round >= 20) transaction.put("ordered", keyOf(round - 20), undefined);
    });
    await lsm.merging;
    sizes.push(lsm.size().runs);
  }
  expect(Math.max(...sizes)).toBeLessThan(2.5 * 20 * 120);
  const onDisk = () => readdirSync(lsm.directory).map((name) => readFileSync(join(lsm.directory, name), "latin1"));
  expect(onDisk().join()).toMatch(/example.*secret/s);
  await lsm.transaction((transaction) => transaction.put("hashed", text("jo@example.com"), undefined));
  await lsm.settle({ isWhole: true });
  expect(onDisk().join()).not.toMatch(/example|secret/);
  expect(lsm.scan("ordered")).toHaveLength(20);
  await lsm.close();
});

test("a merger that always has another log waiting keeps the runs few, and loses nothing", async () => {
  const lsm = await created();
  const { directory } = lsm;
  const random = new Random("backlog");
  const written = new Map();
  for (let count = 0, name = parseManifest(directory).log; count < 150; count++) {
    const records = new Staged();
    for (let at = 0; at < 8; at++) {
      const home = random.below(1000);
      written.set(home, `${count} ${at}`);
      records.put(placeOf(keyOf(home), true), text(written.get(home)));
    }
    const log = new LogFile(directory, name);
    log.append([["ordered", records.bytes.subarray(0, records.length)]]);
    log.seal();
    log.close();
    name = log.next;
  }
  const manifest = parseManifest(directory);
  const set = vi.spyOn(manifest.tables, "set");
  await new Merger({ directory, fileBytes: 400 }, manifest).run();
  expect(Math.max(...set.mock.calls.map(([, runs]) => runs.length))).toBeLessThan(20);
  expect(filesOf(directory, ".log")).toHaveLength(1);
  expect(new Map(lsm.scan("ordered").map(({ key, value }) => [key.readUInt32BE(), String(value)]))).toEqual(written);
  await lsm.close();
});

test("a damaged or missing file is named as damage, and is not merged into a good one", async () => {
  const start = async () => {
    const lsm = await created([{ table: "ordered", key: keyOf(1), value: text("value") }]);
    return [lsm, join(lsm.directory, filesOf(lsm.directory, ".run")[0])];
  };
  const [flipped, path] = await start();
  writeFileSync(path, readFileSync(path, "latin1").replace("value", "valve"), "latin1");
  expect(() => flipped.verify()).toThrow("does not match its checksum");
  await flipped.transaction((transaction) => transaction.put("ordered", keyOf(2), text("more")));
  await expect(flipped.settle({ isWhole: true })).rejects.toMatchObject({ code: "incompatible" });
  for (const [harm, reason] of [
    [(file) => truncateSync(file, 8), "cut short"],
    [rmSync, "is missing"],
  ]) {
    const [lsm, file] = await start();
    harm(file);
    expect(() => lsm.get("ordered", [keyOf(1)])).toThrow(reason);
    await lsm.close();
  }
  await flipped.close();
});

/** Moves 1 between random accounts and counts the move, over and over, and prints each count that it has committed. */
const MOVER = `
import { Lsm } from ${JSON.stringify(new URL("../../dist/storage/lsm/lsm.js", import.meta.url).href)};
import { writeSync } from "node:fs";
const lsm = new Lsm(process.argv[1], { isOrdered: () => false, logBytes: 20_000, fileBytes: 5000 });
const add = (transaction, name, amount) => {
  const key = Buffer.from(name);
  const value = Number(transaction.get("accounts", [key])[0]?.toString() ?? 0) + amount;
  transaction.put("accounts", key, Buffer.from(String(value).padEnd(100)));
  return value;
};
for (;;) {
  const count = await lsm.transaction((transaction) => {
    for (const amount of [1, -1]) add(transaction, String(Math.floor(300 * Math.random())), amount);
    return add(transaction, "moves", 1);
  });
  writeSync(1, count + "\\n");
  await new Promise(setImmediate);
}`;

test.each([
  ["mapped", undefined],
  ["without the addon", "missing.node"],
])("writers that are killed at random, in merges too, lose and double nothing: %s", async (_, addon) => {
  const options = { isOrdered: () => false };
  const reader = await created([], options);
  const random = new Random(7);
  const counts = [];
  const balances = () => {
    const all = reader.scan("accounts").map(({ key, value }) => [key.toString(), Number(value)]);
    const moves = new Map(all).get("moves") ?? 0;
    return { moves, total: all.reduce((total, [, value]) => total + value, 0) - moves };
  };
  const live = async () => {
    for (let life = 0; life < 4; life++) {
      const env = addon ? { ...process.env, GRAPHKIN_ADDON: addon } : process.env;
      const child = spawn(process.execPath, ["--input-type=module", "-e", MOVER, reader.directory], {
        stdio: ["ignore", "pipe", "inherit"],
        env,
      });
      let output = "";
      child.stdout.on("data", (chunk) => {
        output += chunk;
      });
      for (const wanted = 1000 + random.below(2000); output.length < wanted; await setTimeout(5)) {
        expect(child.exitCode).toBeNull();
        expect(balances().total).toBe(0);
      }
      child.kill("SIGKILL");
      await once(child, "close");
      counts.push(...output.split("\n").slice(0, -1).map(Number));
    }
  };
  await Promise.all([live(), live()]);
  expect(new Set(counts).size).toBe(counts.length);
  expect(filesOf(reader.directory, ".run").length).toBeGreaterThan(0);
  await reader.settle({ isWhole: true });
  const { moves, total } = balances();
  // A writer may have been killed between a commit and its line.
  expect([total, moves >= Math.max(...counts), moves <= counts.length + 8]).toEqual([0, true, true]);
  await reader.close();
});
