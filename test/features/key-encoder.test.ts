import { expect, test } from "vitest";
import { FeatureSet, planFeatures } from "../../features/feature-set.js";
import { KeyEncoder } from "../../features/key-encoder.js";

const SPECS = [
  { name: "scaled", type: "scale", column: "n" },
  { name: "binned", type: "bins", column: "n" },
];

test("a number's entries are its features' outputs, the first time that it comes and every later one", async () => {
  const plan = planFeatures(SPECS, () => ({ name: "n", kind: "number" }));
  const features = await FeatureSet.fit(
    plan,
    Array.from({ length: 2000 }, (_, at) => [at]),
  );
  const encoder = new KeyEncoder(features);
  const entriesOf = (number) => {
    const { keys, values } = encoder.encode([[number]]);
    return { keys: [...keys], values: [...values] };
  };
  for (const number of [0, 1, 500, 1023, 1024, 0, 1, 500, 1023, -3]) {
    const { keys, values } = entriesOf(number);
    expect(values).toEqual([Math.fround(features.extract(0, [number], [])), 1, 1]);
    // A hair above is no whole number, and falls in the same bin.
    expect(keys).toEqual(entriesOf(number + 1e-9).keys);
  }
});
