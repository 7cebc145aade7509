import { LRUCache } from "lru-cache";
import { z } from "zod";
import { strictKeys } from "../../core/config-file.js";
import { hasCode, messageOf } from "../../core/errors.js";
import { jsonCall } from "../../serving/http/api-calls.js";
import { taskNamed } from "../../tasks/tasks.js";
import { splitReference } from "../../training/registry/names.js";
import { checkModelName, type Manifest, type ModelSummary, Registry } from "../../training/registry/registry.js";
import type { Review } from "../../training/registry/review.js";
import { readPart } from "../../training/registry/saved-format.js";
import type { Site } from "./site.js";

/** What a list shows of a version. One that cannot be read has only its `problem`. */
export interface VersionLine {
  version: number;
  task?: string;
  created?: string;
  verdict?: string;
  problem?: string;
}

const name = z.string().min(1).max(200);
const model = name.describe("NAME for the live version, or NAME@3");
const conditions = {
  expect: z.int().min(0).optional().describe("The version that must be live now, or 0 for none"),
  force: z.boolean().default(false),
};

const gateOf = (review: Review | undefined) => review && { refused: review.isRefused, text: review.text };

function verdictOf(manifest: Manifest): string {
  const task = taskNamed(manifest.task);
  return task.verdict({ evaluation: readPart(task.format, "metrics", manifest) });
}

export function modelsArea({ registry, pool, queue }: Site) {
  // On Redis, a registry keeps a copy of each file that it has read until it is closed.
  const reading = <T>(work: (registry: Registry) => Promise<T>): Promise<T> => Registry.use(queue.site.models, work);
  const lines = new LRUCache<string, VersionLine>({ max: 5000, ttl: 600_000 });

  async function lineOf(from: Registry, name: string, version: number): Promise<VersionLine> {
    try {
      const manifest = await from.manifest(`${name}@${version}`);
      const line = { version, task: manifest.task, created: manifest.created, verdict: verdictOf(manifest) };
      lines.set(`${name}@${version}`, line);
      return line;
    } catch (error) {
      if (hasCode(error, "unavailable")) throw error;
      return { version, problem: messageOf(error) };
    }
  }

  async function linesOf(wanted: [name: string, version: number][]): Promise<VersionLine[]> {
    const known = wanted.map((each) => lines.get(each.join("@")));
    if (known.every((line) => line !== undefined)) return known;
    return reading((from) => Promise.all(wanted.map((each, at) => known[at] ?? lineOf(from, ...each))));
  }

  const stateOf = ({ name, live, versions, unloaded }: ModelSummary) => ({
    name,
    live,
    latest: versions[versions.length - 1],
    versions: versions.length,
    unloaded: unloaded ?? false,
    ...pool.stateOf(name, live),
  });

  async function existing(name: string): Promise<ModelSummary> {
    checkModelName(name);
    const summary = await registry.summary(name);
    return summary.versions.length > 0 ? summary : registry.resolve(name);
  }

  /** The reply waits until this process serves what the change asks for. Others follow by themselves. */
  async function changing(work: (registry: Registry) => Promise<ModelSummary>) {
    const summary = await reading(work);
    await pool.sync();
    return stateOf(summary);
  }

  const list = jsonCall({
    summary: "Every model, with its live version and whether that is being served.",
    needs: "read",
    request: strictKeys({}),
    async handle() {
      const all = (await registry.list()).map(stateOf);
      const shown = await linesOf(all.map((each) => [each.name, each.live ?? each.latest]));
      return { models: shown.map(({ version: _, ...line }, at) => ({ ...line, ...all[at] })) };
    },
  });
  const versions = jsonCall({
    summary: "A page of one model's versions, the latest first.",
    needs: "read",
    request: strictKeys({ name, offset: z.int().min(0).default(0), limit: z.int().min(1).max(100).default(25) }),
    async handle({ name, offset, limit }) {
      const summary = await existing(name);
      const page = summary.versions.toReversed().slice(offset, offset + limit);
      const shown = await linesOf(page.map((version) => [name, version]));
      const reviews = await registry.reviews.of(name);
      const { uses } = await registry.uses.read();
      return {
        ...stateOf(summary),
        previous: await registry.previous(summary),
        shadow: (await registry.shadows.plans()).get(name)?.version,
        used_by: [...new Set(uses.flatMap(({ model, user }) => (splitReference(model).name === name ? user : [])))],
        total: summary.versions.length,
        versions: shown.map((line) => ({ ...line, gate: gateOf(reviews[line.version]) })),
      };
    },
  });
  const show = jsonCall({
    summary: "A version's state, job and metrics and, if asked for, its report as HTML.",
    needs: "read",
    request: strictKeys({ model, report: z.boolean().default(false) }),
    async handle(request) {
      const { manifest, report } = await reading((from) => from.describe(request.model));
      const { name, version, task, created, job, metrics } = manifest;
      const { live, serving, unloaded, refusal } = stateOf(await registry.summary(name));
      const gate = gateOf((await registry.reviews.of(name))[version]);
      const results = await registry.shadows.results(name);
      const shadow = results && { ...results, refusal: pool.stateOf(name, results.version).refusal };
      const state = { live, serving, unloaded, refusal, gate, shadow };
      const verdict = verdictOf(manifest);
      return {
        name,
        version,
        ...state,
        task,
        created,
        verdict,
        job,
        metrics,
        report: request.report ? report : undefined,
      };
    },
  });
  const promote = jsonCall({
    summary: "Makes a version live.",
    needs: "admin",
    request: strictKeys({ model: name.describe("NAME@3, or NAME for the latest version"), ...conditions }),
    handle: (request) => changing((from) => from.promote(request.model, request)),
  });
  const rollback = jsonCall({
    summary: "Returns to the version that was live before.",
    needs: "admin",
    request: strictKeys({ name, ...conditions }),
    handle: (request) => changing((from) => from.rollback(request.name, request)),
  });
  const shadow = jsonCall({
    summary: "Has a version score a share of the live one's requests, behind the reply. `show` gives the results.",
    needs: "admin",
    request: strictKeys({
      model: name.describe("NAME@3, or NAME for the latest version"),
      share: z.number().min(0).max(1).describe("0 stops it"),
    }),
    handle: ({ model, share }) =>
      changing((from) => from.shadow(model, share).then(() => from.summary(splitReference(model).name))),
  });
  const switching = (isUnloaded: boolean, summary: string) =>
    jsonCall({
      summary,
      needs: "admin",
      request: strictKeys({ name }),
      handle: ({ name }) => existing(name).then(() => changing((from) => from.setUnloaded(name, isUnloaded))),
    });
  const load = switching(false, "Has every server serve a model again.");
  const unload = switching(true, "Has every server free a model and refuse its calls, until it is loaded again.");
  const remove = jsonCall({
    summary: "Deletes a version, or every version of a model. A live version needs `force`.",
    needs: "admin",
    request: strictKeys({ model: name.describe("NAME@3, or NAME for all"), ...conditions }),
    async handle(request) {
      const removed = await registry.remove(request.model, request.force, request.expect);
      await pool.sync();
      return { removed };
    },
  });
  return { list, versions, show, promote, rollback, shadow, load, unload, delete: remove };
}
