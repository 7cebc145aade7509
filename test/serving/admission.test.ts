import { setImmediate } from "node:timers/promises";
import { afterEach, expect, test, vi } from "vitest";
import { Admission } from "../../serving/admission.js";

afterEach(() => vi.restoreAllMocks());

/** A pause that has met one request, on a clock that stands at `clock.now`. */
async function pausing() {
  const clock = { now: 0 };
  vi.spyOn(performance, "now").mockImplementation(() => clock.now);
  const admission = new Admission();
  let answer;
  void admission.admit("recall", 1, "Too many.", () => new Promise((resolve) => (answer = resolve)));
  const pause = admission.pause().then(() => "over");
  for (let turn = 0; turn < 5; turn++) expect(await Promise.race([pause, setImmediate("waiting")])).toBe("waiting");
  return { clock, answer, pause };
}

test("a pause ends when the requests in hand are answered", async () => {
  const { answer, pause } = await pausing();
  answer();
  expect(await pause).toBe("over");
});

test("a pause does not wait for a request that takes long", async () => {
  const { clock, pause } = await pausing();
  clock.now = 1000;
  expect(await pause).toBe("over");
});
