import { z } from "zod";
import { strictKeys } from "../../core/config-file.js";
import { badInput, choices, quoted } from "../../core/errors.js";
import { type Scene, SOURCE_TOP, sceneOf } from "../../serving/config.js";
import { jsonCall } from "../../serving/http/api-calls.js";
import { REQUESTS } from "../../serving/requests.js";
import type { Placement } from "../experiments/experiments.js";
import { traceRules } from "../inspect/rules.js";
import { Trace } from "../inspect/trace.js";
import { ruleChanges } from "./scenes.js";
import type { Site } from "./site.js";

const MAX_TOP = 100;
const name = z.string().min(1).max(200).optional();

const request = strictKeys({
  ...REQUESTS.recommend.shape,
  top: z.int().min(1).max(MAX_TOP).default(20),
  scene: name,
  /** Of the scene's running experiment, in the place of the user's own. */
  variant: name,
  /** A preview: these changes to the rules of the scene's config, outside any experiment. */
  rules: ruleChanges.optional(),
  model: name,
  ranker: name,
})
  .refine(({ user, items }) => Boolean(user || items?.length), "expected a user, or items")
  .refine(
    ({ scene, model }) => (scene === undefined) !== (model === undefined),
    "expected a scene or a recall model, and not both",
  )
  .refine(({ scene, ranker }) => scene === undefined || ranker === undefined, "a scene has its own ranker")
  .refine(({ scene, rules }) => scene !== undefined || rules === undefined, "only a scene has rules");

function variantOf(placement: Placement | undefined, wanted?: string): Placement["variant"] | undefined {
  if (wanted === undefined) return placement?.variant;
  const variants = placement?.experiment.variants ?? [];
  const found = variants.find((each) => each.name === wanted);
  if (found) return found;
  const names = variants.map((each) => each.name);
  const remedy = placement ? choices(wanted, names) : "Leave it out.";
  throw badInput(`No running experiment here has the variant ${quoted(wanted)}.`, remedy);
}

/** A scene of one model. With no ranker, its list is that of the call `recall`. */
const sceneOfModel = (model: string, ranker: string | undefined, top: number): Scene =>
  sceneOf(model, { recall: [{ model, top: ranker === undefined ? top : SOURCE_TOP }], ranker });

export function debugArea(site: Site) {
  const { scenes, pipeline } = site.handlers.parts;
  const explain = jsonCall({
    summary: "Why a user gets a list, from a scene or from a recall model and a ranker. It counts in no experiment.",
    needs: "read",
    request,
    limit: 4,
    async handle({ scene: name, variant: wanted, rules, model = "", ranker, ...asked }, call) {
      const placement = name === undefined || rules ? undefined : site.experiments.place(name, asked.user);
      const variant = variantOf(placement, wanted);
      const scene =
        name === undefined
          ? sceneOfModel(model, ranker, asked.top)
          : await (rules ? scenes.draft(name, rules) : scenes.named(name, variant));
      const trace = new Trace(site, call);
      const outcome = await pipeline.run(scene, { ...asked, scene: scene.name }, trace);
      const { items, degraded, cursor } = outcome.reply;
      const experiment = placement && {
        name: placement.experiment.name,
        variants: placement.experiment.variants.map((each) => each.name),
        assigned: placement.variant.name,
        shown: wanted ?? placement.variant.name,
      };
      return {
        items,
        degraded,
        cursor,
        experiment,
        rules: traceRules(scene, asked.top, outcome),
        recalls: trace.recalls,
        ranker: await trace.ranking(items.map(({ id }) => id)),
      };
    },
  });
  return { explain };
}
