/**
 * One user's record in an experiment, and the totals over users that results are computed from. The user is the unit,
 * so a total of squares cannot be added to event by event: a user's old share is taken out, and the new one put in.
 *
 * A record is the JSON of `UserRecord`. Totals are rows of numbers, where GROUP is 1 for returning users and 0 for new:
 *
 *     VARIANT:GROUP       users, requests, Σy, Σy², and for each metric Σx, Σx², Σxy; y is a user's impressions
 *     VARIANT:GROUP:DAY   the users first served on that day (UTC, since 1970), and those of them served on the next
 *     faults:VARIANT      failed requests, degraded replies, and events on items that were not in their reply
 *     event:NAME          the users who sent an event that no metric counts
 */
import { sum } from "../../core/arrays.js";
import { DAY } from "../../core/time.js";
import type { RecordWrite } from "../../storage/ledger/ledger.js";
import { countOf, hasItem } from "./served-items.js";

/** Where a row's metrics begin, and how many numbers each has. */
export const FIRST_METRIC = 4;
export const METRIC_WIDTH = 3;
/** Past this many events of one user, the oldest are forgotten, and feedback on requests that old is ignored. */
export const MAX_MARKS = 1000;
/** A record keeps the latest replies within both limits. Feedback on an older one is taken on trust. */
export const MAX_REPLIES = 200;
const MAX_ITEMS = 4000;
const MAX_UNMATCHED = 16;
const MAX_BATCHES = 8;

export type Outcome = "answered" | "degraded" | "failed";

/** `request` is a hash of the request's id, and `items` and `item` are as in served-items.ts. */
type Served = { request: number; items: string; outcome: Outcome };
type Followed = { request: number; item: string; event: string; value: number };

export interface UserRecord {
  /** Set when they are first served. */
  isReturning?: boolean;
  /** The two earliest days on which they were served. */
  days: number[];
  requests: number;
  impressions: number;
  /** For each metric, a count of events or a sum of their values. */
  sums: number[];
  /** For each event that has been counted: when its request was served, and a hash of the event. */
  marks: [time: number, hash: number][];
  /** Events on requests up to this time may have been counted and forgotten. */
  forgotten: number;
  /** The latest batches that changed it. A write whose reply was lost is tried again, and must not count twice. */
  batches: string[];
  /** The rest are absent until they are needed. */
  failed?: number;
  degraded?: number;
  unlisted?: number;
  replies?: [request: number, items: string][];
  /** Events that were counted before their reply was written, and are taken back if it turns out not to have their item. */
  unchecked?: Followed[];
  /** The names of their events that no metric counts. */
  unmatched?: string[];
}

/** A request, or an event that followed one. `time` is when the request was served. */
export type Activity = { time: number } & (Served | (Followed & { hash: number }));

export type Totals = Map<string, number[]>;

export const emptyRecord = (metrics: readonly string[]): UserRecord => ({
  days: [],
  requests: 0,
  impressions: 0,
  sums: metrics.map(() => 0),
  marks: [],
  forgotten: 0,
  batches: [],
});

function addEvent(record: UserRecord, { event, value }: Followed, metrics: readonly string[], sign: 1 | -1): void {
  const rate = metrics.indexOf(`rate:${event}`);
  const mean = metrics.indexOf(`mean:${event}`);
  if (rate >= 0 && value > 0) record.sums[rate] += sign;
  if (mean >= 0) record.sums[mean] += sign * value;
}

function addRequest(
  record: UserRecord,
  { request, items, outcome }: Served,
  time: number,
  metrics: readonly string[],
): void {
  const day = Math.floor(time / DAY);
  if (!record.days.includes(day)) record.days = [...record.days, day].sort((a, b) => a - b).slice(0, 2);
  record.requests++;
  record.impressions += countOf(items);
  if (outcome !== "answered") record[outcome] = (record[outcome] ?? 0) + 1;
  if (outcome === "failed") return;
  record.replies ??= [];
  record.replies.push([request, items]);
  let kept = sum(record.replies.map(([, each]) => countOf(each)));
  while (record.replies.length > MAX_REPLIES || kept > MAX_ITEMS) kept -= countOf(record.replies.splice(0, 1)[0][1]);
  for (const followed of record.unchecked ?? []) {
    if (followed.request !== request || hasItem(items, followed.item)) continue;
    addEvent(record, followed, metrics, -1);
    record.unlisted = (record.unlisted ?? 0) + 1;
  }
  record.unchecked &&= record.unchecked.filter((each) => each.request !== request);
}

/** False, if the event has been seen before. */
function mark(record: UserRecord, time: number, hash: number): boolean {
  if (time <= record.forgotten || record.marks.some((each) => each[0] === time && each[1] === hash)) return false;
  if (record.marks.push([time, hash]) > MAX_MARKS)
    [[record.forgotten]] = record.marks.sort((a, b) => a[0] - b[0]).splice(0, 1);
  return true;
}

export const isMeasured = (event: string, metrics: readonly string[]): boolean =>
  metrics.includes(`rate:${event}`) || metrics.includes(`mean:${event}`);

/** The order of the activities makes no difference: feedback may reach one server before another has written its reply. */
export function addActivity(record: UserRecord, activity: Activity, metrics: readonly string[]): void {
  if ("items" in activity) {
    addRequest(record, activity, activity.time, metrics);
    return;
  }
  const { time, hash, ...followed } = activity;
  if (!isMeasured(followed.event, metrics)) {
    record.unmatched = [...new Set([...(record.unmatched ?? []), followed.event])].slice(0, MAX_UNMATCHED);
    return;
  }
  if (!mark(record, time, hash)) return;
  const replies = record.replies?.filter(([request]) => request === followed.request) ?? [];
  if (replies.length === 0) record.unchecked = [...(record.unchecked ?? []), followed].slice(-MAX_REPLIES);
  if (replies.length === 0 || replies.some(([, items]) => hasItem(items, followed.item)))
    addEvent(record, followed, metrics, 1);
  else record.unlisted = (record.unlisted ?? 0) + 1;
}

export function noteBatch(record: UserRecord, batch: string): void {
  record.batches = [...record.batches, batch].slice(-MAX_BATCHES);
}

export function addRow(totals: Totals, name: string, values: readonly number[], sign = 1): void {
  const row = totals.get(name) ?? [];
  for (let at = 0; at < values.length; at++) row[at] = (row[at] ?? 0) + sign * (values[at] ?? 0);
  totals.set(name, row);
}

/** Puts a user's share into the totals, or takes it out. Somebody who has not been served yet has none. */
export function addShare(totals: Totals, variant: number, record: UserRecord, sign: 1 | -1): void {
  const { isReturning, days, requests, impressions: y, sums } = record;
  if (requests === 0) return;
  const name = `${variant}:${isReturning ? 1 : 0}`;
  const share = [1, requests, y, y * y];
  for (const x of sums) share.push(x, x * x, x * y);
  addRow(totals, name, share, sign);
  addRow(totals, `${name}:${days[0]}`, [1, Number(days[1] === days[0] + 1)], sign);
  const { failed = 0, degraded = 0, unlisted = 0, unmatched = [] } = record;
  if (failed + degraded + unlisted > 0) addRow(totals, `faults:${variant}`, [failed, degraded, unlisted], sign);
  for (const event of unmatched) addRow(totals, `event:${event}`, [1], sign);
}

/** A field is one number of a row: `ROW/PLACE`. */
export const fieldsOf = (totals: Totals): RecordWrite["changes"] =>
  [...totals].flatMap(([name, row]) =>
    row.flatMap((amount, at): RecordWrite["changes"] => (amount === 0 ? [] : [[`${name}/${at}`, amount]])),
  );

export function totalsOf(fields: RecordWrite["changes"]): Totals {
  const totals: Totals = new Map();
  for (const [field, amount] of fields) {
    const cut = field.lastIndexOf("/");
    addRow(totals, field.slice(0, cut), [...new Array(Number(field.slice(cut + 1))).fill(0), amount]);
  }
  return totals;
}
