/** The upkeep that `serve` and `ingest` do, and the places that an erasure must reach. */
import { Option } from "commander";
import type { Places } from "../platform/upkeep/erase-outside.js";
import type { UpkeepOptions } from "../platform/upkeep/upkeep.js";
import type { Context } from "./context.js";
import { duration } from "./values.js";

export type UpkeepFlags = Pick<UpkeepOptions, "data" | "checkpoints" | "erasureInterval">;

export const checkpointsOption = (): Option =>
  new Option("--checkpoints <dir>", "where checkpoints are kept (default: beside the models)").env(
    "GRAPHKIN_CHECKPOINTS",
  );

export const placeOptions = (): Option[] => [
  new Option("--data <dir>", "where uploads and jobs have their temporary files")
    .default(".graphkin/data")
    .env("GRAPHKIN_DATA_DIR"),
  checkpointsOption(),
];

export const upkeepOptions = (): Option[] => [
  ...placeOptions(),
  new Option("--erasure-interval <time>", "how often erased people are taken off the disk (default: 10m)")
    .argParser(duration)
    .env("GRAPHKIN_ERASURE_INTERVAL"),
];

export function placesOf({ options: { store, models, params } }: Context, { data, checkpoints }: UpkeepFlags): Places {
  return { store, models, params, data, checkpoints };
}

/** Runs `work` with upkeep beside it. With `once`, no later pass will come, so a last one follows the work. */
export async function withUpkeep<T>(
  context: Context,
  flags: UpkeepFlags & Pick<UpkeepOptions, "metrics" | "logger"> & { once?: boolean },
  work: () => Promise<T>,
): Promise<T> {
  const { erasureInterval, metrics, logger } = flags;
  const { finishUpkeep, startUpkeep } = await import("../platform/upkeep/upkeep.js");
  const options = { ...placesOf(context, flags), erasureInterval, metrics, logger };
  const result = await work().finally(startUpkeep(options));
  if (flags.once) await finishUpkeep(options);
  return result;
}
