/** A ranking of everyone, screened: who may be chosen today, who is in the control group, and what kept the rest out. */
import { z } from "zod";
import { countBelow, maskOf } from "../../core/arrays.js";
import { largeArray } from "../../core/large-arrays.js";
import { type Bar, Gate } from "./gate.js";
import type { KeyForm } from "./key-cells.js";
import { type Divide, FLAGS, Outcomes } from "./outcomes.js";
import type { People } from "./people.js";
import type { Platform } from "./platforms.js";
import type { Rules } from "./rules.js";

/** A number of users, a share of those who may be chosen, or all of them. */
export type Size = number | `${number}%` | "all";

const EXPECTED = 'expected a whole number above 0, a share such as "1%", or "all"';

const isShare = (text: unknown): boolean =>
  typeof text === "string" &&
  /^(\d+\.?\d*|\.\d+) ?%$/.test(text) &&
  Number.parseFloat(text) > 0 &&
  Number.parseFloat(text) <= 100;

export const sizeShape = z
  .union([z.number(), z.string()], EXPECTED)
  .refine(
    (top) => top === "all" || isShare(top) || (Number.isSafeInteger(top) && Number(top) > 0),
    EXPECTED,
  ) as z.ZodType<Size, Size>;

/** A rule, and the users whom it was the first to remove. */
export interface Removal extends Omit<Bar, "rule"> {
  /** `unreachable` users have none of the keys to write. A `duplicate` is a further account of one person. */
  rule: "filter" | Bar["rule"] | "unreachable" | "duplicate" | "control";
  users: number;
}

export interface Screening {
  people: People;
  rules: Rules;
  filter?: { where: string; users: Int32Array };
  /** Where keys are written, a person gets one row. Unless ids are too, they need one of the keys. */
  written?: KeyForm & { hasIds: boolean };
}

export interface Cut {
  chosen: Int32Array;
  /** Those who would have been chosen, had they not been in the control group. */
  control: Int32Array;
  /**
   * The part of it to compare the audience with. Any one of a person's k accounts puts them in the control group, so it has
   * too many people with several. Those whom this account alone put there are h(1 − h)^(k − 1) of everyone, and the
   * audience is (1 − h)^k, which gives the same odds for every k.
   */
  comparable: Int32Array;
}

export class Shortlist {
  private constructor(
    /** Best first. */
    readonly candidates: Int32Array,
    /** The control group, best first; for each, the number of candidates above them; and whether they are comparable. */
    private readonly held: { nodes: number[]; above: number[]; isComparable: boolean[] },
    /** The accounts of the seeds. */
    readonly seeds: Int32Array,
    readonly removals: Removal[],
    /** The phone numbers of users whom no list keeps out, which could not be made E.164. */
    readonly badPhones: number,
    readonly platform?: Platform,
  ) {}

  static async of(
    ranked: Int32Array,
    { people, rules, filter, written }: Screening,
    divide?: Divide,
  ): Promise<Shortlist> {
    const gate = await Gate.open(people, rules);
    const count = people.graph.nodeCount(people.type);
    const outcomes = await Outcomes.of(maskOf(count, ranked), people, gate, written, divide);
    const meets = filter && maskOf(count, filter.users);
    const filtered: Removal = { rule: "filter", name: filter?.where, users: 0 };
    const barred = gate.bars.map((bar): Removal => ({ ...bar, users: 0 }));
    const unreachable: Removal = {
      rule: "unreachable",
      name: written?.keys.map(({ name }) => name).join(" or "),
      users: 0,
    };
    const duplicates: Removal = { rule: "duplicate", users: 0 };
    const held: Shortlist["held"] = { nodes: [], above: [], isComparable: [] };
    const candidates = largeArray(Int32Array, ranked.length);
    const seeds: number[] = [];
    const listed = new Uint8Array(written ? count : 0);
    let size = 0;
    let badPhones = 0;
    for (let at = 0; at < ranked.length; at++) {
      const node = ranked[at];
      const place = outcomes.barOf(node);
      const bar = place < 0 ? undefined : barred[place];
      if (bar?.rule === "seeds") seeds.push(node);
      let removal = meets && !meets[node] ? filtered : bar;
      if (!removal && written) {
        const person = outcomes.personOf(node);
        badPhones += outcomes.badPhonesOf(node);
        if (!written.hasIds && outcomes.has(node, FLAGS.keyless)) removal = unreachable;
        else if (person >= 0 && listed[person]) removal = duplicates;
        else if (person >= 0) listed[person] = 1;
      }
      if (removal) removal.users++;
      else if (!outcomes.has(node, FLAGS.control)) candidates[size++] = node;
      else {
        held.nodes.push(node);
        held.above.push(size);
        held.isComparable.push(outcomes.has(node, FLAGS.comparable));
      }
    }
    outcomes.release();
    const controlled: Removal = {
      rule: "control",
      name: `${Number(((rules.holdout ?? 0) * 100).toPrecision(6))}%`,
      users: held.nodes.length,
    };
    const removals = [
      ...(filter ? [filtered] : []),
      ...barred,
      ...[unreachable, duplicates].filter(({ users }) => users > 0),
      ...(rules.holdout ? [controlled] : []),
    ];
    return new Shortlist(
      candidates.subarray(0, size),
      held,
      Int32Array.from(seeds).sort(),
      removals,
      badPhones,
      written?.platform,
    );
  }

  /** How many users a size asks for. */
  sizeOf(top: Size): number {
    if (typeof top === "number") return top;
    const share = top === "all" ? 1 : Number.parseFloat(top) / 100;
    return Math.max(Math.min(1, this.candidates.length), Math.round(share * this.candidates.length));
  }

  cut(top: Size): Cut {
    const { nodes, above, isComparable } = this.held;
    const size = this.sizeOf(top);
    const control = Int32Array.from(size < this.candidates.length ? nodes.slice(0, countBelow(above, size)) : nodes);
    const comparable = control.filter((_, at) => isComparable[at]);
    return { chosen: this.candidates.subarray(0, size), control, comparable };
  }
}
