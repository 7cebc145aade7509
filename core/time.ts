import { badInput, quoted } from "./errors.js";

export const DAY = 864e5;
const UNITS: Record<string, number> = { s: 1e3, m: 6e4, h: 36e5, d: DAY, w: 7 * DAY };

/** A count since 1970 is in seconds below the first of these, then in milliseconds, microseconds and nanoseconds. */
export const EPOCH_LIMITS = [1e11, 1e14, 1e17] as const;

/** The ways to read a column of times that is ambiguous. */
export const TIME_FORMATS = ["day-first", "month-first", "seconds", "milliseconds", "spreadsheet"] as const;
export type TimeFormat = (typeof TIME_FORMATS)[number];

const EARLIEST = Date.UTC(1000, 0);

export const DURATION = /^(\d+)([smhdw])$/;

/** Milliseconds in a duration that matches `DURATION`, such as `30d`. */
export function parseDuration(text: string): number {
  return Number.parseInt(text, 10) * UNITS[text.slice(-1)];
}

export function formatDuration(milliseconds: number): string {
  const unit = ["d", "h", "m"].find((each) => milliseconds % UNITS[each] === 0) ?? "s";
  return `${milliseconds / UNITS[unit]}${unit}`;
}

function fromCount(count: number): number {
  const unit = EPOCH_LIMITS.findLastIndex((limit) => Math.abs(count) >= limit) + 1;
  return Math.round(count * 1000 ** (1 - unit));
}

/** Milliseconds since 1970 for an option's value: ISO 8601 (UTC unless it has an offset), or a count since 1970. */
export function parseTime(value: string | number | Date): number {
  if (typeof value === "number" && Number.isSafeInteger(value)) return fromCount(value);
  const text = value instanceof Date ? value.toISOString() : String(value).trim();
  if (/^-?\d+(\.\d+)?$/.test(text)) return fromCount(Number(text));
  const [, day, clock, zone] =
    /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[+-]\d\d:?\d\d)?)?$/.exec(text) ?? [];
  const time = Date.parse(`${day}T${clock ?? "00:00"}${zone?.replace(/(\d\d)(\d\d)/, "$1:$2") ?? "Z"}`);
  // Date.parse rolls 30 February over into March.
  if (!Number.isNaN(time) && (day.slice(8) <= "28" || new Date(day).toISOString().startsWith(day))) return time;
  throw badInput(`${quoted(text)} is not a time.`, "Write it like 2026-01-05 or 2026-01-05T10:00:00Z.");
}

export function formatTime(milliseconds: number): string {
  return new Date(milliseconds).toISOString().replace(".000Z", "Z");
}

/** Clocks and time zones may be wrong by this much. A time beyond it would outrank every update for as long as it is ahead. */
const MAX_AHEAD = UNITS.d;

/** A time at which something has happened. */
export function parsePastTime(value: string | number | Date): number {
  const time = parseTime(value);
  if (time <= Date.now() + MAX_AHEAD && time >= EARLIEST) return time;
  throw badInput(
    `The time ${quoted(String(value))} is ${time < 0 ? "before the year 1000" : "more than a day in the future"}.`,
    "Check its unit, and the clock that gave it.",
  );
}
