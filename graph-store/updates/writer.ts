import { closingOnFailure } from "../../core/closing.js";
import { Mutex } from "../../core/mutex.js";
import { poll } from "../../core/waiting.js";
import { Graph } from "../graph.js";
import { readMeta } from "../meta.js";
import { Store } from "../store.js";
import { applyBatch } from "./batch.js";
import { trimLog } from "./change-log.js";
import type { Outcome, Update } from "./update.js";

const TRIM_INTERVAL = 5000;
/** A batch is worked out in memory, and on the embedded store it keeps other writers waiting. */
const MAX_BATCH = 32_768;

/** Hears of a batch that erases someone, while the graph still knows them. If it throws, nothing is written. */
export type BeforeErase = (graph: Graph, updates: readonly Update[]) => Promise<void>;

/** Writes updates to whichever generation is live. Calls take turns. */
export class GraphWriter {
  private readonly turns = new Mutex();
  private trimmed = 0;
  private hasFailed = false;

  private constructor(
    private readonly store: Store,
    public graph: Graph,
    private readonly beforeErase?: BeforeErase,
  ) {}

  static async open(address?: string, beforeErase?: BeforeErase): Promise<GraphWriter> {
    return closingOnFailure(
      Store.at(address),
      async (store) => new GraphWriter(store, await Graph.open(store, "writer"), beforeErase),
    );
  }

  /** When it returns, readers see the updates. A power cut, or on Redis a failover, can still lose them. */
  write(updates: readonly Update[]): Promise<Outcome> {
    return this.onLive(async ({ records, meta }) => {
      if (updates.some(({ op }) => op === "erase")) await this.beforeErase?.(this.graph, updates);
      // A batch that failed may have changed this copy of the schema and not the stored one.
      if (this.hasFailed) Object.assign(meta, { isUpdated: undefined }, await readMeta(records));
      this.hasFailed = true;
      const outcome: Outcome = { applied: 0, stale: 0, erased: 0 };
      for (let first = 0; first < updates.length; first += MAX_BATCH) {
        const part = await applyBatch(this.graph, updates.slice(first, first + MAX_BATCH), Date.now());
        for (const key of ["applied", "stale", "erased"] as const) outcome[key] += part[key];
      }
      this.hasFailed = false;
      if (Date.now() - this.trimmed > TRIM_INTERVAL) {
        this.trimmed = Date.now();
        if (await trimLog(records, meta.retention)) this.trimmed = 0;
      }
      return outcome;
    });
  }

  /** When it returns, the updates are flushed, or on the replicas. */
  writeDurably(updates: readonly Update[]): Promise<Outcome> {
    return poll(async () => {
      const epoch = await this.store.engine.epoch();
      const outcome = await this.write(updates);
      await this.graph.records.confirm();
      return (await this.store.engine.epoch()) === epoch && outcome;
    });
  }

  /** Runs `work`, and again on the next generation if a load has replaced this one, since that may not have carried it over. */
  onLive<T>(work: (graph: Graph) => Promise<T>): Promise<T> {
    return this.turns.run(async () => {
      for (;;) {
        const value = await work(this.graph);
        if (await this.store.isLive(this.graph.generation)) return value;
        const replaced = this.graph;
        this.graph = await Graph.open(this.store, "writer");
        await replaced.close();
      }
    });
  }

  async close(): Promise<void> {
    await this.turns.idle();
    await this.graph.close();
    await this.store.close();
  }
}
