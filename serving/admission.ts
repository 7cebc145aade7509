import { setImmediate, setTimeout } from "node:timers/promises";
import { GraphkinError } from "../core/errors.js";

/** Milliseconds. Requests that keep a server busy for longer are slow or many, or wait for the very work that pauses. */
const BRIEF = 10;

/** Counts the requests in hand by kind, so that a flood of one kind leaves room for the others. */
export class Admission {
  private readonly pending = new Map<string, number>();
  private inHand = 0;
  private busySince = 0;

  /** Runs `work`, or refuses it with `problem` if `limit` of its kind are running. */
  async admit<T>(kind: string, limit: number, problem: string, work: () => Promise<T>): Promise<T> {
    const { pending } = this;
    if ((pending.get(kind) ?? 0) >= limit)
      throw new GraphkinError("overloaded", problem, "Try again shortly, or on another server.");
    pending.set(kind, (pending.get(kind) ?? 0) + 1);
    if (this.inHand++ === 0) this.busySince = performance.now();
    try {
      return await work();
    } finally {
      pending.set(kind, (pending.get(kind) ?? 1) - 1);
      this.inHand--;
    }
  }

  /** For long work on the event loop, between its slices. A request takes several turns, and would meet a slice at each. */
  readonly pause = async (): Promise<void> => {
    await setImmediate();
    const end = this.busySince + BRIEF;
    while (this.inHand > 0 && performance.now() < end) await setTimeout(1);
  };
}
