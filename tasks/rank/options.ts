import { z } from "zod";
import { deviation, mean } from "../../core/arrays.js";
import { snakeCase } from "../../core/config-file.js";
import { badInput } from "../../core/errors.js";
import { TIME_FORMATS } from "../../core/time.js";
import { dialectKeys } from "../../loaders/tables/dialect.js";
import { trainerSettings } from "../../training/settings.js";
import { modelOrModule } from "../../training/user-code.js";
import { streamSettings } from "./stream/options.js";

/** Those that learn from a table. `mf` learns only from a stream. */
export const RANK_MODELS = [
  "lr",
  "fm",
  "gbdt",
  "dnn",
  "wide_deep",
  "mmoe",
  "ple",
  "sequence",
  "spatiotemporal",
] as const;
export const OBJECTIVES = ["binary", "regression", "pairwise"] as const;
export type Objective = (typeof OBJECTIVES)[number];

const oneOrMore = <T extends z.ZodType>(shape: T) => z.union([shape, z.array(shape).min(1).max(16)]);
const share = z.number().positive().max(1);
const feature = z.looseObject({ type: z.string() });

export const rankSettings = {
  /** The path of a table, or a pattern. */
  samples: z.string().optional(),
  /** Rows to stop on and to judge by. Without them, some of `samples` are held back. */
  valid: z.string().optional(),
  label: oneOrMore(z.string()).optional(),
  objective: oneOrMore(z.enum(OBJECTIVES)).optional(),
  model: modelOrModule([...RANK_MODELS, "mf"]).optional(),
  /** A name alone, or a pattern that ends in `*`, gets what its values suggest. */
  features: z
    .union(
      [
        z.array(z.union([z.string(), feature.extend({ name: z.string() })])),
        z.record(z.string(), z.union([z.string(), feature]).nullable()),
      ],
      "expected a list of names, or of features such as { name: age, type: bins }",
    )
    .optional(),
  /** Columns that are not to become features by themselves. */
  ignore: z.array(z.string()).optional(),
  /** The path of a module that exports `extractors`. */
  extractors: z.string().optional(),

  /** The columns that have these roles. */
  user: z.string().optional(),
  item: z.string().optional(),
  time: z.string().optional(),
  weight: z.string().optional(),
  group: z.string().optional(),
  /** A column of margins, such as another model's log odds, that trees add to. */
  offset: z.string().optional(),
  userType: z.string().optional(),
  itemType: z.string().optional(),

  /** As for a source in graph.yaml. */
  where: z.string().optional(),
  missing: z.array(z.string()).optional(),
  decimal: z.enum([".", ","]).optional(),
  timeFormat: z.enum(TIME_FORMATS).optional(),
  verbatim: z.boolean().optional(),
  ...dialectKeys,

  /** The share of the negatives to train on; and the share that was kept when the table was made. */
  negativeRate: share.optional(),
  negativesKept: share.optional(),
  /** A version to go on from, and the starts of the names of the weights to leave as they are. */
  warmStart: z.string().optional(),
  freeze: z.array(z.string()).optional(),
  /** The path of an XGBoost model, in JSON. */
  import: z.string().optional(),

  hidden: z.array(z.int().min(1).max(2048)).min(1).max(8).optional(),
  embedding: z.int().min(2).max(256).multipleOf(2).optional(),
  experts: z.int().min(1).max(32).optional(),
  depth: z.int().min(1).max(16).optional(),
  ...trainerSettings,
  seed: z.int().optional(),
  ...streamSettings,
};

export type RankSettings = z.output<z.ZodObject<typeof rankSettings>>;

/** The name of the feature that reads the job's `offset`. */
export const OFFSET = "(offset)";

/** What a model predicts. A network learns a regression's label as (label − centre) / spread. */
export const labelShape = z.object({
  name: z.string(),
  objective: z.enum(OBJECTIVES),
  centre: z.number(),
  spread: z.number(),
});
export type Label = z.output<typeof labelShape>;

/** The columns that have roles, as the table spells them. */
export type Roles = Pick<RankSettings, "user" | "item" | "time" | "weight" | "group">;

export function labelsOf({ label = "label", objective = "binary" }: RankSettings): Label[] {
  const names = [label].flat();
  if (new Set(names).size < names.length || (Array.isArray(objective) && objective.length !== names.length))
    throw badInput(
      "The labels and their objectives do not pair up.",
      "Name each label once, and give one objective, or one for each.",
    );
  return names.map((name, at) => ({
    name,
    objective: Array.isArray(objective) ? objective[at] : objective,
    centre: 0,
    spread: 1,
  }));
}

export function fitScale(label: Label, values: readonly number[]): void {
  if (values.length === 0) return;
  label.centre = mean(values);
  label.spread = deviation(values) || 1;
}

export function refuseUnused(settings: RankSettings, keys: readonly (keyof RankSettings)[], reason: string): void {
  const unused = keys.find((key) => settings[key] !== undefined);
  if (unused) throw badInput(`\`${snakeCase(unused)}\` has no effect ${reason}.`, "Drop it.");
}
