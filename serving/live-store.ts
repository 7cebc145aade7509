import { GraphkinError, messageOf } from "../core/errors.js";
import { type Graph, openAnyGraph, openLiveGraph } from "../graph-store/graph.js";
import { Shared } from "./shared.js";

/** The store counts as down once a look at it has gone unanswered for this many ticks. Ticks, unlike the clock, stand still while the process is busy. */
const TICK = 100;
const PATIENCE_TICKS = 6;

/** The graph that a server answers from, and whether its store is within reach. */
export class LiveStore {
  isUp = true;
  /** When a graph that has since been replaced last saw an update. */
  private updatedEarlier?: number;
  /**
   * How to fail each piece of work in hand, and the places that are vacant. The tables that a busy `Set` outgrows would
   * keep every reply alive until the next collection of the whole heap.
   */
  private readonly waiting: ((() => void) | undefined)[] = [];
  private readonly vacant: number[] = [];

  private constructor(
    private readonly address: string | undefined,
    public graph: Shared<Graph>,
    private readonly onChange: (isUp: boolean, reason?: string) => void,
  ) {}

  static async open(address: string | undefined, onChange: LiveStore["onChange"]): Promise<LiveStore> {
    return new LiveStore(address, await LiveStore.share(address), onChange);
  }

  private static async share(address: string | undefined): Promise<Shared<Graph>> {
    const graph = await openLiveGraph(address, openAnyGraph);
    return new Shared(graph, () => graph.close());
  }

  /** When it last saw an update, whoever wrote it. */
  get updatedAt(): number | undefined {
    return this.graph.value.updatedAt ?? this.updatedEarlier;
  }

  /** Reads the latest changes. Returns whether a load has replaced the graph, so that it should be opened again. */
  async look(): Promise<boolean> {
    let ticks = 0;
    const timer = setInterval(() => ++ticks >= PATIENCE_TICKS && this.mark(false, "it does not answer"), TICK);
    try {
      return await this.graph.retain().releasing(async (graph) => {
        const [pointer] = await Promise.all([graph.store.pointer("reader"), graph.refresh()]);
        if (!pointer && graph.exists) throw new Error("it has no graph");
        // What was written while it was away may have left no trace in the log, as after a restart from an old snapshot.
        if (!this.isUp) graph.changes.add(undefined);
        this.mark(true);
        return pointer !== undefined && pointer.generation !== graph.generation;
      });
    } catch (error) {
      this.mark(false, messageOf(error));
      return false;
    } finally {
      clearInterval(timer);
    }
  }

  /** Opens the live graph, has `prepare` get ready for it, and only then answers from it. */
  async reopen(prepare: (graph: Shared<Graph>) => Promise<void>): Promise<void> {
    const next = await LiveStore.share(this.address);
    try {
      await prepare(next);
      const old = this.graph;
      this.updatedEarlier = this.updatedAt;
      this.graph = next.retain();
      await old.release();
    } finally {
      await next.release();
    }
  }

  /** Runs `work` on the graph as it is now, which must exist. */
  withGraph<T>(work: (graph: Graph) => Promise<T>): Promise<T> {
    return this.unlessDown(() =>
      this.graph.retain().releasing((graph) => graph.refresh().then(() => work(graph.mustExist().snapshot()))),
    );
  }

  /** Runs `work`, and fails as soon as the store is known to be down, rather than wait for it. */
  unlessDown<T>(work: () => Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      const fail = (): void =>
        reject(new GraphkinError("unavailable", "The store is out of reach.", "Try again shortly."));
      if (!this.isUp) return fail();
      const working = work();
      const place = this.vacant.pop() ?? this.waiting.length;
      this.waiting[place] = fail;
      working.then(resolve, reject).then(() => {
        this.waiting[place] = undefined;
        this.vacant.push(place);
      });
    });
  }

  private mark(isUp: boolean, reason?: string): void {
    if (isUp !== this.isUp) this.onChange(isUp, reason);
    this.isUp = isUp;
    if (!isUp) for (const fail of this.waiting) fail?.();
  }
}
