/** Sparse parameters as a model version has them: a whole export, and the changes after it. */
import { type Changes, emptyRows, type SparsePlan, type SparseReader, type SparseRows } from "./contract.js";
import { decay, decayRate, FLAGS, tickOf, USED } from "./entry.js";
import { KeyTable } from "./key-table.js";

/** An entry has these words, and FLAGS. */
const [EXPORT, ROW] = [0, 2];
const GONE = -1;

export class FrozenStore implements SparseReader {
  private readonly table = new KeyTable(3);

  /** `exports` has the earliest first. */
  constructor(
    private readonly plan: SparsePlan,
    private readonly exports: readonly Changes[],
  ) {
    const { table } = this;
    for (const [which, { removed, rows }] of exports.entries()) {
      for (const at of table.findAll(removed)) if (at >= 0) table.words[at + EXPORT] = GONE;
      table.reserve(rows.weights.length);
      for (let row = 0; row < rows.weights.length; row++) {
        const at = table.find(rows.keys[2 * row], rows.keys[2 * row + 1]);
        if (table.words[at + FLAGS] === 0) table.claim(rows.keys[2 * row], rows.keys[2 * row + 1], USED);
        table.words[at + EXPORT] = which;
        table.words[at + ROW] = row;
      }
    }
  }

  pull(keys: Int32Array): SparseRows {
    const { plan, exports } = this;
    const { width } = plan;
    const { words } = this.table;
    const now = tickOf(exports[exports.length - 1].clock);
    const kept = exports.map(({ clock }) => decay(decayRate(plan) * (now - tickOf(clock))));
    const pulled = emptyRows(keys, plan);
    for (const [key, at] of this.table.findAll(keys).entries()) {
      if (at < 0 || words[at + EXPORT] === GONE) continue;
      const { rows } = exports[words[at + EXPORT]];
      const keep = kept[words[at + EXPORT]];
      const row = words[at + ROW];
      pulled.weights[key] = rows.weights[row];
      if (plan.readsCounts) [pulled.shows[key], pulled.clicks[key]] = [keep * rows.shows[row], keep * rows.clicks[row]];
      if (width > 0) pulled.widths[key] = rows.widths[row];
      for (let cell = 0; cell < width; cell++) pulled.vectors[key * width + cell] = rows.vectors[row * width + cell];
    }
    return pulled;
  }
}
