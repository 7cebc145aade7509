import { Matrix } from "../../../tensor/matrix.js";
import type { Study, Trial } from "../study.js";
import { tryLinear } from "./linear.js";

/** Logistic regression on what a user has of their own: attributes, with a weight for every term, and degrees. */
export async function tryOwn(study: Study): Promise<Trial> {
  const { inputs, rows } = study.data;
  const groups = inputs.groups.filter(
    ({ isOwn, origin, kind }) => isOwn && origin !== "structure" && (kind === "number" || kind === "vector"),
  );
  const width = Math.max(1, ...groups.map(({ start, width }) => start + width));
  const all = await rows.read(study.table);
  const dense = new Matrix(all.rows, width);
  for (let row = 0; row < all.rows; row++) dense.values.set(all.row(row).subarray(0, width), row * width);
  const sparse = inputs.encoder.vocabulary > 0 ? await inputs.bags(study.table) : undefined;
  const { folds, learning, fit } = await tryLinear(
    study,
    "own",
    dense,
    groups.map((group) => ({ ...group, spread: 1 })),
    sparse,
  );
  return {
    folds,
    learning,
    finish: async () => [{ kind: "own", weight: 1, dense: fit.dense, terms: fit.sparse, bias: fit.bias }],
  };
}
