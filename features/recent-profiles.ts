import type { RawValue } from "./extractors/extractor.js";
import { merged, observe, type Profile, recount } from "./profile.js";

/** A request's rows share their user and context, so more of them would add cost, and little evidence. */
const ONE_IN = 200;
const WINDOW_ROWS = 5000;

interface Window {
  since: number;
  profiles: Profile[];
}

/** A sample of the rows that a model has lately scored, in the bins of its training: the last full window, and the one that is filling. */
export class RecentProfiles {
  private windows: Window[] = [];

  constructor(private readonly trained: readonly Profile[]) {}

  /** Counts one of a request's rows, or a few where it has very many. */
  add(rows: readonly (readonly RawValue[])[]): void {
    for (let taken = 0; taken < rows.length; taken += ONE_IN) {
      const row = rows[Math.floor(Math.random() * rows.length)];
      for (const [column, profile] of this.filling().profiles.entries()) observe(profile, row[column]);
    }
  }

  /** `since` is the time of the first row, if there is one. */
  read(): { since?: number; profiles: Profile[] } {
    return {
      since: this.windows[0]?.since,
      profiles: this.trained.map((trained, column) =>
        merged([recount(trained, []), ...this.windows.map(({ profiles }) => profiles[column])]),
      ),
    };
  }

  private filling(): Window {
    const last = this.windows.at(-1);
    if (last && last.profiles[0].rows < WINDOW_ROWS) return last;
    const fresh = { since: Date.now(), profiles: this.trained.map((trained) => recount(trained, [])) };
    this.windows = last ? [last, fresh] : [fresh];
    return fresh;
  }
}
