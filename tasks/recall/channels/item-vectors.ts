import { concatenate, countBelow, largest, range } from "../../../core/arrays.js";
import { integers } from "../../../core/slabs.js";
import type { Tape } from "../../../core/tape.js";
import type { VectorIndex } from "../../../gnn/towers/vector-index.js";
import { ExactSearch } from "../../../tensor/exact-search.js";
import { Matrix } from "../../../tensor/matrix.js";
import type { Sequel } from "../../../tensor/plan/recorder.js";
import { rowProducts } from "../../../tensor/row-products.js";
import type { Among, Scores } from "./channel.js";

/** Past this, a filter has turned down so much that reading every item is the quicker way. */
export const MAX_INDEX_RESULTS = 4096;
/** A filter that passes no more items than this has them scored, with no search. */
const MAX_SCORED = 2048;
/** The score of an item that came during the request, and has no vector yet. */
const NO_MATCH = -1e4;
/** A first search finds this many, besides any that it expects to be barred. */
export const SEARCH_DEPTH = 100;

export interface Matches extends Scores {
  /** As `of`, once `tape` has run. */
  laterOf(slots: Int32Array, tape: Tape): () => Float32Array;
}

/** A vector for each item: a direction of length 1, and then a bias. */
export class ItemVectors {
  /** The items whose vectors were computed after training, in the order of their slots. */
  private later: { slots: Int32Array; vectors: Matrix };
  private exact?: Promise<ExactSearch>;

  constructor(
    /** For each item's row. */
    private readonly trained: Matrix,
    private readonly index?: VectorIndex,
  ) {
    this.later = { slots: new Int32Array(0), vectors: trained.pickRows([]) };
  }

  get width(): number {
    return this.trained.columns;
  }

  /** Whether a deeper search starts with the results of a shallower one. */
  get isExact(): boolean {
    return this.index === undefined;
  }

  get laterSlots(): Int32Array {
    return this.later.slots;
  }

  /** Gives `slots` these vectors, and takes back those of the `dropped` ones. */
  admit(slots: Int32Array, vectors: Matrix, dropped: Int32Array): void {
    const old = this.later;
    const added = slots.filter((slot) => this.placeOf(slot) < 0);
    const leaving = new Set(dropped.filter((slot) => this.placeOf(slot) >= 0));
    if (added.length > 0 || leaving.size > 0) {
      const all = concatenate([old.slots.filter((slot) => !leaving.has(slot)), added]).sort();
      const places = all.map((slot) => this.placeOf(slot));
      this.later = { slots: all, vectors: new Matrix(all.length, vectors.columns) };
      for (const [at, place] of places.entries())
        if (place >= 0) this.later.vectors.row(at).set(old.vectors.row(place));
    }
    for (const [at, slot] of slots.entries()) this.later.vectors.row(this.placeOf(slot)).set(vectors.row(at));
  }

  vectorOf(slot: number): Float32Array | undefined {
    const place = this.placeOf(slot);
    if (place >= 0) return this.later.vectors.row(place);
    return slot < this.trained.rows ? this.trained.row(slot) : undefined;
  }

  /** The vectors of `slots`. `compute` gives those that it does not have. */
  async gather(slots: Int32Array, compute: (slots: Int32Array) => Promise<Matrix>): Promise<Matrix> {
    const vectors = new Matrix(slots.length, this.width);
    const rest: number[] = [];
    for (const [at, slot] of slots.entries()) {
      const vector = this.vectorOf(slot);
      if (vector) vectors.row(at).set(vector);
      else rest.push(at);
    }
    const computed = rest.length > 0 ? await compute(Int32Array.from(rest, (at) => slots[at])) : vectors;
    for (const [row, at] of rest.entries()) vectors.row(at).set(computed.row(row));
    return vectors;
  }

  /** The result gives them, once any `tape` has run. */
  productsOf(query: Float32Array, slots: Int32Array, tape?: Tape): () => Float32Array {
    const { trained } = this;
    const rows = integers(slots.length);
    for (let at = 0; at < slots.length; at++) if (slots[at] < trained.rows) rows[at] = slots[at];
    const scores = rowProducts(query, trained, rows, tape);
    return () => this.withLater(query, slots, scores);
  }

  /** Corrects the `scores` of the items that have no trained vector, or a later one. */
  private withLater(query: Float32Array, slots: Int32Array, scores: Float32Array): Float32Array {
    const { trained, later } = this;
    const moved: number[] = [];
    const places: number[] = [];
    for (let at = 0; at < slots.length; at++) {
      const place = later.slots.length > 0 ? this.placeOf(slots[at]) : -1;
      if (place < 0 && slots[at] >= trained.rows) scores[at] = NO_MATCH;
      if (place < 0) continue;
      moved.push(at);
      places.push(place);
    }
    if (moved.length === 0) return scores;
    const products = rowProducts(query, later.vectors, new Int32Array(places));
    for (let at = 0; at < moved.length; at++) scores[moved[at]] = products[at];
    return scores;
  }

  /** For each query, the items by their products with it. Any list of up to its depth is the start of one search. */
  async matching(depths: Int32Array, queriesOf: (sequel?: Sequel) => Matrix | Promise<Matrix>): Promise<Matches[]> {
    this.exact ??= ExactSearch.of(this.trained);
    const exact = await this.exact;
    const search = this.index ? undefined : exact.prepare(depths.map((depth) => this.deepened(depth)));
    const queries = await queriesOf(search?.sequel);
    const firsts = (await search?.topOfEach(queries)) ?? [];
    return Array.from(depths, (depth, row) => this.scoresOf(exact, queries.row(row), depth, firsts[row]));
  }

  /** By the mean cosine with some vectors. The bias, which stands for popularity, is left out. */
  async alike(basket: Matrix): Promise<Scores> {
    const query = new Matrix(1, basket.columns, basket.centre().fill(0, -1));
    const [{ top, of }] = await this.matching(Int32Array.of(SEARCH_DEPTH), () => query);
    return { top, of: (slots) => of(slots).map((cosine) => Math.max(0, Math.min(1, cosine))) };
  }

  /** Trained rows that have later vectors drop out of a search, so it finds some more rather than run twice. */
  private deepened(count: number): number {
    return count + Math.min(count >> 1, countBelow(this.later.slots, this.trained.rows));
  }

  private placeOf(slot: number): number {
    const { slots } = this.later;
    const place = countBelow(slots, slot);
    return place < slots.length && slots[place] === slot ? place : -1;
  }

  /** `best` are the first `depth` trained rows, where they are known. */
  private scoresOf(exact: ExactSearch, query: Float32Array, depth: number, best?: Int32Array): Matches {
    const trainedTop = (count: number, among?: Among): Int32Array => {
      if (among) return exact.top(query, count, among.mask);
      if (best && best.length >= Math.min(count, this.trained.rows)) return best.subarray(0, count);
      const found = count > MAX_INDEX_RESULTS ? undefined : this.index?.search(query, count);
      // A short list would say that there are no more.
      return found?.length === count ? found : exact.top(query, count);
    };
    const bestOf = (slots: Int32Array, count: number): Int32Array =>
      largest(this.productsOf(query, slots)(), count).map((at) => slots[at]);
    const search = (count: number, among?: Among): Int32Array => {
      const { slots, vectors } = this.later;
      if (among && among.slots.length <= MAX_SCORED)
        return bestOf(
          among.slots.filter((slot) => slot < this.trained.rows || this.placeOf(slot) >= 0),
          count,
        );
      if (slots.length === 0) return trainedTop(count, among);
      for (let wanted = this.deepened(count); ; wanted *= 2) {
        const rows = trainedTop(wanted, among);
        const current = rows.filter((row) => this.placeOf(row) < 0);
        if (current.length < count && rows.length === wanted) continue;
        const places = range(0, slots.length).filter((at) => !among || among.mask[slots[at]] === 1);
        const later = largest(rowProducts(query, vectors, places), count).map((at) => slots[places[at]]);
        return bestOf(concatenate([current, later]).sort(), count);
      }
    };
    let first: Int32Array | undefined;
    const top = (count: number, among?: Among): Int32Array => {
      if (among || count > depth) return search(count, among);
      first ??= search(depth);
      return first.subarray(0, count);
    };
    return {
      top,
      of: (slots) => this.productsOf(query, slots)(),
      laterOf: (slots, tape) => this.productsOf(query, slots, tape),
    };
  }
}
