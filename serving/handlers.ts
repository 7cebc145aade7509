/** What each call does. gRPC and HTTP only carry these. */
import { GraphkinError } from "../core/errors.js";
import { instantLookalike } from "../gnn/lookalike/instant.js";
import type { Graph } from "../graph-store/graph.js";
import { sampleSubgraph } from "../graph-store/queries.js";
import { GraphWriter } from "../graph-store/updates/writer.js";
import { applyWith } from "../loaders/updates/apply.js";
import type { UpdateInput } from "../loaders/updates/parser.js";
import type { Prediction } from "../ranking/model.js";
import { type AudienceOrder, streamAudience } from "./audience.js";
import type { CheckedConfig } from "./config.js";
import type { LiveStore } from "./live-store.js";
import type { Reply } from "./messages.js";
import type { ServerMetrics } from "./metrics.js";
import type { ModelPool } from "./model-pool.js";
import { RemoteModels } from "./remote-models.js";
import type { Request } from "./requests.js";
import { Scenes } from "./scenes.js";
import type { ServedModel } from "./served-model.js";

/** One request, as a handler meets it. */
export interface Call {
  /** Whether the caller has stopped waiting; and the same as a signal, which costs more to make. */
  isCancelled(): boolean;
  signal(): AbortSignal;
  /** Sends one part of a streamed reply, and returns once there is room for another. */
  send(part: Reply<"audience">): Promise<void>;
  /** The handler notes here which model answered. */
  model?: string;
}

export class Handlers {
  private readonly remote: RemoteModels;
  private readonly scenes: Scenes;
  private writer?: Promise<GraphWriter>;

  constructor(
    private readonly store: LiveStore,
    private readonly pool: ModelPool,
    private readonly metrics: ServerMetrics,
    private readonly order: Omit<AudienceOrder, "reference" | "top">,
    config: CheckedConfig,
  ) {
    this.remote = new RemoteModels(config.models);
    this.scenes = new Scenes(config.scenes);
  }

  score({ model, ids }: Request<"score">, call: Call): Promise<Reply<"score">> {
    return this.store.unlessDown(() =>
      this.withModel(model, call, async (served) => ({
        ...served.label,
        scores: await served.score(ids, call.isCancelled),
      })),
    );
  }

  recall(request: Request<"recall">, call: Call): Promise<Reply<"recall">> {
    return this.withModel(request.model, call, async (served) => {
      served.expect("recall", "recall");
      try {
        return {
          ...served.label,
          items: await this.store.unlessDown(() => served.recall(request, call.isCancelled)),
          degraded: false,
        };
      } catch (error) {
        if (!(error instanceof GraphkinError && error.code === "unavailable")) throw error;
        this.metrics.degraded.inc({ model: served.label.model });
        return { ...served.label, items: served.fallback(request), degraded: true };
      }
    });
  }

  predict(request: Request<"predict">, call: Call): Promise<Reply<"predict">> {
    if (this.remote.has(request.model)) {
      call.model = request.model;
      return this.remote.predict(request);
    }
    return this.withModel(request.model, call, async (served) => {
      const work = (): Promise<Prediction> => served.predict(request, call.isCancelled);
      return { ...served.label, ...(await (served.readsStore ? this.store.unlessDown(work) : work())) };
    });
  }

  recommend(request: Request<"recommend">, call: Call): Promise<Reply<"recommend">> {
    return this.scenes.recommend(request, {
      recall: (each) => this.recall(each, call),
      predict: (each) => this.predict(each, call),
    });
  }

  async audience({ model, top, where }: Request<"audience">, call: Call): Promise<undefined> {
    const label = await this.withModel(model, call, async (served) => {
      served.expect("audience", "lookalike");
      return served.label;
    });
    const order = { ...this.order, reference: `${label.model}@${label.version}`, top, where };
    for await (const users of streamAudience(order, call.signal())) await call.send({ ...label, users });
  }

  lookalike(request: Request<"lookalike">): Promise<Reply<"lookalike">> {
    return this.withGraph((graph) => instantLookalike(graph, request));
  }

  sample({ node, ...options }: Request<"sample">): Promise<Reply<"sample">> {
    return this.withGraph((graph) => sampleSubgraph(graph, node, options));
  }

  async neighbors({ node, edge, top, ...options }: Request<"neighbors">): Promise<Reply<"neighbors">> {
    const { hops } = await this.sample({
      ...options,
      node,
      path: edge === undefined ? undefined : [edge],
      fanout: [top + 1],
    });
    const neighbors = hops[0].edges.slice(0, top).map(({ src: _, dst, ...rest }) => ({ id: dst, ...rest }));
    return { neighbors, truncated: hops[0].edges.length > top };
  }

  updates({ updates }: Request<"updates">): Promise<Reply<"updates">> {
    return this.store.unlessDown(async () => {
      this.writer ??= GraphWriter.open(this.order.store).catch((error: unknown) => {
        this.writer = undefined;
        throw error;
      });
      return applyWith(await this.writer, updates as UpdateInput[]);
    });
  }

  async close(): Promise<void> {
    this.remote.close();
    await (await this.writer?.catch(() => undefined))?.close();
  }

  private async withModel<T>(reference: string, call: Call, work: (served: ServedModel) => Promise<T>): Promise<T> {
    const shared = await this.pool.acquire(reference);
    call.model = shared.value.label.model;
    return shared.releasing(work);
  }

  private withGraph<T>(work: (graph: Graph) => Promise<T>): Promise<T> {
    return this.store.unlessDown(() =>
      this.store.graph.retain().releasing((graph) => graph.refresh().then(() => work(graph.mustExist()))),
    );
  }
}
