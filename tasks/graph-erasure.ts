/**
 * Takes erased nodes out of a saved model. Each keeps its place, with the empty id and rows of zeros. It has no edges
 * any more, so no other node reads those rows, and every other score stays as it was.
 */

import type { GraphDatasetState } from "../gnn/graph-dataset.js";
import { IdPacker, idBatches } from "../gnn/id-mapping.js";
import { POSITION_WIDTH } from "../gnn/structure/positions.js";
import type { Erasures } from "../loaders/erasure/erasures.js";
import type { Matrix } from "../tensor/matrix.js";

/** Changes a state in place, and notes whether that made a difference. */
export class StateEraser {
  isChanged = false;

  constructor(readonly erasures: Erasures) {}

  zero(values: Float32Array | Int32Array | Uint8Array): boolean {
    const hadValue = values.some((value) => value !== 0);
    this.isChanged ||= hadValue;
    values.fill(0);
    return hadValue;
  }

  zeroRows(table: Matrix | undefined, rows: readonly number[]): boolean {
    return table !== undefined && rows.filter((row) => this.zero(table.row(row))).length > 0;
  }

  /** The same list with each erased id made empty, and the places of all that are empty. */
  blankIds(type: string, packed: Uint8Array): { ids: Uint8Array; blanks: number[] } {
    const packer = new IdPacker();
    const blanks: number[] = [];
    let first = 0;
    for (const batch of idBatches(packed)) {
      const kept = batch.map((id) => (this.erasures.hasId(type, id) ? "" : id));
      for (const [at, id] of kept.entries()) if (id === "") blanks.push(first + at);
      packer.add(kept);
      first += batch.length;
    }
    const ids = packer.packed;
    this.isChanged ||= ids.length !== packed.length;
    return { ids, blanks };
  }
}

/** Returns the erased nodes' rows in the model's frozen tables. */
export function eraseFromGraph(eraser: StateEraser, { nodes, inputs }: GraphDatasetState): number[] {
  const rows: number[] = [];
  let first = 0;
  for (const trained of nodes.types) {
    const { ids, blanks } = eraser.blankIds(trained.type, trained.ids);
    trained.ids = ids;
    for (const place of blanks) rows.push(first + place);
    first += trained.count;
  }
  eraser.zeroRows(inputs.structure, rows);
  for (const row of rows)
    if (inputs.positions) eraser.zero(inputs.positions.subarray(row * POSITION_WIDTH, (row + 1) * POSITION_WIDTH));
  return rows;
}
