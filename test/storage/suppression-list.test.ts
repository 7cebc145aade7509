import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { FingerprintIndex, FingerprintSet } from "../../core/fingerprints.js";
import { copySuppressionList, SuppressionList } from "../../storage/suppression-list.js";
import { folder } from "../fixtures.js";
import { storesOf } from "../services.js";

const setOf = (prints) => FingerprintSet.of(BigUint64Array.from(prints));
const listed = async (store) => [...(await new SuppressionList(store).read()).values];

describe.each(["lmdb", "redis"])("a suppression list: %s", (kind) => {
  const newStore = storesOf(kind);

  test("an open suppression list sees what others add and remove, and a copy only adds", async () => {
    const [store, other] = [newStore(), newStore()];
    const last = 2n ** 64n - 2n;
    const open = new SuppressionList(store);
    expect((await open.read()).size).toBe(0);
    await new SuppressionList(store).add(setOf([2n, 2n ** 60n, last]));
    expect(await listed(store)).toEqual([2n, 2n ** 60n, last]);
    expect((await open.read()).has(last)).toBe(true);
    await open.add(setOf([2n, 4n]));
    expect(await listed(store)).toEqual([2n, 4n, 2n ** 60n, last]);
    await new SuppressionList(store).remove(setOf([last, 6n]));
    expect(await listed(store)).toEqual([2n, 4n, 2n ** 60n]);
    expect((await open.read()).has(last)).toBe(false);
    await new SuppressionList(other).add(setOf([8n]));
    await copySuppressionList(store, other);
    expect(await listed(other)).toEqual([2n, 4n, 8n, 2n ** 60n]);
  });
});

test("a damaged suppression list is refused, and never taken for a shorter one", async () => {
  const store = folder();
  await new SuppressionList(store).add(setOf([2n, 4n]));
  const path = join(store, "_records", readdirSync(join(store, "_records")).at(-1));
  writeFileSync(path, readFileSync(path).subarray(0, -8));
  await expect(listed(store)).rejects.toThrow(/suppression list is damaged/);
});

test("sets and indexes match as their definition says", () => {
  const print = fc.bigInt(0n, 40n);
  const matches = (a, b) => a >> 1n === b >> 1n && (a & b & 1n) === 0n;
  const writes = fc.array(fc.tuple(fc.nat(200), fc.array(print, { maxLength: 4 })), { maxLength: 80, size: "max" });
  fc.assert(
    fc.property(writes, print, (steps, asked) => {
      const index = new FingerprintIndex();
      for (const [owner, prints] of steps) index.set(owner, prints);
      const latest = [...new Map(steps)];
      const owners = latest.filter(([, prints]) => prints.some((each) => matches(each, asked))).map(([owner]) => owner);
      expect(new Set(index.ownersOf(asked))).toEqual(new Set(owners));
      expect(setOf(latest.flatMap(([, prints]) => prints)).has(asked)).toBe(owners.length > 0);
      for (const [owner, prints] of latest) expect(index.printsOf(owner)).toEqual(prints);
    }),
    { seed: 1 },
  );
});
