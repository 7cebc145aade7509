/** From what was served, and what users did with it, back to the rules, the kept samples and the graph. */

import type { Logger } from "pino";
import { groupBy } from "../../core/arrays.js";
import { hasCode, messageOf } from "../../core/errors.js";
import { within } from "../../core/waiting.js";
import { erasedIndexes } from "../../graph-store/updates/claims.js";
import type { UpdateInput } from "../../loaders/updates/parser.js";
import type { ServedStore } from "../../storage/served/served-store.js";
import type { RecallModel } from "../../tasks/recall/model.js";
import type { Scene } from "../config.js";
import type { Outcome, Sources } from "../list-request.js";
import type { ServerMetrics } from "../metrics.js";
import type { ModelPool } from "../model-pool.js";
import type { Request } from "../requests.js";
import type { Scenes } from "../scenes.js";
import type { Backlog } from "./backlog.js";
import { eventOf, updateOf } from "./events.js";
import { KeptLists } from "./kept-lists.js";
import { newNonce, type Receipt, receiptOf, sceneKeyOf, tagOf } from "./receipt.js";
import type { Visitor } from "./user-histories.js";

/** The longest that a reply waits for its record. */
const PATIENCE = 5000;

export interface LoopParts extends Sources {
  served: ServedStore;
  backlog: Backlog;
  pool: ModelPool;
  scenes: Scenes;
  metrics: ServerMetrics;
  /** Writes to the graph, durably. */
  write(updates: UpdateInput[]): Promise<unknown>;
  logger?: Logger;
}

/** One reply. */
export interface Serving {
  id: string;
  time: number;
  scene: Scene;
  variant?: string;
  request: Request<"recommend">;
  outcome: Outcome;
}

const queueOf = (sceneKey: string): string => `scene ${sceneKey}`;

export class FeedbackLoop {
  private readonly lists: KeptLists;
  private lastFailure = "";
  /** The writes that have outlasted a reply's patience, and are still under way. */
  private overdue = 0;

  constructor(private readonly parts: LoopParts) {
    this.lists = new KeptLists(parts.served);
  }

  /**
   * Returns the id that feedback must name. The record is written before the reply leaves, so that the user's next request
   * and their feedback find it on any server. If it cannot be, the reply goes without.
   */
  async record(serving: Serving): Promise<string> {
    const { id, scene, request, outcome } = serving;
    if (!request.user || !(scene.seen || scene.explore || scene.samples || scene.feedback)) return id;
    const nonce = newNonce();
    const { items, degraded } = outcome.reply;
    const explored = items.flatMap((item) => (item.channel === "explore" ? item.id : []));
    // A list that a stage fell back on is not what the model would have served.
    const mayKeep = scene.samples !== undefined && !degraded && this.lists.hasRoom(scene.name);
    if (items.length === 0 || !(mayKeep || scene.seen || explored.length > 0)) return id + tagOf(scene.name, nonce);
    const place = await this.unlessStuck(() => this.write(serving, nonce, explored, mayKeep));
    return id + tagOf(scene.name, nonce, place);
  }

  /**
   * When it returns true, all of it is stored. It is safe to repeat. Feedback that names no such request is passed over.
   * That of a scene which this server cannot serve waits for one that can, and false says that too much waits already.
   */
  async add(all: readonly Request<"feedback">[]): Promise<boolean> {
    const queues = groupBy(all, ({ request }) => {
      const receipt = receiptOf(request);
      return receipt && queueOf(receipt.sceneKey);
    });
    for (const [queue, some] of queues) {
      if (!queue) continue;
      const isTaken = await this.withScene(queue, (scene, model) => this.take(scene, model, some));
      if (!isTaken && !(await this.parts.backlog.add(queue, some))) return false;
    }
    return true;
  }

  /** Takes the feedback that waits for the scenes which this server can serve. */
  async catchUp(): Promise<void> {
    const { store, backlog } = this.parts;
    for (const queue of await store.unlessDown(() => backlog.queues()))
      await this.withScene(queue, (scene, model) => backlog.drain(queue, (all) => this.take(scene, model, all)));
  }

  /** False, if this server lacks the scene or its model. */
  private withScene(queue: string, work: (scene: Scene, model: RecallModel) => Promise<void>): Promise<boolean> {
    const { store, scenes, pool } = this.parts;
    return store.unlessDown(async () => {
      const name = scenes.names.find((each) => queueOf(sceneKeyOf(each)) === queue);
      if (name === undefined) return false;
      const scene = await scenes.named(name);
      const shared = await pool.acquire(scene.recall[0].model).catch((error: unknown) => {
        if (!hasCode(error, "not-found", "incompatible")) throw error;
      });
      if (!shared) return false;
      return shared.releasing(async ({ open: { model } }) => {
        if (model.retriever) await work(scene, model.retriever);
        return model.retriever !== undefined;
      });
    });
  }

  private async take(scene: Scene, model: RecallModel, all: readonly Request<"feedback">[]): Promise<void> {
    const updates = await Promise.all(all.map((feedback) => this.takeOne(scene, model, feedback)));
    const edges = updates.filter((update) => update !== undefined);
    if (edges.length > 0) await this.writeEdges(edges);
  }

  /** While a write is overdue, as behind a stopped process's lock, no other reply waits to queue behind it. */
  private async unlessStuck<T>(write: () => Promise<T>): Promise<T | undefined> {
    if (this.overdue > 0) return this.noteFailure("an earlier write has not ended");
    const writing = this.parts.store.unlessDown(write).catch((error: unknown) => this.noteFailure(error));
    const ended = await within(
      PATIENCE,
      writing.then((result) => ({ result })),
    );
    if (ended) return ended.result;
    this.overdue++;
    void writing.finally(() => this.overdue--);
  }

  private async write(
    { id, time, scene, variant, request, outcome }: Serving,
    nonce: string,
    explored: string[],
    mayKeep: boolean,
  ) {
    const { histories, explored: counts } = this.parts;
    const { reply, plan, offset } = outcome;
    const types = { user: plan.scope.user.name, item: plan.scope.item.name };
    const visitor = { scene: scene.name, user: request.user, types };
    if (await this.isErased(visitor)) return undefined;
    const limits = mayKeep ? scene.samples : undefined;
    const place = limits && (await this.lists.takePlace(scene.name, limits));
    const writes: Promise<void>[] = [];
    if (plan.seen || explored.length > 0) {
      const items = reply.items.map((item) => item.id);
      writes.push(histories.addShowing(visitor, { nonce, time, items, explored, seen: plan.seen }));
    }
    if (limits && place !== undefined) {
      const list = {
        ...visitor,
        model: reply.models[0].model,
        request: id + tagOf(scene.name, nonce, place),
        time,
        variant,
        context: request.context,
        session: request.items,
        first: offset + 1,
        items: reply.items.map(({ id, channel, score }) => ({ id, channel, score })),
        events: [],
      };
      writes.push(this.lists.keep(place, list, limits));
    }
    await Promise.all(writes);
    for (const item of explored) counts.add(scene.name, types, item, "show");
    this.lastFailure = "";
    return place;
  }

  /** Returns the edge to write, if there is one. */
  private async takeOne(scene: Scene, model: RecallModel, feedback: Request<"feedback">) {
    const { histories, explored } = this.parts;
    const { tag, nonce, place } = receiptOf(feedback.request) as Receipt;
    const { user } = feedback;
    const visitor = { scene: scene.name, user, types: { user: model.target.from, item: model.target.to } };
    if (await this.isErased(visitor)) return undefined;
    const given = eventOf(scene, model, feedback);
    const { time, rewardsExploring } = await histories.addEvent(visitor, nonce, given);
    const event = { ...given, time };
    if (rewardsExploring) explored.add(scene.name, visitor.types, event.item, "click");
    if (place !== undefined) await this.lists.addEvent({ scene: scene.name, place, tag, user }, event);
    return updateOf(model, user, event);
  }

  /** One that the graph refuses would be refused for ever, so it must not hold up the others. */
  private async writeEdges(edges: UpdateInput[]): Promise<void> {
    try {
      await this.parts.write(edges);
    } catch (error) {
      if (!hasCode(error, "bad-input")) throw error;
      if (edges.length === 1) return this.parts.logger?.warn({ reason: error.problem }, "feedback is no valid edge");
      for (const edge of edges) await this.writeEdges([edge]);
    }
  }

  private isErased({ user, types }: Visitor): Promise<boolean> {
    return this.parts.store.graph
      .retain()
      .releasing(async (graph) => (await erasedIndexes(graph, types.user, [user]))[0] !== undefined);
  }

  private noteFailure(error: unknown): undefined {
    const reason = messageOf(error);
    this.parts.metrics.unrecorded.inc();
    if (reason !== this.lastFailure) this.parts.logger?.warn({ reason }, "what was served is not being recorded");
    this.lastFailure = reason;
  }
}
