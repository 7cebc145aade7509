import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { describe, expect, onTestFinished, test } from "vitest";
import { poll } from "../../core/waiting.js";
import { acquire, withLease } from "../../storage/leases.js";
import { MemoryTables } from "../../storage/memory-tables.js";
import { openStorage } from "../../storage/open.js";
import { RedisConnection } from "../../storage/redis/connection.js";
import { RedisLeases } from "../../storage/redis/leases.js";
import { RowShard } from "../../storage/redis/row-shard.js";
import { RedisTables } from "../../storage/redis/tables.js";
import { storesOf } from "../services.js";

const increment = (bytes) => Buffer.from(String(Number(bytes ?? 0) + 1));
const writing = (files) => async (directory) => {
  for (const [name, content] of Object.entries(files)) writeFileSync(join(directory, name), content);
};
const filesIn = (directory) =>
  Object.fromEntries(readdirSync(directory).map((name) => [name, readFileSync(join(directory, name), "utf8")]));

describe.each(["embedded", "redis", "kvrocks", "s3"])("storage: %s", (kind) => {
  const newAddress = storesOf(kind);

  /** As several processes would have it. */
  async function clients(count) {
    const address = newAddress();
    const all = await Promise.all(Array.from({ length: count }, () => openStorage(address, "models")));
    onTestFinished(() => Promise.all(all.map((storage) => storage.close())));
    return all;
  }

  test("writers of a record at the same moment lose no change", async () => {
    const all = await clients(6);
    await Promise.all(all.map(({ records }) => records.amend("a/n", increment)));
    expect(String(await all[0].records.read("a/n"))).toBe("6");
  });

  test("a list has one folder's records, whose stamps change with each write and with nothing else", async () => {
    const [{ records, leases, blobs }] = await clients(1);
    for (const name of ["a.n", "b", "a/n", "a/b/n"]) await records.amend(name, increment);
    await withLease(leases, "a", () => blobs.add("c", writing({ file: "" })));
    const names = async (prefix) => [...(await records.list(prefix)).keys()].sort();
    expect([await names(""), await names("a"), await names("a/")]).toEqual([["a.n", "b"], ["a.n"], ["a/n"]]);
    const before = await records.list("a.");
    await records.amend("a.n", (bytes) => bytes);
    await records.amend("b", increment);
    expect(await records.list("a.")).toEqual(before);
    await records.amend("a.n", increment);
    expect(await records.list("a.")).not.toEqual(before);
    await records.amend("a.n", () => undefined);
    expect([await names(""), await records.read("a.n")]).toEqual([["b"], undefined]);
  });

  test("a blob appears whole or not at all, under a number that was never used", async () => {
    const all = await clients(3);
    const [{ blobs }] = all;
    const files = { empty: "", long: "0123456789".repeat(250_000) };
    const numbers = await Promise.all(all.map((storage) => storage.blobs.add("s", writing(files))));
    expect(numbers.sort()).toEqual([1, 2, 3]);
    const failing = (directory) => writing(files)(directory).then(() => Promise.reject(new Error("Stopped.")));
    await expect(blobs.add("s", failing)).rejects.toThrow("Stopped.");
    await blobs.remove("s", 3);
    expect(await blobs.add("s", writing(files))).toBe(5);
    expect([await blobs.series(), (await blobs.numbers("s")).sort()]).toEqual([["s"], [1, 2, 5]]);
    expect(filesIn(await all[1].blobs.fetch("s", 5))).toEqual(files);
  });

  test("a replacement leaves none of the old files, and does not bring back a blob that was removed", async () => {
    const [{ blobs }] = await clients(1);
    await blobs.add("s", writing({ old: "1" }));
    await blobs.replace("s", 1, writing({ fresh: "2" }));
    expect(filesIn(await blobs.fetch("s", 1))).toEqual({ fresh: "2" });
    await blobs.remove("s", 1);
    await blobs.replace("s", 1, writing({ fresh: "3" }));
    expect(await blobs.numbers("s")).toEqual([]);
  });

  test("a lease has one holder, even within a client, and passes to one who waits", async () => {
    const [{ leases }, other] = await clients(2);
    const first = await leases.tryAcquire("work");
    expect([await leases.tryAcquire("work"), await other.leases.tryAcquire("work")]).toEqual([undefined, undefined]);
    expect([await other.leases.isHeld("work"), await other.leases.isHeld("rest")]).toEqual([true, false]);
    const second = await acquire(other.leases, "work", () => first.release());
    await first.release();
    expect(await leases.isHeld("work")).toBe(true);
    await second.release();
    await expect(withLease(leases, "work", () => Promise.reject(new Error("Stopped.")))).rejects.toThrow("Stopped.");
    expect(await leases.isHeld("work")).toBe(false);
  });

  test.runIf(kind === "redis")("a lease is renewed, and one that lapses is lost unless it may be retaken", async () => {
    const connection = await RedisConnection.connect(newAddress());
    onTestFinished(() => connection.close());
    const strict = new RedisLeases(connection, "strict", { time: 600 });
    const lenient = new RedisLeases(connection, "lenient", { time: 600, retakes: true });
    const held = [await strict.tryAcquire("work"), await lenient.tryAcquire("work")];
    await setTimeout(700);
    expect(await connection.run((client) => client.del("strict:work", "lenient:work"))).toBe(2);
    await poll(async () => held[0].isLost && (await lenient.isHeld("work")), 20);
    expect([await strict.isHeld("work"), held[1].isLost]).toEqual([false, false]);
    for (const lease of held) await lease.release();
  });
});

describe.each(["memory", "redis", "cluster"])("tables: %s", (kind) => {
  const newAddress = kind === "memory" ? undefined : storesOf(kind);

  async function connect() {
    const connection = await RedisConnection.connect(newAddress());
    onTestFinished(() => connection.close());
    return [connection, `${connection.address.prefix}:{t}`];
  }
  const open = async () => (newAddress ? new RedisTables(...(await connect())) : new MemoryTables());

  test("a hash keeps texts and sums, and a guarded write happens once", async () => {
    const tables = await open();
    await tables.set("h", {});
    await tables.set("h", { a: 1, b: "first" }, "b");
    await tables.set("h", { b: "second", c: 3 }, "b");
    expect([await tables.add("h", "a", 2), await tables.add("h", "n", 5)]).toEqual([3, 5]);
    expect(await tables.get("h", "b", "c")).toEqual(["first", undefined]);
    expect([await tables.all("h"), await tables.all("none")]).toEqual([{ a: "3", b: "first", n: "5" }, {}]);
  });

  test("a list keeps its last items, and a lease has one holder", async () => {
    const tables = await open();
    for (let item = 0; item < 5; item++) await tables.append("l", new Uint8Array([9, item]).subarray(1), 3);
    await tables.dropFirst("l", 1);
    expect((await tables.items("l")).map((item) => [...item])).toEqual([[3], [4]]);
    const lease = await tables.leases(5000).tryAcquire("x");
    expect(await tables.leases(5000).tryAcquire("x")).toBeUndefined();
    await lease.release();
    expect(await tables.leases(5000).isHeld("x")).toBe(false);
  });

  test.runIf(newAddress)(
    "rows change only from the value that was read, and a repeated batch changes nothing",
    async () => {
      const [connection, stem] = await connect();
      const change = (key, before, value) => ({
        key: Buffer.from(key.repeat(8)),
        before: Buffer.from(before),
        value: Buffer.from(value),
        isNoted: value === "",
      });
      // As after a lost reply, every command is sent twice.
      const twice = { run: (work) => connection.run(work).then(() => connection.run(work)) };
      const shard = new RowShard(twice, stem);
      expect(await shard.swap([change("a", "", "1"), change("b", "", "2")])).toEqual([true, true]);
      expect(await shard.swap([change("a", "0", "3"), change("b", "2", "")])).toEqual([false, true]);
      const rows = await shard.read(["a", "b"].map((key) => Buffer.from(key.repeat(8))));
      expect(rows.map(({ value }) => String(value))).toEqual(["1", ""]);
      expect(String(await shard.takeRemoved())).toBe("bbbbbbbb");
    },
  );
});
