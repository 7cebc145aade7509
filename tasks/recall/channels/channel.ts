import type { IndexSet } from "../../../core/index-set.js";
import { floats } from "../../../core/slabs.js";
import type { Tape } from "../../../core/tape.js";
import type { Visibility } from "../../../sampling/sample-spec.js";
import type { FreshRows } from "../counts/fresh-pairs.js";
import type { Events } from "../events.js";
import type { SparseScores } from "./sparse-scores.js";

/** The few items that pass a filter. */
export interface Among {
  /** For each slot, 1 if it is one of them. Those past its end are not. */
  readonly mask: Uint8Array;
  /** The same in ascending order. It is another array once they have changed. */
  readonly slots: Int32Array;
}

/** Which items one user may be given. */
export interface Screen {
  /** How many of a channel's best to read at first, to find `count` that are allowed. */
  depthFor(count: number): number;
  /** The first `count` of `slots` that are allowed, in their order. */
  allowed(slots: Int32Array, count?: number): Promise<Int32Array>;
  /** Where they are few and known, the items that pass the request's filters. */
  readonly among?: Among;
}

/** What one channel makes of the items, for one user. Items go by their slots in the `Catalogue`. */
export interface Scores {
  /** Its best items, best first. There are fewer only if it has no more. */
  top(count: number, among?: Among): Int32Array;
  of(slots: Int32Array): Float32Array;
}

export interface ChannelScores extends Scores {
  /** It puts its reads of long rows on `tape`. Once that has run, the result gives a column for each of the channel's signals. */
  signals(slots: Int32Array, tape: Tape): () => Float32Array[];
  /** Its candidates, for a channel whose best are not simply the first of `top` that are allowed. There may be more than `count`. */
  candidates?(count: number, screen: Screen): Promise<Int32Array>;
}

/** One user, as the channels see them. */
export interface Asker {
  /** -1 for someone of whom only a session is known. */
  user: number;
  /** Its items are today's indexes. */
  history: Events;
  /** The slot of each of those. */
  slots: Int32Array;
  /** The slots of the items that the user dislikes. */
  dislikes: Int32Array;
  /** The slots that may not be put forward, whatever the request's filters. */
  barred: IndexSet;
  /** The share of the user's friends who have each item. */
  friends?: SparseScores;
}

/** What the channels share about a batch of users. */
export interface Asked {
  askers: Asker[];
  visibility: Visibility;
  /** Whether the histories are just what the store has. */
  isStored: boolean;
  /** How many candidates each channel will be asked for. */
  depth: number;
  /** This and the askers' `friends` are read while the channels are asked, and are there once one is called for a row. */
  fresh?: FreshRows;
}

/** An input of the blend. NaN stands for a value that an item does not have. */
export interface Signal {
  name: string;
  /** Its weight until validation says otherwise. */
  prior?: number;
  /** Its weight is never below this. */
  least?: number;
  /** A lower value counts as this. */
  lowest?: number;
  /** Whether more of it may lower an item. Otherwise the blend is monotone in it. */
  isFree?: boolean;
}

export interface Channel {
  /** The first rises with the channel's score. */
  readonly signals: readonly Signal[];
  /** For each asker, a function that is called only if the channel is wanted. */
  ask(asked: Asked): Promise<(row: number) => ChannelScores>;
  /** How alike each item is to those of a basket, from 0 to 1. */
  alike?(basket: Int32Array, fresh?: FreshRows): Promise<Scores>;
}

export function mapped(values: Float32Array, change: (value: number) => number): Float32Array {
  const changed = floats(values.length);
  for (let at = 0; at < changed.length; at++) changed[at] = change(values[at]);
  return changed;
}

export const filled = ({ length }: Int32Array, value: number): Float32Array => floats(length).fill(value);
