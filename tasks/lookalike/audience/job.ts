import { z } from "zod";
import { closing } from "../../../core/closing.js";
import { checkShape, strictKeys } from "../../../core/config-file.js";
import { badInput } from "../../../core/errors.js";
import type { Graph } from "../../../graph-store/graph.js";
import { filesOf, listsOf } from "../../../loaders/people/id-list.js";
import { People } from "../../../loaders/people/people.js";
import { sizeShape } from "../../../loaders/people/shortlist.js";
import { Registry } from "../../../training/registry/registry.js";
import type { JobOptions } from "../../task.js";
import { openVersion } from "../../tasks.js";
import { ruleSettings } from "../options.js";
import { AudienceFiles, fileSettings, type LookalikeResult, USUAL_SIZE } from "./files.js";
import { formatOr } from "./table.js";
import { writeUnmatched } from "./unmatched.js";

const audienceJobShape = strictKeys({
  ...ruleSettings,
  ...fileSettings,
  top: sizeShape.optional(),
  /** An earlier file of this audience, to write the changes since. */
  since: z.string().min(1).optional(),
  unmatched: z.string().min(1).optional(),
});

export type AudienceJob = z.input<typeof audienceJobShape>;

/** Cuts a saved model's audience from today's graph. Its size and format are by default those that it was saved with. */
export async function runAudience(
  graph: Graph,
  reference: string,
  job: AudienceJob = {},
  options: JobOptions = {},
): Promise<LookalikeResult> {
  const settings = checkShape(audienceJobShape, job, () => "The audience");
  const { where, exclude, holdout, country, allowUnmatched, unmatched } = settings;
  const { name, version, task, model: opened } = await openVersion(graph, reference, options);
  return closing(opened, async ({ audienceBuilder: model }) => {
    if (!model) throw badInput(`${name} is a ${task} model, and has no audience.`, "Name a lookalike model.");
    const first = model.settings;
    const people = People.of(graph, model.data.type, country ?? first.country);
    if (unmatched !== undefined)
      await writeUnmatched(
        unmatched,
        people,
        listsOf(exclude).map((list) => [list, { purpose: "exclusions" }]),
      );
    const screening = await model.screening({ where, exclude, holdout, country, allowUnmatched });
    const files = new AudienceFiles(people, {
      ...settings,
      ...formatOr(settings, first),
      holdout: screening.rules.holdout,
    });
    await files.prepare([...filesOf(exclude), ...filesOf(unmatched)]);
    const [result] = await files.publish({
      model,
      ranking: await model.rank(),
      screening,
      top: settings.top ?? first.top ?? USUAL_SIZE,
      title: `Lookalike audience: ${name}`,
      models: options.models,
      version: () =>
        Registry.use(options.models, async (registry) => ({ name, version, report: registry.reportOf(name, version) })),
    });
    return result;
  });
}
