/** What a load asks of the processes that share it. All make the same calls in the same order. A `Team` is one. */
export interface LoadTeam {
  readonly rank: number;
  readonly size: number;
  /** This worker's part of `count` things, from `start` up to `end`. */
  shard(count: number): { start: number; end: number };
  /** Every worker's value, by rank. */
  meet<T>(topic: string, value: T): Promise<T[]>;
  /** Gives each worker its own bytes, and returns those that each had for this one. */
  deal(topic: string, parts: readonly Uint8Array[]): Promise<Uint8Array[]>;
  /** Runs `work`, which then has succeeded on every worker or fails on every one. */
  together<T>(work: () => Promise<T>): Promise<T>;
}

export const ONE_LOADER: LoadTeam = {
  rank: 0,
  size: 1,
  shard: (count) => ({ start: 0, end: count }),
  meet: async (_, value) => [value],
  deal: async (_, parts) => [...parts],
  together: (work) => work(),
};
