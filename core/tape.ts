/**
 * Calls to the addon's functions, written down to be run by one native call, here or on a thread. A tape is doubles:
 *
 *     call       the function's number; the number of arguments; the arguments
 *     argument   missing | number VALUE | flag 0 or 1 | array A | floats A START LENGTH | indexes A START LENGTH
 *                | list, then the number of its elements, and those as arguments
 *
 * A is a place in the tape's list of typed arrays. `floats` and `indexes` are parts of a Float32Array, so that the many
 * views of one block of memory cross to native code as numbers.
 */
import { requireAddon } from "./addon.js";
import { grown } from "./arrays.js";

/** The order matches native/tape.cc. */
const Word = { missing: 0, number: 1, flag: 2, array: 3, floats: 4, indexes: 5, list: 6 };

type TypedArray = Float32Array | Float64Array | Int32Array | Uint8Array;
export type Argument = TypedArray | number | boolean | undefined | readonly Argument[];

interface TapeAddon {
  functionNames(): string[];
  runTape(words: Float64Array, arrays: TypedArray[]): void;
  runTapeOnThread(words: Float64Array, arrays: TypedArray[], givesWay: boolean): Promise<void>;
  beginTape(words: Float64Array, arrays: TypedArray[]): void;
  isTapeDone(): boolean;
  /** It is given the arrays only so that they are kept until then. */
  finishTape(arrays: TypedArray[]): void;
}

interface Urgency {
  /** For long work that no request waits for: it runs at a low priority. */
  givesWay?: boolean;
}

/** Calls that other threads have begun. */
export interface Begun {
  isDone(): boolean;
  finish(): void;
}

const addon = requireAddon<TapeAddon>() as TapeAddon;

/** A stand-in for the addon, which must have been built. `onCall` gets each call, with the function's number. */
export function recordingAddon<Functions>(onCall: (number: number, args: Argument[]) => void): Functions {
  const entries = addon.functionNames().map((name, number) => [name, (...args: Argument[]) => onCall(number, args)]);
  return Object.fromEntries(entries);
}

/** The words of the last tape that was cleared. Memory that is made for each request brings on full collections. */
let spare: Float64Array | undefined;
const NO_WORDS = new Float64Array(0);
const LEAST_WORDS = 4096;

let writing: Tape | undefined;
let standIn: unknown;

/** Until it has run, nothing else may change the arrays that it was given. After that it is empty, and can be used again. */
export class Tape {
  private words: Float64Array = NO_WORDS;
  private length = 0;
  private arrays: TypedArray[] = [];
  private block?: { buffer: ArrayBufferLike; place: number };

  /** From now on, views of `block`, which starts its buffer, are written as parts of it. */
  useBlock(block: Float32Array): void {
    this.block = { buffer: block.buffer, place: this.arrays.push(block) - 1 };
  }

  add(number: number, args: readonly Argument[]): void {
    if (this.words === NO_WORDS) {
      this.words = spare ?? new Float64Array(LEAST_WORDS);
      spare = undefined;
    }
    this.write(number, args);
  }

  /** Adds the calls that `work` makes. */
  record<Functions>(work: (addon: Functions) => void): void {
    writing = this;
    standIn ??= recordingAddon((number, args) => writing?.add(number, args));
    work(standIn as Functions);
    writing = undefined;
  }

  run(): void {
    if (this.length > 0) addon.runTape(...this.take());
  }

  async runOnThread({ givesWay = false }: Urgency = {}): Promise<void> {
    if (this.length > 0) await addon.runTapeOnThread(...this.take(), givesWay);
  }

  /** Has the kernels' other threads begin the calls, if there are any. `finish` joins in, and must come before the next `begin`. */
  begin(): Begun | undefined {
    if (this.length === 0) return undefined;
    const [words, arrays] = this.take();
    addon.beginTape(words, arrays);
    return { isDone: addon.isTapeDone, finish: () => addon.finishTape(arrays) };
  }

  /** Forgets the calls and the block. */
  clear(): void {
    if (this.words !== NO_WORDS) spare = this.words;
    this.words = NO_WORDS;
    this.length = 0;
    this.arrays = [];
    this.block = undefined;
  }

  private write(head: number, args: readonly Argument[]): void {
    this.push(head);
    this.push(args.length);
    const { block } = this;
    for (const value of args) {
      if (value === undefined) this.push(Word.missing);
      else if (typeof value !== "object") {
        this.push(typeof value === "number" ? Word.number : Word.flag);
        this.push(Number(value));
      } else if (!ArrayBuffer.isView(value)) this.write(Word.list, value);
      else if (block && value.buffer === block.buffer) {
        this.push(value instanceof Float32Array ? Word.floats : Word.indexes);
        this.push(block.place);
        this.push(value.byteOffset / 4);
        this.push(value.length);
      } else {
        this.push(Word.array);
        this.push(this.arrays.push(value) - 1);
      }
    }
  }

  private push(word: number): void {
    if (this.length === this.words.length) this.words = grown(this.words, this.length + 1);
    this.words[this.length++] = word;
  }

  /** Native code has read the words by the time that its call returns. */
  private take(): [Float64Array, TypedArray[]] {
    const { words, length, arrays, block } = this;
    this.clear();
    if (block) this.useBlock(arrays[block.place] as Float32Array);
    return [words.subarray(0, length), arrays];
  }
}

/** Makes the calls of `work` on `functions` now, or with a tape, when that runs. */
export function nowOrOn<Functions>(
  tape: Tape | undefined,
  functions: Functions,
  work: (addon: Functions) => void,
): void {
  if (tape && addon) tape.record(work);
  else work(functions);
}

/** Makes the calls of `work` on a thread. */
export function onThread<Functions>(work: (addon: Functions) => void, urgency?: Urgency): Promise<void> {
  const tape = new Tape();
  tape.record(work);
  return tape.runOnThread(urgency);
}
