/** One pass of erasure over the places outside the store. Every step is safe to repeat, and to kill. */
import { messageOf, systemCode } from "../../core/errors.js";
import type { Erasures } from "../../loaders/erasure/erasures.js";

/** Something that another process is using, and that a later pass will get. */
export class InUse extends Error {}

export interface Leftover {
  what: string;
  why: string;
  /** Whether waiting will help. */
  isPassing: boolean;
}

export interface PassResult {
  /** What was rewritten or removed, in words. */
  changed: string[];
  left: Leftover[];
  /** What the next pass may skip, unless more people are erased. */
  clean: string[];
}

export class Pass {
  readonly result: PassResult = { changed: [], left: [], clean: [] };
  private readonly known: Set<string>;

  constructor(
    readonly erasures: Erasures,
    clean: readonly string[],
  ) {
    this.known = new Set(clean);
  }

  /**
   * `erase` says what it did, if anything. A failure does not stop the pass. `identity` tells this thing from any other
   * that could take its name; without one, every pass looks again.
   */
  async visit(what: string, identity: unknown, erase: () => Promise<"rewritten" | "removed" | false>): Promise<void> {
    const key = JSON.stringify([this.erasures.stamp, what, identity]);
    try {
      const outcome = !this.known.has(key) && (await erase());
      if (outcome) this.result.changed.push(`${what} (${outcome})`);
      if (identity !== undefined) this.result.clean.push(key);
    } catch (error) {
      const isGone = systemCode(error) === "not-found" || systemCode(error) === "ENOENT";
      // Jobs remove their old versions and checkpoints, and users their uploads.
      if (isGone && identity !== undefined) return;
      this.result.left.push({ what, why: messageOf(error, "cli"), isPassing: error instanceof InUse });
    }
  }
}
