/** Writes what was served, and what followed, behind the replies and in batches. */
import { randomBytes } from "node:crypto";
import { coalesced } from "../../core/coalesce.js";
import { keyOf } from "../../core/random.js";
import type { Request } from "../../serving/requests.js";
import type { Ledger, RecordWrite } from "../../storage/ledger/ledger.js";
import { ERASED_RECORD } from "../../storage/ledger/user-key.js";
import { type Assignment, assign, servedAt } from "./assignment.js";
import type { ExperimentList } from "./catalogue.js";
import type { SaltedExperiment } from "./definition.js";
import type { Arrival } from "./history.js";
import { fingerprintsOf } from "./served-items.js";
import {
  type Activity,
  addActivity,
  addShare,
  emptyRecord,
  fieldsOf,
  isMeasured,
  noteBatch,
  type Totals,
  type UserRecord,
} from "./user-record.js";

export const MAX_WAITING = 100_000;
/** A batch is worked on without a break, while requests wait. */
const BATCH_SIZE = 250;
/** Callers make up the names of events, and each is a row of the totals. Past this many, they share the empty name. */
export const MAX_UNMATCHED_NAMES = 50;

export type Entry = (Arrival & Extract<Activity, { items: string }> & { salt: string }) | Request<"feedback">;
export type HistoryLookup = (edge: string, arrivals: readonly Arrival[]) => Promise<(boolean | "erased")[]>;

/** What a batch holds for one user. */
interface Visitor extends Assignment {
  user: string;
  activities: Activity[];
}

function activityOf(experiment: SaltedExperiment, entry: Entry): Activity | undefined {
  if ("salt" in entry) return entry.salt === experiment.salt ? entry : undefined;
  const { user, request, item, event, value } = entry;
  const time = servedAt(experiment, user, request);
  if (time === undefined) return undefined;
  const hash = keyOf(request, item, event);
  return { time, request: keyOf(request), item: fingerprintsOf(request, [item]), event, value, hash };
}

function visitorsOf(experiment: SaltedExperiment, entries: readonly Entry[]): Visitor[] {
  const visitors = new Map<string, Visitor>();
  for (const entry of entries) {
    const { user } = entry;
    const activity = activityOf(experiment, entry);
    if (!activity) continue;
    const visitor = visitors.get(user) ?? { ...assign(experiment, user), user, activities: [] };
    visitor.activities.push(activity);
    visitors.set(user, visitor);
  }
  return [...visitors.values()];
}

const arrivalOf = ({ user, activities }: Visitor): Arrival => ({
  user,
  time: Math.min(...activities.filter((each) => "items" in each).map(({ time }) => time)),
});

export class Recorder {
  private readonly waiting: Entry[] = [];
  /** The first of those that wait, from the first try at writing them until one succeeds. */
  private batch?: { id: string; entries: Entry[] };
  private readonly unmatched = new Map<string, Set<string>>();
  /** Reads the catalogue again, and writes all that was added before the call. What fails is kept for the next. */
  readonly flush = coalesced(() => this.writeWaiting());

  constructor(
    private readonly ledger: Ledger,
    private readonly catalogue: ExperimentList,
    private readonly haveHistory: HistoryLookup,
  ) {}

  /** False, if too many are waiting already. */
  add(entry: Entry): boolean {
    if (this.waiting.length >= MAX_WAITING) return false;
    this.waiting.push(entry);
    return true;
  }

  get isEmpty(): boolean {
    return this.waiting.length === 0;
  }

  private async writeWaiting(): Promise<void> {
    // Counted first: later feedback could be on an experiment that this reading of the catalogue misses.
    let left = this.waiting.length;
    await this.catalogue.refresh();
    while (left > 0) {
      this.batch ??= {
        id: randomBytes(6).toString("base64url"),
        entries: this.waiting.slice(0, Math.min(left, BATCH_SIZE)),
      };
      const { id, entries } = this.batch;
      for (const experiment of this.catalogue.running)
        for (let visitors = visitorsOf(experiment, entries); visitors.length > 0; )
          visitors = await this.write(experiment, id, visitors);
      left -= this.waiting.splice(0, entries.length).length;
      this.batch = undefined;
    }
  }

  private bounded(activity: Activity, salt: string, metrics: readonly string[]): Activity {
    if ("items" in activity || isMeasured(activity.event, metrics)) return activity;
    const names = this.unmatched.get(salt) ?? new Set();
    if (names.size < MAX_UNMATCHED_NAMES) this.unmatched.set(salt, names.add(activity.event));
    return names.has(activity.event) ? activity : { ...activity, event: "" };
  }

  /** Returns the visitors whose records another server changed meanwhile. */
  private async write(
    { salt, metrics, history }: SaltedExperiment,
    batch: string,
    visitors: Visitor[],
  ): Promise<Visitor[]> {
    const texts = await this.ledger.records(
      salt,
      visitors.map(({ key }) => key),
    );
    const rows = visitors
      .flatMap((visitor, at) => {
        const before = texts[at];
        if (before === ERASED_RECORD) return [];
        return [{ visitor, before, record: before ? (JSON.parse(before) as UserRecord) : emptyRecord(metrics) }];
      })
      .filter(({ record }) => !record.batches.includes(batch));
    const firsts = rows.filter(
      ({ visitor, record }) => record.requests === 0 && arrivalOf(visitor).time < Number.POSITIVE_INFINITY,
    );
    const arrivals = firsts.map(({ visitor }) => arrivalOf(visitor));
    const answers = arrivals.length > 0 ? await this.haveHistory(history, arrivals) : [];
    for (const [at, { record }] of firsts.entries()) record.isReturning = answers[at] === true;
    const erased = new Set(firsts.filter((_, at) => answers[at] === "erased").map(({ visitor }) => visitor.key));
    const writes = rows.map(({ visitor: { key, variant, activities }, before, record }): RecordWrite => {
      if (erased.has(key)) return { key, before, after: ERASED_RECORD, changes: [] };
      const change: Totals = new Map();
      addShare(change, variant, record, -1);
      for (const activity of activities) addActivity(record, this.bounded(activity, salt, metrics), metrics);
      addShare(change, variant, record, 1);
      noteBatch(record, batch);
      return { key, before, after: JSON.stringify(record), changes: fieldsOf(change) };
    });
    const beaten = new Set((await this.ledger.write(salt, writes)).map(({ key }) => key));
    return visitors.filter(({ key }) => beaten.has(key));
  }
}
