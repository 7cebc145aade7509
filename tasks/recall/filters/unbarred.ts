/** Someone who has had much of the catalogue has had the best of every channel, so a search must pass over their items. */
import type { IndexSet } from "../../../core/index-set.js";
import type { Catalogue } from "../catalogue.js";
import type { Among } from "../channels/channel.js";
import { LONG_HISTORY } from "../stored-histories.js";
import { type Passing, slotsOf } from "./filter-index.js";

/** With less of the catalogue barred, a deeper search costs less than a pass over all of it. */
const LEAST_SHARE = 1 / 16;

/** A long history keeps its set from one request to the next. */
const known = new WeakMap<IndexSet, { among: Among; passing?: Int32Array; count: number; version: number }>();

/** The slots that pass and are not barred; or nothing, where too few are barred for it to pay. */
export function unbarred(catalogue: Catalogue, barred: IndexSet, passing?: Passing): Among | undefined {
  const { count, version } = catalogue;
  if (barred.size < Math.max(LONG_HISTORY, LEAST_SHARE * count)) return undefined;
  const last = known.get(barred);
  if (last?.count === count && last.version === version && last.passing === passing?.slots) return last.among;
  const mask = new Uint8Array(catalogue.trained.count + count);
  let size = 0;
  for (let slot = 0; slot < mask.length; slot++) {
    if (!(passing ? passing.mask[slot] === 1 : catalogue.has(slot)) || barred.has(slot)) continue;
    mask[slot] = 1;
    size++;
  }
  const among = { mask, slots: slotsOf(mask, size) };
  known.set(barred, { among, passing: passing?.slots, count, version });
  return among;
}
