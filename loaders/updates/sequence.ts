/**
 * What ingest remembers of a partition from one message to the next. Two changes to a row often have one timestamp, as
 * all in a transaction do, and the later time wins; so each gets a time just after the one before it. The memory is
 * saved beside the partition's offset, so that a restart between two messages changes nothing.
 */

import { DAY } from "../../core/time.js";
import { STEP } from "./times.js";

/** How far a producer's clock may step back, with the partition's order still counting for more. */
const SKEW = 1000;
/** `deleted` is one of these, or else `KEY` plus the hash of the key that the last message deleted. */
const DELETED = { never: 0, earlier: 1, key: 2 };

/** Whole numbers, which a store keeps as marks. `clock` counts steps. */
export interface SequenceState {
  clock: number;
  deleted: number;
}

export class Sequence {
  private last = 0;
  private deleted: number;

  /** `saved` is the state at the offset `savedAt`, which a replay starts before. */
  constructor(
    private saved: SequenceState | undefined,
    private readonly savedAt: number,
  ) {
    this.deleted = saved?.deleted ?? DELETED.never;
  }

  get state(): SequenceState {
    return { clock: Math.max(this.saved?.clock ?? 0, this.last / STEP), deleted: this.deleted };
  }

  get hasBegun(): boolean {
    return this.last > 0 || (this.saved?.clock ?? 0) > 0;
  }

  get hasDeletes(): boolean {
    return this.deleted !== DELETED.never;
  }

  /** A message's time, in order. Where the partition `isLog` of one database, its order counts for more than any time. */
  place(offset: number, time: number | undefined, isLog: boolean): number | undefined {
    if (this.saved && offset >= this.savedAt) {
      this.last = this.state.clock * STEP;
      this.saved = undefined;
    }
    // Such a time is refused where it is used, and must not carry later messages with it.
    if (time === undefined || time > Date.now() + DAY) return time;
    const isBehind = time <= this.last && (isLog || this.last - time < SKEW);
    this.last = isBehind ? this.last + STEP : Math.ceil(time);
    return this.last;
  }

  noteDeleted(keyHash: number): void {
    this.deleted = DELETED.key + keyHash;
  }

  /** The hash of the key that the last message deleted, if it did. It is asked once for each message. */
  takeDeleted(): number | undefined {
    if (this.deleted < DELETED.key) return undefined;
    const keyHash = this.deleted - DELETED.key;
    this.deleted = DELETED.earlier;
    return keyHash;
  }
}
