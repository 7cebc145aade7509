/** Sparse parameters in this process, within a budget. */
import { badInput } from "../../core/errors.js";
import { loadAddon } from "../../tensor/cpu/addon.js";
import {
  type Changes,
  emptyRows,
  type Gradients,
  isSound,
  type SparsePlan,
  type SparseRows,
  type SparseStore,
} from "./contract.js";
import * as entry from "./entry.js";
import { withoutKeys } from "./forgetting.js";
import { KeyTable, type KeyTableState } from "./key-table.js";
import { STEPS, type Step } from "./optimizers.js";
import { Segments, type SegmentsState } from "./segments.js";

// V8 compiles a module's own constants into the code, and loads an imported one at each use.
const { CELL, CHANGED, CLICKS, EXPORTED, FLAGS, FREQUENT, HELD, HELD_SHIFT, SEEN, SHOWS, USED, decay } = entry;
const { CLICK_WORTH, DENSE_RATE, FORGOTTEN, TICK, decayRate, segmentWidth, tickOf } = entry;

const addon = loadAddon();

export interface MemoryState {
  clock: number;
  table: KeyTableState;
  parts: SegmentsState;
  /** Exported keys that have been erased since. */
  removed: Int32Array;
}

/** The share of the keys that goes when memory is full. */
export const EVICTED = 0.25;
const THRESHOLD_SAMPLE = 1 << 16;
/** Stale keys are looked for this many times in `stale`. */
const SWEEPS = 8;

export class MemoryStore implements SparseStore {
  private clock: number;
  private removed: number[];
  /** Where the last pull found its keys, for the push that follows it. */
  private pulled?: { keys: Int32Array; places: Int32Array; words: Int32Array };
  private readonly table: KeyTable;
  private readonly segments: Segments;
  private readonly capacity: number;
  private readonly step: Step;
  private readonly cellWords: number;
  private readonly segmentWidth: number;
  private readonly segmentWords: number;
  /** The word of an entry that has the place of its embedding's first segment. */
  private readonly link: number;

  constructor(
    private readonly plan: SparsePlan,
    saved?: MemoryState,
  ) {
    const { width, memory } = plan;
    this.step = STEPS[plan.optimizer].step;
    this.segmentWidth = segmentWidth(plan);
    this.cellWords = STEPS[plan.optimizer].cellWords;
    this.segmentWords = this.segmentWidth * this.cellWords;
    this.link = CELL + this.cellWords;
    this.table = new KeyTable(this.link + Number(width > 0), saved?.table);
    this.capacity = this.table.capacityOf(width > 0 ? memory / 3 : memory);
    this.segments = new Segments(this.segmentWords, width > 0 ? (2 * memory) / 3 : 0, saved?.parts);
    this.clock = saved?.clock ?? 0;
    this.removed = Array.from(saved?.removed ?? []);
  }

  /** A store without a budget that has these entries, as `entries` gives them. */
  static of(plan: SparsePlan, clock: number, keys: Int32Array, entries: readonly Buffer[]): MemoryStore {
    const store = new MemoryStore({ ...plan, memory: Number.POSITIVE_INFINITY });
    const { table, segments, link } = store;
    store.clock = clock;
    table.reserve(2 * entries.length);
    for (const [key, bytes] of entries.entries()) {
      if (bytes.length === 0 || table.words[table.find(keys[2 * key], keys[2 * key + 1]) + FLAGS] !== 0) continue;
      const at = table.claim(keys[2 * key], keys[2 * key + 1], USED);
      let from = 0;
      for (let word = 0; word < link; word++, from += 4) table.words[at + word] = bytes.readInt32LE(from);
      for (let last = 0; from < bytes.length; ) {
        last = segments.add(last);
        table.words[at + link] ||= last;
        for (let word = 1; word <= store.segmentWords; word++, from += 4)
          segments.state.words[last + word] = bytes.readInt32LE(from);
      }
    }
    return store;
  }

  /** Each key's entry, and then its embedding's cells. An unknown key has no bytes. */
  entries(keys: Int32Array): Buffer[] {
    const { table, segments, link, segmentWords, plan } = this;
    const places = table.findAll(keys);
    const words = new Int32Array(places.length * link + segments.state.size * segmentWords);
    let end = 0;
    return Array.from(places, (at) => {
      const start = end;
      for (let word = 0; at >= 0 && word < link; word++) words[end++] = table.words[at + word];
      for (let part = at >= 0 && plan.width > 0 ? table.words[at + link] : 0; part !== 0; part = segments.next(part))
        for (let word = 1; word <= segmentWords; word++) words[end++] = segments.state.words[part + word];
      return Buffer.from(words.buffer, 4 * start, 4 * (end - start));
    });
  }

  /** It shares this store's arrays. */
  get state(): MemoryState {
    const { clock, table, segments, removed } = this;
    return {
      clock,
      table: { words: table.words, size: table.size },
      parts: segments.state,
      removed: new Int32Array(removed),
    };
  }

  pull(keys: Int32Array): SparseRows {
    const { plan, table } = this;
    const rows = emptyRows(keys, plan);
    const places = table.findAll(keys, CELL, new Int32Array(rows.weights.buffer as ArrayBuffer));
    this.pulled = { keys, places, words: table.words };
    if (plan.readsCounts) this.readCounts(places, rows);
    if (plan.width > 0) this.readVectors(places, rows);
    return rows;
  }

  push({ keys, widths }: SparseRows, gradients: Gradients): boolean {
    if (!isSound(gradients)) return false;
    const { plan, table, step } = this;
    const { rate, l1, l2, width, lazy } = plan;
    const { weights, shows, clicks } = gradients;
    this.makeRoom(weights.length, gradients.samples);
    this.clock += gradients.samples;
    const { words, floats } = table;
    const now = tickOf(this.clock);
    const fading = decayRate(plan);
    const admit = plan.admit - 0.5;
    const firstDense = weights.length - gradients.dense;
    const touched = plan.readsCounts ? CHANGED : 0;
    const places = this.pulled?.keys === keys && this.pulled.words === words ? this.pulled.places : table.findAll(keys);
    this.pulled = undefined;
    for (let key = places.indexOf(-1); key >= 0; key = places.indexOf(-1, key + 1))
      places[key] = table.claim(keys[2 * key], keys[2 * key + 1], USED);
    if (addon && plan.optimizer === "ftrl" && width === 0 && !plan.readsCounts) {
      addon.stepFtrl(places, weights, shows, clicks, now, fading, admit, lazy, rate, l1, l2, words);
      return true;
    }
    for (let key = 0; key < weights.length; key++) {
      const at = places[key];
      const keep = decay(fading * (now - words[at + SEEN]));
      const count = keep * floats[at + SHOWS] + shows[key];
      words[at + SEEN] = now;
      floats[at + SHOWS] = count;
      floats[at + CLICKS] = keep * floats[at + CLICKS] + clicks[key];
      const held = (words[at + FLAGS] >> HELD_SHIFT) + shows[key];
      const flags = (words[at + FLAGS] & (USED | CHANGED | EXPORTED)) | touched;
      if (count >= admit && (count >= FREQUENT || held >= lazy)) {
        const before = floats[at + CELL];
        step(floats, at + CELL, floats[at + HELD] + weights[key], keep, rate, l1, l2);
        floats[at + HELD] = 0;
        words[at + FLAGS] = floats[at + CELL] === before ? flags : flags | CHANGED;
      } else {
        floats[at + HELD] += weights[key];
        words[at + FLAGS] = flags | (Math.min(held, lazy) << HELD_SHIFT);
      }
      if (width > 0 && (count >= admit || widths[key] > 0 || key >= firstDense))
        this.stepVector(at, gradients.vectors, key * width, key >= firstDense ? -1 : widths[key], keep);
    }
    return true;
  }

  takeChanges(everything: boolean): Changes {
    const { table, plan } = this;
    const { words, floats } = table;
    const keys: number[] = [];
    const removed: number[] = everything ? [] : this.removed;
    table.visit((at) => {
      const flags = words[at + FLAGS];
      if (!everything && (flags & CHANGED) === 0) return;
      const isNeeded = plan.readsCounts || floats[at + CELL] !== 0 || (plan.width > 0 && words[at + this.link] !== 0);
      if (isNeeded || (!everything && flags & EXPORTED)) (isNeeded ? keys : removed).push(words[at - 2], words[at - 1]);
      words[at + FLAGS] = (flags & ~(CHANGED | EXPORTED)) | (isNeeded ? EXPORTED : 0);
    });
    this.removed = [];
    return { clock: this.clock, rows: this.pull(new Int32Array(keys)), removed: new Int32Array(removed) };
  }

  forget(keys: Int32Array): number {
    const { table, segments, plan, link } = this;
    const listed = this.removed.length;
    this.removed = Array.from(withoutKeys(new Int32Array(this.removed), keys));
    const places = new Set(table.findAll(keys).filter((at) => at >= 0));
    this.pulled = undefined;
    if (places.size > 0)
      table.removeWhere((at) => {
        if (places.has(at) && plan.width > 0) segments.release(table.words[at + link]);
        return places.has(at);
      });
    return places.size + (listed - this.removed.length) / 2;
  }

  private readCounts(places: Int32Array, { shows, clicks }: SparseRows): void {
    const { words, floats } = this.table;
    const now = tickOf(this.clock);
    const fading = decayRate(this.plan);
    for (let key = 0; key < places.length; key++) {
      const at = places[key];
      if (at < 0) continue;
      const keep = decay(fading * (now - words[at + SEEN]));
      shows[key] = keep * floats[at + SHOWS];
      clicks[key] = keep * floats[at + CLICKS];
    }
  }

  /** A segment of every key at a time, so that the processor waits for many of them at once. */
  private readVectors(places: Int32Array, { vectors, widths }: SparseRows): void {
    const { cellWords, link, segmentWidth: each } = this;
    const { width } = this.plan;
    const { words } = this.table;
    const { floats, state } = this.segments;
    const next = new Int32Array(places.length);
    for (let key = 0; key < places.length; key++) if (places[key] >= 0) next[key] = words[places[key] + link];
    for (let done = 0; done < width; done += each) {
      for (let key = 0; key < next.length; key++) {
        const segment = next[key];
        if (segment === 0) continue;
        for (let cell = 0; cell < each; cell++)
          vectors[key * width + done + cell] = floats[segment + 1 + cell * cellWords];
        widths[key] = done + each;
        next[key] = state.words[segment];
      }
    }
  }

  /** `pulled` is the width that the gradient is for, or −1 for a part of a layer. */
  private stepVector(at: number, gradients: Float32Array, first: number, pulled: number, keep: number): void {
    const { plan, segments, cellWords, link, step, segmentWidth: each } = this;
    const { words, floats } = this.table;
    const isDense = pulled < 0;
    const learningRate = isDense ? DENSE_RATE * plan.rate : plan.rate;
    const l2 = isDense ? 0 : plan.l2;
    const wanted = isDense ? plan.width : Math.max(pulled, plan.width * Math.min(1, floats[at + SHOWS] / plan.grow));
    for (let done = 0, last = 0, segment = words[at + link]; done < wanted; done += each) {
      if (segment === 0) segment = segments.add(last);
      if (last === 0) words[at + link] = segment;
      const cells = segments.floats;
      if (isDense || done < pulled)
        for (let cell = 0; cell < each; cell++)
          step(cells, segment + 1 + cell * cellWords, gradients[first + done + cell], keep, learningRate, 0, l2);
      last = segment;
      segment = segments.next(segment);
    }
    words[at + FLAGS] |= CHANGED;
  }

  private makeRoom(keys: number, samples: number): void {
    const { table, segments, plan, capacity } = this;
    const newSegments = plan.width > 0 ? (keys * plan.width) / this.segmentWidth : 0;
    if (2 * keys > capacity || 2 * newSegments > segments.capacity)
      throw badInput(
        `The memory budget cannot hold the ${keys} keys of one batch.`,
        "Raise `memory`, or lower `batch`.",
      );
    const period = plan.stale / SWEEPS;
    if (Math.floor((this.clock + samples) / period) > Math.floor(this.clock / period)) this.sweep(0);
    while (table.size + keys > capacity || segments.state.size + newSegments > segments.capacity) this.sweep(EVICTED);
    table.reserve(keys, capacity);
  }

  /** Erases the keys that are stale or worthless, and the `share` that are worth least. */
  sweep(share: number): void {
    const { table, plan, link } = this;
    const { words, floats } = table;
    const now = tickOf(this.clock);
    const rate = decayRate(plan);
    const keptOf = (at: number): number => decay(rate * (now - words[at + SEEN]));
    // A key's own bits part equals, so that the threshold falls among them.
    const worthOf = (at: number): number =>
      keptOf(at) * (floats[at + SHOWS] + CLICK_WORTH * floats[at + CLICKS]) * (1 + words[at - 1] * 2 ** -56);
    const sample: number[] = [];
    const bound = (2 ** 32 * THRESHOLD_SAMPLE) / table.size;
    if (share > 0) table.visit((at) => words[at - 2] >>> 0 < bound && sample.push(worthOf(at)));
    const threshold = new Float64Array(sample).sort()[Math.floor(share * sample.length)] ?? -1;
    this.pulled = undefined;
    table.removeWhere((at) => {
      const segment = plan.width > 0 ? words[at + link] : 0;
      const isWorthless = floats[at + CELL] === 0 && segment === 0 && keptOf(at) * floats[at + SHOWS] < FORGOTTEN;
      if (!isWorthless && TICK * (now - words[at + SEEN]) <= plan.stale && worthOf(at) > threshold) return false;
      this.segments.release(segment);
      if (words[at + FLAGS] & EXPORTED) this.removed.push(words[at - 2], words[at - 1]);
      return true;
    });
  }
}
