import { setImmediate } from "node:timers/promises";
import { GraphkinError } from "../core/errors.js";

interface Waiting<Input, Output> {
  input: Input;
  since: number;
  isCancelled(): boolean;
  resolve(output: Output): void;
  reject(error: unknown): void;
}

export const gaveUp = (): GraphkinError =>
  new GraphkinError("cancelled", "The caller stopped waiting.", "Give it a longer deadline.");

/**
 * While one batch waits for its native thread or for a remote store, the event loop prepares another. But a batch costs
 * as much as several calls, so the second runs only once it would be half full.
 */
const LANES = 2;

interface Queue<Input, Output> {
  waiting: Waiting<Input, Output>[];
  size: number;
  /** The batches that are running or about to. */
  lanes: number;
}

/** Gathers the calls that come while it is busy into one. When it is idle, a call waits only for the turn of the event loop. */
export class Batcher<Input, Output> {
  private readonly queues = new Map<string, Queue<Input, Output>>();

  constructor(
    /** Gives an output for each input. They all have one key. */
    private readonly run: (inputs: Input[]) => Promise<Output[]>,
    private readonly limit: { most: number; sizeOf(input: Input): number },
    private readonly onWait: (seconds: number) => void,
  ) {}

  /** Only inputs with the same key share a batch. */
  add(key: string, input: Input, isCancelled: () => boolean): Promise<Output> {
    return new Promise((resolve, reject) => {
      const queue = this.queues.get(key) ?? { waiting: [], size: 0, lanes: 0 };
      this.queues.set(key, queue);
      queue.waiting.push({ input, isCancelled, resolve, reject, since: performance.now() });
      queue.size += this.limit.sizeOf(input);
      if (this.hasWork(queue, queue.lanes + 1)) void this.drain(key, queue);
    });
  }

  private hasWork({ waiting, size }: Queue<Input, Output>, lanes: number): boolean {
    return lanes === 1 ? waiting.length > 0 : lanes <= LANES && 2 * size >= this.limit.most;
  }

  private async drain(key: string, queue: Queue<Input, Output>): Promise<void> {
    queue.lanes++;
    while (this.hasWork(queue, queue.lanes)) {
      await setImmediate();
      const batch = this.take(queue);
      if (batch.length === 0) continue;
      for (const { since } of batch) this.onWait((performance.now() - since) / 1000);
      try {
        for (const [at, output] of (await this.run(batch.map(({ input }) => input))).entries())
          batch[at].resolve(output);
      } catch (error) {
        for (const { reject } of batch) reject(error);
      }
    }
    if (--queue.lanes === 0) this.queues.delete(key);
  }

  private take(queue: Queue<Input, Output>): Waiting<Input, Output>[] {
    const batch: Waiting<Input, Output>[] = [];
    for (let size = 0; queue.waiting.length > 0 && size < this.limit.most; ) {
      const [next] = queue.waiting.splice(0, 1);
      queue.size -= this.limit.sizeOf(next.input);
      if (next.isCancelled()) next.reject(gaveUp());
      else {
        batch.push(next);
        size += this.limit.sizeOf(next.input);
      }
    }
    return batch;
  }
}
