/** What the rules make of each user, found in the order of the store, where reads are cheap, and kept in a word or two. */
import { largeArray, release } from "../../core/large-arrays.js";
import type { Gate } from "./gate.js";
import { type KeyForm, keyCellsOf } from "./key-cells.js";
import type { People } from "./people.js";

const BATCH = 4096;

/** Above the number of the bar, counted from 1, come these flags, and then the number of bad phone numbers. */
const BAR_BITS = 16;
export const FLAGS = { control: 1 << BAR_BITS, comparable: 2 << BAR_BITS, keyless: 4 << BAR_BITS };
const PHONES_SHIFT = BAR_BITS + 3;

/** Has `write` called for ranges that cover `count` rows of `values`, here or in other workers. */
export type Divide = (
  values: Int32Array,
  count: number,
  write: (start: number, end: number) => Promise<void>,
) => Promise<void>;

export class Outcomes {
  private constructor(
    private readonly words: Int32Array,
    /** Where keys are written, each node has a second word: for a person with several accounts, the lowest, plus 1. */
    private readonly width: number,
  ) {}

  /** For the nodes that `isWanted` marks. */
  static async of(
    isWanted: Uint8Array,
    people: People,
    gate: Gate,
    written: KeyForm | undefined,
    divide: Divide = (_, count, write) => write(0, count),
  ): Promise<Outcomes> {
    const width = written ? 2 : 1;
    const words = largeArray(Int32Array, width * isWanted.length);
    const bars = new Map(gate.bars.map((bar, at) => [bar, at + 1]));
    const lowest = new WeakMap<number[], number>();
    const decide = async (nodes: Int32Array): Promise<void> => {
      const verdicts = await gate.decide(nodes);
      const persons = verdicts.map(({ person }) => person);
      const keys = written && (await keyCellsOf(people, written, nodes, persons));
      for (let at = 0; at < nodes.length; at++) {
        const { bar, control, person } = verdicts[at];
        let word = bar ? (bars.get(bar) as number) : 0;
        if (control) word |= FLAGS.control;
        if (control?.length === 1 && control[0] === nodes[at]) word |= FLAGS.comparable;
        if (keys) word |= keys[at].badPhones << PHONES_SHIFT;
        if (keys?.[at].cells.every((cell) => cell === null)) word |= FLAGS.keyless;
        words[width * nodes[at]] = word;
        const { accounts } = person;
        if (!written || accounts.length === 1) continue;
        if (!lowest.has(accounts))
          lowest.set(
            accounts,
            accounts.reduce((a, b) => Math.min(a, b)),
          );
        words[width * nodes[at] + 1] = (lowest.get(accounts) as number) + 1;
      }
    };
    await divide(words, isWanted.length, async (start, end) => {
      for (let node = start; node < end; ) {
        const nodes = new Int32Array(BATCH);
        let size = 0;
        for (; node < end && size < BATCH; node++) if (isWanted[node]) nodes[size++] = node;
        await decide(nodes.subarray(0, size));
      }
    });
    return new Outcomes(words, width);
  }

  /** The place among the gate's bars of the first that keeps the node out, or -1. */
  barOf(node: number): number {
    return (this.words[this.width * node] & ((1 << BAR_BITS) - 1)) - 1;
  }

  has(node: number, flag: number): boolean {
    return (this.words[this.width * node] & flag) !== 0;
  }

  badPhonesOf(node: number): number {
    return this.words[this.width * node] >>> PHONES_SHIFT;
  }

  /** Where keys are written: the lowest account of a person who has several, or -1. */
  personOf(node: number): number {
    return this.words[this.width * node + 1] - 1;
  }

  release(): void {
    release(this.words);
  }
}
