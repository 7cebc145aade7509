/** What the events since training have added to items' counts, as columns that a request reads for hundreds of items. */
import { grown } from "../../../core/arrays.js";

/** In users, each counting for the level of their behaviour. */
export interface Growth {
  /** Those who came after training; of them, those of the last one or two `trendSpan`s, and those whose time does not show it. */
  fresh: number;
  recent: number;
  undated: number;
  /** The share of the trained edges that are still there. */
  kept: number;
}

/** The cells of an item's row. */
export const FRESH = 0;
export const RECENT = 1;
export const KEPT = 2;
const WIDTH = 3;

/** A reader that has been away for more changes than this starts afresh. */
const MAX_LOGGED = 1 << 16;

export class GrowthTable {
  readonly totals = { fresh: 0, recent: 0 };
  /** The rows, one after another. The first is that of every item whose edges have not changed. */
  cells = Float64Array.of(0, 0, 1);
  /** How many items differ from training. */
  size = 0;
  /** How many times an item has been set. */
  position = 0;
  /** For each slot, its row's number. An item keeps its row once it has one. */
  private rows = new Int32Array(0);
  private readonly owners: number[] = [];
  private readonly log = new Int32Array(MAX_LOGGED);

  /** By slot: an item's number of users, with those who came after training. Slots past its end have none. */
  degrees: Float32Array;
  /** Likewise, the chance that one of its undated events is new. */
  chances = new Float32Array(0);

  constructor(private readonly trainedDegrees: Float32Array) {
    this.degrees = trainedDegrees;
  }

  /** Where an item's row starts in `cells`. */
  rowOf(slot: number): number {
    return slot < this.rows.length ? WIDTH * this.rows[slot] : 0;
  }

  has(slot: number): boolean {
    const row = this.rowOf(slot);
    return this.cells[row + FRESH] > 0 || this.cells[row + KEPT] < 1;
  }

  degreeOf(slot: number): number {
    return slot < this.degrees.length ? this.degrees[slot] : 0;
  }

  /** Those that differ from training, in no order. */
  slots(): Int32Array {
    const slots = new Int32Array(this.size);
    let count = 0;
    for (const slot of this.owners) if (this.has(slot)) slots[count++] = slot;
    return slots;
  }

  /** The slots that have been set since `position` was as given, unless there are too many. */
  changedSince(position: number): number[] | undefined {
    if (this.position - position > MAX_LOGGED) return undefined;
    const slots: number[] = [];
    for (let at = position; at < this.position; at++) slots.push(this.log[at % MAX_LOGGED]);
    return slots;
  }

  set(slot: number, { fresh, recent, undated, kept }: Growth): void {
    const { trainedDegrees } = this;
    this.log[this.position++ % MAX_LOGGED] = slot;
    const differs = fresh > 0 || kept < 1;
    this.size += Number(differs) - Number(this.has(slot));
    if (this.rowOf(slot) === 0) {
      if (!differs) return;
      this.rows = grown(this.rows, slot + 1);
      this.rows[slot] = this.owners.push(slot);
      this.cells = grown(this.cells, WIDTH * (this.owners.length + 1));
      if (this.degrees === trainedDegrees) this.degrees = trainedDegrees.slice();
      this.degrees = grown(this.degrees, slot + 1);
      this.chances = grown(this.chances, slot + 1);
    }
    const { cells, totals } = this;
    const row = this.rowOf(slot);
    totals.fresh += fresh - cells[row + FRESH];
    totals.recent += recent - cells[row + RECENT];
    cells[row + FRESH] = fresh;
    cells[row + RECENT] = recent;
    cells[row + KEPT] = kept;
    const left = (slot < trainedDegrees.length ? trainedDegrees[slot] : 0) * kept;
    this.degrees[slot] = left + fresh;
    this.chances[slot] = undated > 0 ? undated / (left + undated) : 0;
  }
}
