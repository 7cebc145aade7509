/** A server's lists with no server: the same scenes, rules and models. It records nothing, and is in no experiment. */

import { Closers, closingOnFailure } from "../core/closing.js";
import { checkShape } from "../core/config-file.js";
import { badInput, GraphkinError } from "../core/errors.js";
import type { Relation } from "../core/schema.js";
import type { Graph } from "../graph-store/graph.js";
import { CacheBudget } from "../sampling/cache-budget.js";
import type { JobOptions } from "../tasks/task.js";
import { Registry } from "../training/registry/registry.js";
import { configOf, feedSource, type Scene, type ServerConfig } from "./config.js";
import type { SceneReply } from "./list-request.js";
import { LiveStore } from "./live-store.js";
import type { Messages, Versioned } from "./messages.js";
import { ServerMetrics } from "./metrics.js";
import { ModelPool } from "./model-pool.js";
import { REQUESTS } from "./requests.js";
import { openSceneParts, type SceneParts } from "./scene-parts.js";

export interface SceneOptions extends Omit<JobOptions, "progress"> {
  store?: string;
  /** As for `serve`. */
  config?: string | ServerConfig;
}

export interface OpenScenes {
  /** `scene` may pin a feed's version, as `home@3`. Calls at the same moment share a batch. */
  recommend(request: Messages["recommend"][0]): Promise<SceneReply>;
  /** The version that a scene recalls from first, the edge type that it recommends, and the graph. */
  sourceOf(scene: string): Promise<Versioned & { target: Relation; graph: Graph }>;
  close(): Promise<void>;
}

async function checkedScene(
  { scenes, pipeline }: SceneParts,
  reference: string,
  isConfigured: boolean,
): Promise<Scene> {
  const [, name = reference, version = ""] = (isConfigured ? null : /^(.+)(@\d+)$/.exec(reference)) ?? [];
  let scene = await scenes.named(name);
  if (version) {
    if (!scene.feed) throw badInput(`The scene ${name} is not a feed, so it has no versions.`, `Leave out ${version}.`);
    const feed = scene.feed.replace(/@\d+$/, "") + version;
    scene = { ...scene, feed, recall: feedSource(feed) };
  }
  await pipeline.check(scene);
  return scene;
}

/** Every list comes from the versions that were live at the first call. */
export async function openScenes({
  store: address,
  config: given,
  ...options
}: SceneOptions = {}): Promise<OpenScenes> {
  const config = await configOf(given);
  return closingOnFailure(new Closers(), async (closers) => {
    const registry = closers.add(await Registry.open(options.models));
    const store = await LiveStore.open(address, () => {});
    closers.add({ close: () => store.graph.release() });
    store.graph.value.mustExist();
    const metrics = new ServerMetrics();
    const runtime = { cacheBudget: new CacheBudget(options.cacheBytes), ...options };
    const pool = closers.add(new ModelPool(store, registry, runtime, metrics));
    const parts = closers.add(await openSceneParts({ store, pool, metrics }, config, address));
    const stages = parts.calls.stagesFor({ isCancelled: () => false });
    const scenes = new Map<string, Promise<Scene>>();
    const sceneNamed = (name: string): Promise<Scene> => {
      const scene = scenes.get(name) ?? checkedScene(parts, name, Object.hasOwn(config.scenes, name));
      scenes.set(name, scene);
      return scene;
    };
    const sourceOf: OpenScenes["sourceOf"] = async (name) =>
      (await pool.acquire((await sceneNamed(name)).recall[0].model)).releasing(async (served) => ({
        ...served.label,
        target: served.needs("retriever", "a scene").target,
        graph: store.graph.value,
      }));
    const recommend: OpenScenes["recommend"] = async (asked) => {
      const request = checkShape(REQUESTS.recommend, asked, () => "The request");
      const { reply } = await parts.pipeline.run(await sceneNamed(request.scene), request, stages);
      if (!reply.degraded) return reply;
      throw new GraphkinError(
        "unavailable",
        "The store or the scene's ranker is out of reach.",
        "Run it again once both answer.",
      );
    };
    return { recommend, sourceOf, close: () => closers.close() };
  });
}
