import { existsSync } from "node:fs";
import { readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import type { Figures } from "../figures.js";
import { COMMUNITIES, folderOf, SIZES, type Size } from "./graph.js";
import { addCost, atEachSize, loaded, withinBudget } from "./load.js";
import { type Cost, measured } from "./measure.js";

export const modelsOf = (size: Size): string => join(folderOf(size), "models");

/** The audience is as large as the seeds' community, without them. */
const TOP = `${(0.95 * 100) / COMMUNITIES}%`;

/** It saves the model `audience`. Unless it is a later job, it finds nothing that an earlier one computed. */
export async function lookalike(
  size: Size,
  options: readonly string[],
  { isLater = false, launcher = [] as string[] } = {},
): Promise<Cost & { precision: number }> {
  const { store } = await loaded(size);
  const out = join(folderOf(size), "audience.csv");
  if (!isLater) await rm(modelsOf(size), { recursive: true, force: true });
  const job = ["--seeds", join(folderOf(size), "seeds.csv"), "--top", TOP, "--out", out, "--name", "audience"];
  const cost = await measured(
    ["lookalike", ...job, "--store", store, "--models", modelsOf(size), ...options],
    launcher,
  );
  const rows = (await readFile(out, "utf8")).trim().split("\n").slice(1);
  return {
    ...cost,
    precision: rows.filter((row) => Number.parseInt(row, 10) % COMMUNITIES === 0).length / rows.length,
  };
}

export async function benchLookalike(figures: Figures, sizes: readonly Size[]): Promise<void> {
  // A budget changes no result, so the run at a tenth is also that size's with none.
  const results = await atEachSize(figures, "lookalike", sizes, (size) => lookalike(size, withinBudget(size)));
  const floor = results.get(SIZES.tenth)?.precision;
  for (const [size, { precision }] of results) {
    const name = `lookalike, ${size.name}: share of the audience in the seeds' community`;
    if (size === SIZES.full && floor !== undefined) figures.add(name, precision, ">=", floor);
    else figures.add(name, precision);
  }
}

/** A second job on the same edges, which finds the nodes' places computed. */
export async function benchLaterLookalike(figures: Figures, size: Size): Promise<void> {
  if (!existsSync(modelsOf(size))) await lookalike(size, withinBudget(size));
  addCost(figures, "a later lookalike", size, await lookalike(size, withinBudget(size), { isLater: true }));
}
