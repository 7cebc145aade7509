/** An event or a table's row, whose columns are found as graph.yaml spells them. */
import { identifierOf } from "../../core/expression.js";
import { DAY, EPOCH_LIMITS } from "../../core/time.js";
import { type Fields, isObject, isoTimeOf } from "../kafka/connect.js";
import { folded } from "../tables/column-names.js";

/** Days since 1970 from which a table's count is a date. As seconds, these would all fall on its first morning. */
const EARLIEST_DAY = 3653;
const MAX_SPELLINGS = 10_000;

const spellings = new Map<string, string>();

export function spelled(name: string): string {
  let spelling = spellings.get(name);
  if (spelling === undefined) {
    if (spellings.size === MAX_SPELLINGS) spellings.clear();
    spelling = folded(identifierOf(name));
    spellings.set(name, spelling);
  }
  return spelling;
}

/** A field, whatever its letter case. `user.id` may be nested. */
function fieldOf(fields: Fields, name: string): unknown {
  if (Object.hasOwn(fields, name)) return fields[name];
  const wanted = spelled(name);
  for (const key of Object.keys(fields)) {
    const spelling = spelled(key);
    const value = fields[key];
    if (spelling === wanted) return value;
    if (!isObject(value) || wanted[spelling.length] !== "_" || !wanted.startsWith(spelling)) continue;
    const inner = fieldOf(value, name.slice(key.length + 1));
    if (inner !== undefined) return inner;
  }
  return undefined;
}

/** graph.yaml may name a column by its path in a change event, as `payload.after.user`. */
export const columnOf = (name: string): string => name.replace(/^(payload[._])?(after[._])?/, "");

export class Row {
  /** `envelope` has what the row lacks, such as `source.ts_ms`. */
  constructor(
    readonly fields: Fields,
    private readonly isOfTable = false,
    private readonly envelope?: Fields,
  ) {}

  /** Undefined, where it has no such column. */
  get(name: string | undefined): unknown {
    if (name === undefined) return undefined;
    const value = fieldOf(this.fields, name);
    if (value !== undefined) return value;
    const column = columnOf(name);
    const inner = column === name ? undefined : fieldOf(this.fields, column);
    return inner === undefined && this.envelope ? fieldOf(this.envelope, column) : inner;
  }

  /** A column that holds a time. With no schema, Debezium gives a date as a count of days, and a timestamp as one of microseconds. */
  time(name: string | undefined): unknown {
    const value = this.get(name);
    const count = this.isOfTable ? Number(value) : Number.NaN;
    if (count >= EPOCH_LIMITS[1]) return isoTimeOf(value, count >= EPOCH_LIMITS[2] ? 1_000_000n : 1000n);
    return Number.isInteger(value) && count >= EARLIEST_DAY && count <= Date.now() / DAY + 1 ? count * DAY : value;
  }
}
