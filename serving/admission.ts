import { GraphkinError } from "../core/errors.js";

/** Counts the requests in hand by kind, so that a flood of one kind leaves room for the others. */
export class Admission {
  private readonly pending = new Map<string, number>();

  /** Runs `work`, or refuses it with `problem` if `limit` of its kind are running. */
  async admit<T>(kind: string, limit: number, problem: string, work: () => Promise<T>): Promise<T> {
    const { pending } = this;
    if ((pending.get(kind) ?? 0) >= limit)
      throw new GraphkinError("overloaded", problem, "Try again shortly, or on another server.");
    pending.set(kind, (pending.get(kind) ?? 0) + 1);
    try {
      return await work();
    } finally {
      pending.set(kind, (pending.get(kind) ?? 1) - 1);
    }
  }
}
