import * as tf from "@tensorflow/tfjs-core";
import { range } from "../core/arrays.js";
import type { FeatureCache } from "../sampling/row-source.js";
import { Matrix } from "../tensor/matrix.js";
import { gatherRows } from "../tensor/operators.js";
import type { IdMapping } from "./id-mapping.js";
import type { Positions } from "./structure/positions.js";

/** Gives a table of input rows. It is called within a plan, which then does the gathering. */
export type RowTable = () => tf.Tensor2D;

/** Input rows for a plan. */
export interface PlannedRows {
  /** `rows[i]` is the row of `nodes[i]` in the table; without it, that is `i`. The table is good until `compute` has finished. */
  use<T>(nodes: Int32Array, compute: (table: RowTable, rows?: Int32Array) => Promise<T>): Promise<T>;
}

export const rowsInPlace = (source: Pick<FeatureCache, "use">): PlannedRows => ({
  use: async (nodes, compute) => source.use(nodes, (table, rows) => compute(() => table, rows)),
});

/**
 * Input rows in two parts. Only the encoded attributes and degrees are cached; a node's place in the graph, which is most
 * of its row, is read from the model's own table. So the same memory holds several times the nodes.
 */
export class InputColumns implements PlannedRows {
  constructor(
    private readonly encoded: FeatureCache,
    private readonly structure: Matrix | Positions,
    private readonly idMapping: IdMapping,
    /** For nodes that came after training, whose places are computed. */
    private readonly wholeRows: FeatureCache,
  ) {}

  async use<T>(nodes: Int32Array, compute: (table: RowTable, rows?: Int32Array) => Promise<T>): Promise<T> {
    const places = await this.idMapping.rowsOf(nodes);
    if (!places.includes(-1)) return this.useTrained(nodes, places, compute);
    const all = range(0, nodes.length);
    const trained = all.filter((at) => places[at] >= 0);
    const newcomers = all.filter((at) => places[at] < 0);
    const rows = new Int32Array(nodes.length);
    for (const [row, at] of trained.entries()) rows[at] = row;
    for (const [row, at] of newcomers.entries()) rows[at] = trained.length + row;
    const later = await this.wholeRows.read(newcomers.map((at) => nodes[at]));
    if (trained.length === 0) return compute(() => later.tensor());
    return this.useTrained(
      trained.map((at) => nodes[at]),
      trained.map((at) => places[at]),
      (table) => compute(() => tf.concat([table(), later.tensor()]), rows),
    );
  }

  private async useTrained<T>(
    nodes: Int32Array,
    places: Int32Array,
    compute: (table: RowTable) => Promise<T>,
  ): Promise<T> {
    const { structure } = this;
    const placed = (): tf.Tensor2D =>
      structure instanceof Matrix ? gatherRows(structure.tensor(), places) : structure.gather(places);
    return this.encoded.use(nodes, (encoded, slots) =>
      compute(() => tf.concat([slots ? gatherRows(encoded, slots) : encoded, placed()], 1)),
    );
  }
}
