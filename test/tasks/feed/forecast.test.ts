import { expect, test } from "vitest";
import { Random } from "../../../core/random.js";
import { asForecast, resultsOf } from "../../../tasks/feed/judge.js";

const period = (mean, error) => ({
  all: {
    users: 100,
    ndcg: { alone: { mean, error }, ranked: { mean: mean + 0.1, error }, lead: { mean: 0.1, error: 0.002 } },
  },
});

test("a step between periods widens each figure by what chance leaves unexplained, and leaves the lead", () => {
  const { ndcg } = asForecast(period(0.3, 0.03), period(0.43, 0.04)).all;
  // The step's square, 0.13², is 0.03² + 0.04² + 0.12².
  expect(ndcg.alone.error).toBeCloseTo(Math.hypot(0.03, 0.03, 0.12), 9);
  expect(ndcg.ranked).toEqual({ mean: 0.4, error: ndcg.alone.error });
  expect(ndcg.lead).toEqual({ mean: 0.1, error: 0.002 });
});

test("a step that chance explains, or a group that the earlier period lacks, adds no drift", () => {
  for (const earlier of [period(0.34, 0.04), {}, undefined])
    expect(asForecast(period(0.3, 0.03), earlier).all.ndcg.alone.error).toBeCloseTo(Math.hypot(0.03, 0.03), 9);
});

test("a figure's interval holds what as many other users show, 19 times in 20", () => {
  const random = new Random("users");
  const measure = () =>
    resultsOf(Array.from({ length: 200 }, (_, user) => ({ user, group: "cold", ndcg: [random.uniform() ** 2, 0] })));
  const trials = Array.from({ length: 1000 }, () => {
    const { mean, error } = asForecast(measure()).all.ndcg.alone;
    return Math.abs(measure().all.ndcg.alone.mean - mean) <= 1.96 * error;
  });
  const share = trials.filter(Boolean).length / trials.length;
  expect(share).toBeGreaterThan(0.93);
  expect(share).toBeLessThan(0.97);
});
