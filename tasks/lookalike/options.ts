import { z } from "zod";
import { snakeCase } from "../../core/config-file.js";
import { badInput } from "../../core/errors.js";
import { NETWORKS, type NetworkPlan, PLAIN_PLAN } from "../../gnn/network.js";
import { graphSettings, planNetwork } from "../../gnn/network-options.js";
import { idList, idLists } from "../../loaders/people/id-list.js";
import { countryCode } from "../../loaders/people/phone.js";
import { TRAINER_KEYS } from "../../training/settings.js";
import { modelOrModule } from "../../training/user-code.js";
import { NEGATIVE_DRAWS } from "./seed-learner.js";

export const LOOKALIKE_MODELS = ["auto", ...NETWORKS, "dual", "ppr", "deepwalk"] as const;
export type LookalikeModelName = (typeof LOOKALIKE_MODELS)[number];

const share = z.preprocess(
  (value) =>
    typeof value === "string"
      ? Number.parseFloat(value) / (/^[\d.]+\s*%$/.test(value) ? 100 : /^[\d.]+$/.test(value) ? 1 : Number.NaN)
      : value,
  z
    .number("expected a share such as 10%")
    .gt(0, "expected a share above 0")
    .lt(1, "expected a share below 100%, such as 10%"),
);

/** Who may be chosen. A model keeps those that it is trained with, and each audience of it may add more. */
export const ruleSettings = {
  /** The advertiser's filter. In training, it also restricts the negatives and the evaluation. */
  where: z.string().optional(),
  /** People to keep out. */
  exclude: idLists.optional(),
  /** The share of users to keep out of every audience, as a control group. */
  holdout: share.optional(),
  /** The country of phone numbers that have no country code. */
  country: countryCode.optional(),
  /** Accepts a long list that names nobody in the graph. */
  allowUnmatched: z.boolean().optional(),
};

export const lookalikeSettings = {
  ...graphSettings,
  ...ruleSettings,
  /** Ids, or the path of a file that lists them. */
  seeds: idList,
  /** Users who are known not to respond. */
  negatives: idList.optional(),
  /** The key, such as `email`, to find the seeds by. By default, every id and key counts. */
  match: z.string().optional(),
  /** A column of the seed file, or an attribute, with what each seed is worth. */
  value: z.string().min(1).optional(),
  model: modelOrModule(LOOKALIKE_MODELS).optional(),
  /** Where a network's negatives come from. */
  drawNegatives: z.enum(NEGATIVE_DRAWS).optional(),
};

export type LookalikeSettings = z.output<z.ZodObject<typeof lookalikeSettings>>;

/** The network of a model that is one, or is built on one. */
export async function lookalikePlan(settings: LookalikeSettings): Promise<NetworkPlan | undefined> {
  const { model = "auto" } = settings;
  if (model !== "auto" && model !== "ppr" && model !== "deepwalk") {
    const usual = { ...PLAIN_PLAN, fanout: [25, 10], dropout: 0.5, inputDropout: 0.3, attentionDropout: 0.4 };
    return planNetwork({ ...usual, model: model === "dual" ? "crossgat" : model }, settings);
  }
  const unused = (["fanout", "hidden", "heads", "aggregator", ...TRAINER_KEYS] as const).find(
    (name) => settings[name] !== undefined,
  );
  if (unused)
    throw badInput(
      `The model ${model} does not take the setting ${snakeCase(unused)}.`,
      `Drop it, or choose a network: ${NETWORKS.join(", ")} or dual.`,
    );
  return undefined;
}
