/** All that making lists takes, opened once: for a server, and for a batch. */
import type { Logger } from "pino";
import { closingOnFailure } from "../core/closing.js";
import { messageOf } from "../core/errors.js";
import { DEFAULT_STORE } from "../graph-store/store.js";
import { openStorage } from "../storage/open.js";
import { ServedStore } from "../storage/served/served-store.js";
import type { ModelSummary, Registry } from "../training/registry/registry.js";
import type { CheckedConfig, Scene } from "./config.js";
import type { Sources } from "./list-request.js";
import { Backlog } from "./loop/backlog.js";
import { ExploreCounts } from "./loop/explore-counts.js";
import { UserHistories } from "./loop/user-histories.js";
import type { ServerMetrics } from "./metrics.js";
import type { ModelPool } from "./model-pool.js";
import { Pipeline } from "./pipeline.js";
import { Scenes } from "./scenes.js";
import { ModelCalls } from "./stages.js";

export interface SceneParts extends Sources {
  pool: ModelPool;
  metrics: ServerMetrics;
  served: ServedStore;
  backlog: Backlog;
  scenes: Scenes;
  pipeline: Pipeline;
  calls: ModelCalls;
  close(): Promise<void>;
}

/** `address` is the store's. */
export async function openSceneParts(
  { store, pool, metrics }: Pick<SceneParts, "store" | "pool" | "metrics">,
  config: CheckedConfig,
  address: string = DEFAULT_STORE,
): Promise<SceneParts> {
  return closingOnFailure(openStorage(address, "records"), async (storage) => {
    const scenes = new Scenes(config.scenes, pool, storage.records);
    await scenes.refresh();
    const calls = new ModelCalls(store, pool, metrics, config.models);
    const served = new ServedStore(address);
    const sources = { store, histories: new UserHistories(served), explored: new ExploreCounts(served) };
    const pipeline = new Pipeline(sources, pool, Object.keys(config.models));
    const close = async (): Promise<void> => {
      calls.close();
      await Promise.all([served.close(), storage.close()]);
    };
    return { ...sources, pool, metrics, served, backlog: new Backlog(served, store), scenes, pipeline, calls, close };
  });
}

/** Whether the registry has a model of the scene that cannot be loaded now, as one that is unloaded or damaged. */
async function waitsForModel({ pool }: SceneParts, known: ModelSummary[], { recall, ranker }: Scene): Promise<boolean> {
  for (const reference of [...recall.map(({ model }) => model), ...(ranker ? [ranker] : [])]) {
    const exists = known.some(
      ({ name, versions }) => name === reference || versions.some((each) => `${name}@${each}` === reference),
    );
    if (
      exists &&
      !(await pool.acquire(reference).then(
        (model) => model.release().then(() => true),
        () => false,
      ))
    )
      return true;
  }
  return false;
}

/**
 * Refuses a config with a wrong name in a scene. What the running server's console can put right is only logged: a site
 * with no graph or no model yet, a version that cannot be loaded, and rules that were saved there.
 */
export async function checkScenes(
  parts: SceneParts,
  registry: Registry,
  config: CheckedConfig,
  logger?: Logger,
): Promise<void> {
  const { store, scenes, pipeline } = parts;
  const warn = (scene: string) => (error: unknown) =>
    void logger?.warn({ scene, reason: messageOf(error) }, "a scene is not ready");
  const known = await registry.list();
  const isNew = !store.graph.value.exists || known.length === 0;
  for (const scene of isNew ? [] : Object.values(config.scenes))
    await pipeline.check(scene).catch(async (error: unknown) => {
      if (!(await waitsForModel(parts, known, scene))) throw error;
    });
  for (const name of scenes.names) {
    const absent = await pipeline.check(await scenes.named(name)).catch(warn(name));
    if (absent?.length) logger?.warn({ scene: name, items: absent }, "the graph does not have these pinned items");
  }
}
