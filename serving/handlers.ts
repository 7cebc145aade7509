/** What each call does. gRPC and HTTP only carry these. */
import type { Logger } from "pino";
import { sampleSubgraph } from "../graph-store/queries.js";
import type { UpdateInput } from "../loaders/updates/parser.js";
import { instantLookalike } from "../tasks/lookalike/instant.js";
import { Admission } from "./admission.js";
import { type AudienceOrder, streamAudience } from "./audience.js";
import type { LiveStore } from "./live-store.js";
import { tooMuchWaiting } from "./loop/backlog.js";
import { FeedbackLoop } from "./loop/feedback-loop.js";
import type { Reply, Versioned } from "./messages.js";
import type { ModelPool } from "./model-pool.js";
import type { Request } from "./requests.js";
import type { SceneParts } from "./scene-parts.js";
import type { ServedModel } from "./served-model.js";
import type { ScoredRows, TrafficHooks, Treatment } from "./traffic.js";
import { WriterThread } from "./writer-thread.js";

/** One request, as a handler meets it. */
export interface Call {
  id: string;
  /** Whether the caller has stopped waiting; and the same as a signal, which costs more to make. */
  isCancelled(): boolean;
  signal(): AbortSignal;
  /** Sends one part of a streamed reply, and returns once there is room for another. */
  send(part: Reply<"audience">): Promise<void>;
  /** The handler notes here which model answered. */
  model?: string;
}

export class Handlers {
  readonly loop: FeedbackLoop;
  private readonly store: LiveStore;
  private readonly pool: ModelPool;
  private readonly writer: WriterThread;
  private readonly admission = new Admission();

  constructor(
    readonly parts: SceneParts,
    private readonly order: Omit<AudienceOrder, "reference" | "audience">,
    private readonly traffic: TrafficHooks,
    logger?: Logger,
  ) {
    this.store = parts.store;
    this.pool = parts.pool;
    this.writer = new WriterThread(order.store);
    this.loop = new FeedbackLoop({ ...parts, write: (updates) => this.writer.apply(updates), logger });
  }

  score({ model, ids }: Request<"score">, call: Call): Promise<Reply<"score">> {
    return this.fromGraph(model, call, async (served) => ({
      scores: await served.score(ids, call.isCancelled),
      classes: served.needs("nodeScorer", "score").classes?.names,
    }));
  }

  link({ model, pairs }: Request<"link">, call: Call): Promise<Reply<"link">> {
    return this.fromGraph(model, call, async (served) => ({ scores: await served.link(pairs, call.isCancelled) }));
  }

  embed({ model, ids, node }: Request<"embed">, call: Call): Promise<Reply<"embed">> {
    return this.fromGraph(model, call, async (served) => ({
      embeddings: await served.embed(ids, node, call.isCancelled),
    }));
  }

  recall(request: Request<"recall">, call: Call): Promise<Reply<"recall">> {
    return this.withModel(request.model, call, async (served) => ({
      ...served.label,
      ...(await this.parts.calls.stagesFor(call).recall(served, request)),
    }));
  }

  similar({ model, items, ...options }: Request<"similar">, call: Call): Promise<Reply<"similar">> {
    return this.fromGraph(model, call, async (served) => ({
      items: await served.needs("retriever", "similar").similarToAll(items, options),
    }));
  }

  predict(request: Request<"predict">, call: Call): Promise<Reply<"predict">> {
    return this.parts.calls.stagesFor(call).predict(request);
  }

  async recommend(request: Request<"recommend">, call: Call): Promise<Reply<"recommend">> {
    const time = Date.now();
    // With no user, there is no one to keep in a variant, or to join feedback to.
    const treatment = request.user ? this.traffic.treatmentOf(request.scene, request.user) : undefined;
    return this.list(request, call, time, treatment).catch((error: unknown) => {
      treatment?.fail(time);
      throw error;
    });
  }

  private async list(
    request: Request<"recommend">,
    call: Call,
    time: number,
    treatment?: Treatment,
  ): Promise<Reply<"recommend">> {
    const { scenes, pipeline, calls } = this.parts;
    const scene = await scenes.named(request.scene, treatment?.variant);
    let scored: ScoredRows | undefined;
    const stages = calls.stagesFor(call, ({ items = [] }) => (inputs, rows) => {
      scored = scored
        ? { items: [...scored.items, ...items], inputs, rows: [...scored.rows, ...rows] }
        : { items, inputs, rows };
    });
    const { name, concurrency } = scene;
    const outcome = await this.admission.admit(
      name,
      concurrency,
      `The scene ${name} has too many requests in hand.`,
      () => pipeline.run(scene, request, stages),
    );
    const answer = outcome.reply;
    const id = await this.loop.record({ id: call.id, time, scene, variant: treatment?.variant.name, request, outcome });
    const served = { items: answer.items.map((item) => item.id), degraded: answer.degraded };
    const reply = {
      request: treatment?.expose(id, served, time) ?? id,
      experiment: treatment?.experiment ?? "",
      variant: treatment?.variant.name ?? "",
      ...answer,
    };
    if (request.user) this.traffic.log(request, reply, time, scored, outcome.offset);
    return reply;
  }

  async feedback(request: Request<"feedback">): Promise<Reply<"feedback">> {
    if (!(await this.loop.add([request]))) throw tooMuchWaiting();
    return this.traffic.feedback(request);
  }

  async audience(
    { model, allow_unmatched: allowUnmatched, ...rest }: Request<"audience">,
    call: Call,
  ): Promise<undefined> {
    const label = await this.withModel(model, call, async (served) => {
      served.needs("audienceBuilder", "audience");
      return served.label;
    });
    const order = {
      ...this.order,
      reference: `${label.model}@${label.version}`,
      audience: { ...rest, allowUnmatched },
    };
    for await (const users of streamAudience(order, call.signal())) await call.send({ ...label, users });
  }

  lookalike({ allow_unmatched: allowUnmatched, ...rest }: Request<"lookalike">): Promise<Reply<"lookalike">> {
    return this.store.withGraph((graph) => instantLookalike(graph, { ...rest, allowUnmatched }));
  }

  sample({ node, ...options }: Request<"sample">): Promise<Reply<"sample">> {
    return this.store.withGraph((graph) => sampleSubgraph(graph, node, options));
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
    return this.store.unlessDown(() => this.writer.apply(updates as UpdateInput[]));
  }

  async close(): Promise<void> {
    await this.writer.close();
  }

  /** A model's answer that needs the store, with the version that gave it. */
  private fromGraph<T>(
    reference: string,
    call: Call,
    work: (served: ServedModel) => Promise<T>,
  ): Promise<Versioned & T> {
    return this.store.unlessDown(() =>
      this.withModel(reference, call, async (served) => ({ ...served.label, ...(await work(served)) })),
    );
  }

  private async withModel<T>(reference: string, call: Call, work: (served: ServedModel) => Promise<T>): Promise<T> {
    const shared = await this.pool.acquire(reference);
    call.model = shared.value.label.model;
    return shared.releasing(work);
  }
}
