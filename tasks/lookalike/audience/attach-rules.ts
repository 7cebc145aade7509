import { z } from "zod";
import { checkShape, strictKeys } from "../../../core/config-file.js";
import { option } from "../../../core/controls.js";
import { badInput } from "../../../core/errors.js";
import { idBatches } from "../../../gnn/id-mapping.js";
import type { Graph } from "../../../graph-store/graph.js";
import { writeAttachedRules } from "../../../loaders/people/attached-rules.js";
import { listsOf } from "../../../loaders/people/id-list.js";
import { matchList } from "../../../loaders/people/lists.js";
import { People } from "../../../loaders/people/people.js";
import { type ListRule, ruleOf, tightened } from "../../../loaders/people/rules.js";
import { DEFAULT_MODELS, Registry } from "../../../training/registry/registry.js";
import { readSaved } from "../../../training/registry/saved-format.js";
import type { JobOptions } from "../../task.js";
import { lookalikeFormat } from "../format.js";
import { ruleSettings } from "../options.js";

const { where: _, ...attachable } = ruleSettings;
const attachShape = strictKeys({ ...attachable, none: z.boolean().optional() });

export type AttachJob = z.input<typeof attachShape>;

/** Tells a lookalike version that was saved without its rules what they were, in the place of any earlier statement. */
export async function attachRules(
  graph: Graph,
  reference: string,
  job: AttachJob,
  { models = DEFAULT_MODELS, progress }: JobOptions = {},
): Promise<{ name: string; version: number }> {
  const { none = false, country, ...stated } = checkShape(attachShape, job, () => "The rules");
  if (none === (listsOf(stated.exclude).length > 0 || stated.holdout !== undefined))
    throw badInput(
      none ? "The version is said to have rules, and to have none." : "No rules were given.",
      `Give ${option("exclude")} and ${option("holdout")} as it was trained with, or else ${option("none")}.`,
    );
  const saved = await Registry.use(models, (registry) => registry.load(reference));
  const { name, version, task } = saved;
  const state = task === "lookalike" ? readSaved(lookalikeFormat, saved).state : undefined;
  if (!state || state.rules)
    throw badInput(
      `Version ${version} of ${name} ${state ? "has its rules already" : "is not a lookalike model"}.`,
      "To keep more people out of every audience, put them on the suppression list.",
    );
  const people = People.of(graph, state.graph.plan.node, country);
  const lists: ListRule[] = [];
  for (const kind of ["seeds", "negatives"] as const) {
    const ids = [...idBatches(state[kind])].flat().filter(Boolean);
    if (ids.length > 0) lists.push(ruleOf(kind, await matchList(people, ids, { purpose: "seeds", match: "id" })));
  }
  const rules = await tightened(people, { lists }, { ...stated, progress });
  await writeAttachedRules(models, saved, { rules, country });
  return { name, version };
}
