import { Packr } from "msgpackr";

/** What updates have said about whether a node exists, as a MessagePack map. Each field only ever rises. */
export interface NodeState {
  /** An upsert has named it. A delete alone gives a node an index, for its tombstone, and does not create it. */
  born?: boolean;
  /** The times of its latest upsert and delete. */
  upserted?: number;
  deleted?: number;
  erased?: boolean;
}

const packr = new Packr({ useRecords: false });

export const encodeState = (state: NodeState): Buffer => Buffer.from(packr.pack(state));
export const decodeState = (bytes: Buffer | undefined): NodeState => (bytes ? packr.unpack(bytes) : {});

/** Whether the node exists even with no edges. One that has an edge always exists. */
export function standsAlone({ born, upserted, deleted, erased }: NodeState, isLoaded: boolean): boolean {
  return (
    !erased && (isLoaded || born === true) && (deleted === undefined || (upserted !== undefined && upserted > deleted))
  );
}

/** Edges and attributes of the node up to this time are gone. A delete from before a type's snapshot leaves that type alone. */
export function deletedUpTo({ deleted, erased }: NodeState, floor = Number.NEGATIVE_INFINITY): number | undefined {
  if (erased) return Number.POSITIVE_INFINITY;
  return deleted !== undefined && deleted >= floor && Number.isFinite(deleted) ? deleted : undefined;
}
