import type { Version } from "../training/registry/registry.js";
import type { RunOptions } from "./resuming.js";

export interface TrainOptions extends RunOptions {
  /** Serves where the job sets none. */
  seed?: number;
  /** False makes the version live however it compares. */
  gate?: boolean;
  /** For a job that learns from a stream: wait for more, until `signal`. */
  follow?: boolean;
  /** Milliseconds from one new version to the next. */
  interval?: number;
  /** How many of the versions that this makes are kept. */
  keep?: number;
  signal?: AbortSignal;
  /** Hears that a stream has moved on to a later graph than the one that it was given, which may then be closed. */
  onGraphLeft?(): Promise<void>;
  onRound?(round: FollowRound): void;
}

export interface FollowRound {
  outcome: "promoted" | "rejected" | "waiting";
  verdict: string;
  version?: number;
}

export interface TrainResult extends Version {
  task: string;
  verdict: string;
  metrics: object;
}
