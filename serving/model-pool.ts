import { LRUCache } from "lru-cache";
import type { Logger } from "pino";
import { GraphkinError, hasCode, messageOf } from "../core/errors.js";
import { release } from "../core/large-arrays.js";
import { Mutex } from "../core/mutex.js";
import type { Graph } from "../graph-store/graph.js";
import type { JobOptions } from "../tasks/task.js";
import { openVersion } from "../tasks/tasks.js";
import { type ModelSummary, parseReference, type Registry } from "../training/registry/registry.js";
import { collectLater } from "./garbage-collection.js";
import type { LiveStore } from "./live-store.js";
import type { ServerMetrics } from "./metrics.js";
import { ServedModel } from "./served-model.js";
import { Shadow } from "./shadow.js";
import { Shared } from "./shared.js";

const MAX_PINNED = 2;
/** A version that was refused is tried again after this, in case the cause has passed. */
const RETRY_AFTER = 30_000;
const SHADOW_COUNT_INTERVAL = 1000;

/** The versions that a server has loaded. A new one is loaded and warmed beside the old, and then takes its place. */
export class ModelPool {
  private readonly live = new Map<string, Shared<ServedModel>>();
  private readonly pinned = new LRUCache<string, Shared<ServedModel>>({
    max: MAX_PINNED,
    dispose: (model) => void model.release(),
  });
  private readonly refusals = new LRUCache<string, GraphkinError>({ max: 100, ttl: RETRY_AFTER });
  /** For each name, how often erasures had rewritten its versions when they were loaded. */
  private readonly revisions = new Map<string, number>();
  private readonly shadows = new Map<string, Shadow<ServedModel>>();
  private shadowsCounted = 0;
  private readonly turns = new Mutex();

  constructor(
    private readonly store: LiveStore,
    private readonly registry: Registry,
    private readonly options: JobOptions,
    private readonly metrics: ServerMetrics,
    private readonly logger?: Logger,
  ) {}

  /** The version that a reference names, for the caller to release. */
  async acquire(reference: string): Promise<Shared<ServedModel>> {
    const { name, version } = parseReference(reference);
    const find = (): Shared<ServedModel> | undefined => {
      const live = this.live.get(name);
      return version === undefined || live?.value.label.version === version
        ? live
        : this.pinned.get(`${name}@${version}`);
    };
    const found = find();
    if (found) return found.retain();
    const resolved = await this.registry.resolve(reference);
    if (resolved.unloaded)
      throw new GraphkinError(
        "not-found",
        `The model ${name} has been unloaded.`,
        "Load it on the console's Models page, or with /v1/models/load.",
      );
    return this.turns.run(async () => {
      const model = find() ?? (await this.load(this.store.graph, name, resolved.version));
      if (version === undefined) this.swap(name, model);
      else if (model !== find()) this.pinned.set(`${name}@${version}`, model);
      return model.retain();
    });
  }

  /** The live versions that are loaded. They are not held. */
  get served(): ServedModel[] {
    return Array.from(this.live.values(), ({ value }) => value);
  }

  /** The version that answers for a name, and why the live one does not, if it was refused. */
  stateOf(name: string, live: number | undefined): { serving?: number; refusal?: string } {
    return {
      serving: this.live.get(name)?.value.label.version,
      refusal: this.refusals.get(`${name}@${live}`)?.message,
    };
  }

  /** Follows the registry. A live version that cannot be loaded leaves the old one in its place. */
  sync(): Promise<void> {
    return this.turns.run(async () => {
      const all = (await this.registry.list()).filter(({ unloaded }) => !unloaded);
      for (const name of this.live.keys())
        if (!all.some((each) => each.name === name && each.live !== undefined)) this.swap(name, undefined);
      for (const key of [...this.pinned.keys()])
        if (!all.some(({ name, versions }) => versions.some((version) => key === `${name}@${version}`)))
          this.pinned.delete(key);
      for (const { name, live, revisions = 0 } of all) {
        const isRewritten = revisions !== (this.revisions.get(name) ?? 0);
        if (isRewritten)
          for (const key of [...this.pinned.keys()]) if (key.startsWith(`${name}@`)) this.pinned.delete(key);
        if (isRewritten) this.dropShadow(name);
        const isCurrent = live === undefined || (!isRewritten && this.live.get(name)?.value.label.version === live);
        const model = isCurrent ? undefined : await this.load(this.store.graph, name, live).catch(() => undefined);
        if (model) this.swap(name, model);
        if (isCurrent || model) this.revisions.set(name, revisions);
      }
      await this.syncShadows(all);
    });
  }

  /** Moves every model to the graph that is live now. One that does not fit it is unloaded, since the old graph takes no more updates. */
  moveOver(): Promise<void> {
    return this.turns.run(() =>
      this.store.reopen(async (graph) => {
        this.refusals.clear();
        for (const name of [...this.shadows.keys()]) this.dropShadow(name);
        for (const [name, { value }] of [...this.live]) {
          const keepsOld = (error: GraphkinError): undefined => {
            if (error.code === "unavailable") throw error;
          };
          this.swap(name, await this.load(graph, name, value.label.version).catch(keepsOld));
        }
        this.pinned.clear();
      }),
    );
  }

  async renewFallbacks(): Promise<void> {
    for (const model of this.live.values()) await model.retain().releasing((served) => served.renewFallback());
  }

  close(): Promise<void> {
    return this.turns.run(async () => {
      this.pinned.clear();
      for (const name of [...this.shadows.keys()]) this.dropShadow(name);
      await Promise.all([...this.live.values()].map((model) => model.release()));
    });
  }

  private async syncShadows(all: readonly ModelSummary[]): Promise<void> {
    const plans = await this.registry.shadows.plans();
    for (const [name, { plan }] of [...this.shadows])
      if (plans.get(name)?.started !== plan.started || !this.live.has(name)) this.dropShadow(name);
    for (const { name } of all) {
      const plan = plans.get(name);
      const live = this.live.get(name)?.value;
      if (!plan || !live) continue;
      if (!this.shadows.has(name)) {
        const candidate = await this.load(this.store.graph, name, plan.version, false).catch(() => undefined);
        if (candidate) this.shadows.set(name, new Shadow(plan, candidate));
      }
      live.shadow = this.shadows.get(name);
    }
    if (Date.now() - this.shadowsCounted < SHADOW_COUNT_INTERVAL) return;
    this.shadowsCounted = Date.now();
    for (const [name, shadow] of this.shadows) {
      const counts = shadow.takeCounts();
      if (counts) await this.registry.shadows.add(name, shadow.plan, counts);
    }
  }

  private dropShadow(name: string): void {
    const live = this.live.get(name)?.value;
    if (live) live.shadow = undefined;
    this.shadows
      .get(name)
      ?.candidate.release()
      .catch(() => {});
    this.shadows.delete(name);
  }

  private swap(name: string, model: Shared<ServedModel> | undefined): void {
    const old = this.live.get(name);
    if (old === model) return;
    if (old) old.value.shadow = undefined;
    if (model) this.live.set(name, model);
    else this.live.delete(name);
    if (model) this.metrics.versions.set({ model: name }, model.value.label.version);
    else this.metrics.versions.remove({ model: name });
    this.logger?.info({ model: name, version: model?.value.label.version }, model ? "serving" : "unloaded");
    old?.release().catch(() => {});
  }

  /** A shadow's stages are not timed, or they would count as the live version's. */
  private async load(
    graph: Shared<Graph>,
    name: string,
    version: number,
    isTimed = true,
  ): Promise<Shared<ServedModel>> {
    const reference = `${name}@${version}`;
    const refusal = this.refusals.get(reference);
    if (refusal) throw refusal;
    let served: ServedModel | undefined;
    graph.retain();
    const close = async (): Promise<void> => {
      collectLater();
      await served?.open.model.close();
      for (const array of served?.open.weights ?? []) {
        release(array.deref());
        await this.options.pause?.();
      }
      served = undefined;
      await graph.release();
    };
    try {
      served = new ServedModel(
        await openVersion(graph.value, reference, this.options),
        graph.value,
        isTimed ? this.metrics : undefined,
      );
      await served.warm(this.options.pause);
      return new Shared(served, close);
    } catch (cause) {
      await close();
      const isPassing = hasCode(cause, "unavailable");
      const error = isPassing
        ? cause
        : new GraphkinError("incompatible", `Version ${version} of ${name} cannot be served.`, messageOf(cause));
      if (!isPassing) this.refusals.set(reference, error);
      this.metrics.refused.inc({ model: name });
      this.logger?.error({ model: name, version, reason: messageOf(cause) }, "refused");
      throw error;
    }
  }
}
