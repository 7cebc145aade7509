import { expect, test } from "vitest";
import { mean } from "../../../core/arrays.js";
import { Random } from "../../../core/random.js";
import { sigmoid } from "../../../training/metrics.js";
import { failure } from "../../fixtures.js";
import { ranker } from "./fixtures.js";

const random = new Random("offset");
/** The true log odds are the margin, and 1.5 more for a sale. */
const rows = Array.from({ length: 4000 }, () => {
  const [margin, sale] = [(6 * random.uniform() - 3).toFixed(3), random.below(2)];
  return { margin, sale, label: Number(random.uniform() < sigmoid(Number(margin) + 1.5 * sale)) };
});
const logOdds = (chance) => Math.log(chance / (1 - chance));

test("trees add to the offset, and learn only what it lacks", async () => {
  const model = await ranker(rows, { model: "gbdt", offset: "margin", depth: 2, rounds: 5 });
  const asked = [0, 1].flatMap((sale) => [-5, 0, 0.25, null].map((margin) => ({ margin, sale })));
  const margins = (await model.predict({ rows: asked })).scores.map(logOdds);
  await model.close();
  const added = margins.map((margin, at) => margin - asked[at].margin);
  // Even beyond the range of the training rows; and a missing offset is 0.
  for (const [at, value] of added.entries()) expect(value).toBeCloseTo(added[at < 4 ? 0 : 4], 3);
  expect(Math.abs(mean(added.slice(0, 4)))).toBeLessThan(0.25);
  expect(Math.abs(mean(added.slice(4)) - 1.5)).toBeLessThan(0.25);
});

test("an offset is refused where nothing would add to it", async () => {
  expect((await failure(ranker(rows, { model: "lr", offset: "margin" }))).message).toMatch(/`offset` has no effect/);
  expect((await failure(ranker(rows, { model: "gbdt", offset: "margn" }))).message).toMatch(/margn.*margin/s);
});
