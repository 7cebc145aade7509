import { z } from "zod";
import { badInput } from "../../core/errors.js";
import { modelOrModule } from "../../training/user-code.js";
import { type NetworkPlan, PLAIN_PLAN } from "../network.js";
import { graphSettings, planNetwork } from "../network-options.js";
import { NEGATIVE_DRAWS } from "./network-trainer.js";

export const LOOKALIKE_MODELS = ["auto", "sage", "gat", "crossgat", "dual", "ppr", "deepwalk"] as const;
export type LookalikeModelName = (typeof LOOKALIKE_MODELS)[number];

export const idList = z.union(
  [z.string().min(1), z.array(z.string()).readonly()],
  "expected the path of a file, or a list of ids in quotes",
);

export const lookalikeSettings = {
  ...graphSettings,
  /** Ids, or the path of a file that lists them. */
  seeds: idList,
  /** Users who are known not to respond. */
  negatives: idList.optional(),
  /** The key, such as `email`, that the lists hold in the place of ids. */
  match: z.string().optional(),
  /** The advertiser's filter. It restricts the candidates, the negatives and the evaluation. */
  where: z.string().optional(),
  model: modelOrModule(LOOKALIKE_MODELS).optional(),
  /** Where a network's negatives come from. */
  drawNegatives: z.enum(NEGATIVE_DRAWS).optional(),
};

export type LookalikeSettings = z.output<z.ZodObject<typeof lookalikeSettings>>;

/** The network of a model that is one, or is built on one. */
export async function lookalikePlan(settings: LookalikeSettings): Promise<NetworkPlan | undefined> {
  const { model = "auto" } = settings;
  if (model !== "auto" && model !== "ppr" && model !== "deepwalk") {
    return planNetwork(
      {
        ...PLAIN_PLAN,
        model: model === "dual" ? "crossgat" : model,
        fanout: [25, 10],
        dropout: 0.5,
        inputDropout: 0.3,
      },
      settings,
    );
  }
  const unused = (["fanout", "hidden", "heads", "aggregator", "batch"] as const).find(
    (name) => settings[name] !== undefined,
  );
  if (unused)
    throw badInput(
      `The model ${model} does not take the setting ${unused}.`,
      "Drop it, or choose a network: sage, gat, crossgat or dual.",
    );
  return undefined;
}
