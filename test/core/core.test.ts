import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { range } from "../../core/arrays.js";
import { Drafts } from "../../core/atomic-file.js";
import { option } from "../../core/controls.js";
import { GraphkinError } from "../../core/errors.js";
import { Condition } from "../../core/expression.js";
import { noticeOutage } from "../../core/progress.js";
import { keyOf, mix, Random } from "../../core/random.js";
import { formatTime, parseTime } from "../../core/time.js";
import { folder } from "../fixtures.js";

describe("random numbers", () => {
  test("keep the bits that saved models rely on", () => {
    expect([mix(0, 0), mix(-5, 7), keyOf(1, "friend", 2 ** 40)]).toMatchInlineSnapshot(`
      [
        340428713,
        -971237578,
        -788545052,
      ]
    `);
  });

  test("are uniform across neighbouring keys", () => {
    const counts = new Array(16).fill(0);
    for (let key = 0; key < 400; key++)
      for (let counter = 0; counter < 400; counter++) counts[mix(key, counter) >>> 28]++;
    expect(counts.reduce((total, count) => total + (count - 10_000) ** 2 / 10_000, 0)).toBeLessThan(37.7);
  });

  test("choose distinct items", () => {
    fc.assert(
      fc.property(fc.nat(50), fc.nat(60), fc.integer(), (size, count, seed) => {
        const chosen = new Random(seed).choose(range(0, size), count);
        expect(new Set(chosen.filter((item) => item >= 0 && item < size)).size).toBe(Math.min(size, count));
      }),
    );
  });
});

describe("a condition", () => {
  const person = { age: 30, city: "Paris", likes: ["jazz"], height: null };
  const known = new Map([
    ["age", "number"],
    ["height", "number"],
    ["city", "text"],
    ["likes", "list"],
  ]);

  test.each([
    ["age >= 18 && city == 'Paris'", true],
    ["age + 1 == 31 && age % 2 == 0 && age / 4 == 7.5", true],
    ["age in [29, 30] && 'jazz' in likes", true],
    ["likes.exists(each, each.startsWith('j'))", true],
    ["height > 1", false],
    ["!(height > 1)", false],
    ["height > 1 || age > 1", true],
    ["height == null", true],
  ])("%s is %s", (source, expected) => {
    const condition = new Condition(source);
    condition.check(known, "user");
    expect(condition.holds(person)).toBe(expected);
  });

  test.each([
    ["agee > 3", /"agee", which user does not have.*Did you mean "age"/],
    ["city != 3", /uses city as number/],
    ["age == '30'", /uses age as text/],
    ["age = 30", /not valid/],
    ["age", /uses age as boolean/],
    ["process.exit(1)", /not valid|does not have/],
  ])("%s is refused", (source, message) => {
    expect(() => new Condition(source).check(known, "user")).toThrow(message);
  });
});

describe("a time", () => {
  test.each([
    "2026-01-05T10:00:00Z",
    "2026-01-05 10:00",
    "2026-01-05T12:00:00+02:00",
    "2026-01-05T12:00:00+0200",
    1767607200,
    1767607200000,
    "1767607200000000",
  ])("%s is ten o'clock", (text) => {
    expect(formatTime(parseTime(text))).toBe("2026-01-05T10:00:00Z");
  });

  test.each(["01/02/2026", "2026-02-30", "soon"])("%s is refused", (text) => {
    expect(() => parseTime(text)).toThrow(/not a time/);
  });
});

test("drafts that fail leave the earlier files, and nothing else", async () => {
  const directory = folder({ "a.txt": "old" });
  const failing = Drafts.publish(async (drafts) => {
    for (const name of ["a.txt", "b.txt"]) writeFileSync(await drafts.add(join(directory, name)), "new");
    expect(existsSync(join(directory, "b.txt"))).toBe(false);
    throw new Error("stop");
  });
  await expect(failing).rejects.toThrow("stop");
  expect([readdirSync(directory), readFileSync(join(directory, "a.txt"), "utf8")]).toEqual([["a.txt"], "old"]);
});

test("an outage is told in the words of whoever listens, and any other error is thrown", () => {
  const notices = [];
  const progress = { surface: "cli", notice: (text) => notices.push(text) };
  noticeOutage(new GraphkinError("unavailable", "It is away.", `Check ${option("models")}.`), progress);
  expect(notices).toEqual(["It is away. Check --models."]);
  expect(() => noticeOutage(new Error("a fault"), progress)).toThrow("a fault");
});
