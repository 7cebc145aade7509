import { z } from "zod";
import { strictKeys } from "../../core/config-file.js";
import type { Call } from "../../serving/handlers.js";
import { jsonCall } from "../../serving/http/api-calls.js";
import { type CheckedDefinition, definitionShape, type Experiment } from "../experiments/definition.js";
import { historyOf, tryVariants } from "../experiments/variants.js";
import type { Site } from "./site.js";

const named = strictKeys({ name: z.string().min(1).max(200) });

/** What a variant can be made of. A model that is not served is left out. */
async function partsOf({ registry, pool, config }: Site) {
  const recall = [] as { model: string; channels: string[] }[];
  const feeds: string[] = [];
  const rankers = Object.keys(config.models);
  for (const { name } of await registry.list()) {
    const shared = await pool.acquire(name).catch(() => undefined);
    await shared?.releasing(async ({ open: { model } }) => {
      if (model.retriever) recall.push({ model: name, channels: model.retriever.set.names });
      if (model.feed) feeds.push(name);
      if (model.rowScorer) rankers.push(name);
    });
  }
  return { feeds, recall, rankers };
}

async function start(
  { handlers, pool, experiments }: Site,
  definition: CheckedDefinition,
  call: Call,
): Promise<Experiment> {
  const { recall } = await handlers.parts.scenes.named(definition.scene);
  await tryVariants(definition, handlers.parts, call);
  const shared = await pool.acquire(recall[0].model);
  const history = await shared.releasing(async (served) => historyOf(served, definition.history));
  return experiments.start({ ...definition, history });
}

export function experimentsArea(site: Site) {
  const { handlers, store, experiments, uses } = site;
  /** The registry hears before the caller does. If it cannot now, it will within a second. */
  const declare = (): Promise<void> => uses.declare().catch(() => {});
  /** Another server of the store may still have the scene, so this one says so and stops nothing. */
  const withState = <T extends Experiment>(experiment: T): T & { scene_gone: boolean } => ({
    ...experiment,
    scene_gone: !experiment.stopped && !handlers.parts.scenes.names.includes(experiment.scene),
  });
  return {
    scenes: jsonCall({
      summary: "The scenes, and the feeds, recall models and rankers that a variant can use.",
      needs: "read",
      request: strictKeys({}),
      handle: async () => ({ scenes: handlers.parts.scenes.list(), ...(await partsOf(site)) }),
    }),
    list: jsonCall({
      summary: "Every experiment, newest first.",
      needs: "read",
      request: strictKeys({}),
      handle: async () => ({ experiments: (await store.unlessDown(() => experiments.list())).map(withState) }),
    }),
    show: jsonCall({
      summary: "An experiment's results and its verdict.",
      needs: "read",
      request: named,
      handle: async ({ name }) => withState(await store.unlessDown(() => experiments.results(name))),
    }),
    start: jsonCall({
      summary: "Splits a scene's users between variants, once each has answered a trial request.",
      needs: "admin",
      request: definitionShape,
      handle: (definition, call) => start(site, definition, call).finally(declare),
    }),
    stop: jsonCall({
      summary: "Gives everyone the scene again, and keeps the results as they stand.",
      needs: "admin",
      request: named,
      handle: async ({ name }) => withState(await experiments.stop(name).finally(declare)),
    }),
    remove: jsonCall({
      summary: "Deletes a stopped experiment and its results.",
      needs: "admin",
      request: named,
      handle: ({ name }) => experiments.remove(name).then(() => ({ removed: name })),
    }),
  };
}
