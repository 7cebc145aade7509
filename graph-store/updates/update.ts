/** An update that has been checked. Times are milliseconds since 1970. */
export type Update = EdgeUpdate | NodeUpdate;

export interface EdgeUpdate {
  op: "upsert" | "delete";
  edge: string;
  src: string;
  dst: string;
  time: number;
  weight: number;
}

/** A vector is a list of numbers here. `null` removes a value. */
export type UpdateValue = number | string | string[] | number[] | null;

export interface NodeUpdate {
  op: "upsert" | "delete" | "erase";
  node: string;
  id: string;
  time: number;
  attributes?: Record<string, UpdateValue>;
}

/** What became of some updates. One that lost to a later write counts as applied. */
export interface Outcome {
  applied: number;
  /** Older than the snapshot that was loaded, or of a type that it no longer has. */
  stale: number;
  /** About an id that has been erased. */
  erased: number;
}
