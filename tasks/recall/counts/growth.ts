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

/** The cells of an item's row. `DEGREE` is its number of users now, and `CHANCE` that one of its undated events is new. */
export const FRESH = 0;
export const RECENT = 1;
export const KEPT = 2;
export const DEGREE = 3;
export const CHANCE = 4;
const WIDTH = 5;

/** A reader that has been away for more changes than this starts afresh. */
const MAX_LOGGED = 1 << 16;

export class GrowthTable {
  readonly totals = { fresh: 0, recent: 0 };
  /** The rows, one after another. The first is that of every item whose edges have not changed. */
  cells = Float64Array.of(0, 0, 1, 0, 0);
  /** How many items differ from training. */
  size = 0;
  /** How many times an item has been set. */
  position = 0;
  /** For each slot, its row's number. An item keeps its row once it has one. */
  private rows = new Int32Array(0);
  private readonly owners: number[] = [];
  private readonly log = new Int32Array(MAX_LOGGED);

  /** `degrees` are those of training. */
  constructor(private readonly degrees: Float32Array) {}

  /** Where an item's row starts in `cells`. */
  rowOf(slot: number): number {
    return slot < this.rows.length ? WIDTH * this.rows[slot] : 0;
  }

  has(slot: number): boolean {
    const row = this.rowOf(slot);
    return this.cells[row + FRESH] > 0 || this.cells[row + KEPT] < 1;
  }

  /** An item's number of users, with those who came after training. */
  degreeOf(slot: number): number {
    const row = this.rowOf(slot);
    return row > 0 ? this.cells[row + DEGREE] : slot < this.degrees.length ? this.degrees[slot] : 0;
  }

  /** Those that differ from training, in no order. */
  slots(): number[] {
    return this.owners.filter((slot) => this.has(slot));
  }

  /** The slots that have been set since `position` was as given, unless there are too many. */
  changedSince(position: number): number[] | undefined {
    if (this.position - position > MAX_LOGGED) return undefined;
    const slots: number[] = [];
    for (let at = position; at < this.position; at++) slots.push(this.log[at % MAX_LOGGED]);
    return slots;
  }

  set(slot: number, { fresh, recent, undated, kept }: Growth): void {
    this.log[this.position++ % MAX_LOGGED] = slot;
    const differs = fresh > 0 || kept < 1;
    this.size += Number(differs) - Number(this.has(slot));
    if (this.rowOf(slot) === 0) {
      if (!differs) return;
      this.rows = grown(this.rows, slot + 1);
      this.rows[slot] = this.owners.push(slot);
      this.cells = grown(this.cells, WIDTH * (this.owners.length + 1));
    }
    const { cells, totals } = this;
    const row = this.rowOf(slot);
    const degree = (slot < this.degrees.length ? this.degrees[slot] : 0) * kept + fresh;
    totals.fresh += fresh - cells[row + FRESH];
    totals.recent += recent - cells[row + RECENT];
    cells[row + FRESH] = fresh;
    cells[row + RECENT] = recent;
    cells[row + KEPT] = kept;
    cells[row + DEGREE] = degree;
    cells[row + CHANCE] = undated > 0 ? undated / (degree - fresh + undated) : 0;
  }
}
