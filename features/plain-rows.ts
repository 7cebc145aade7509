/** Where a type's features only scale its numbers and vectors, native code encodes them from the store's mapped pages. */
import { requireAddon } from "../core/addon.js";
import type { Attribute } from "../core/schema.js";
import type { MappedTable } from "../storage/lsm/mapped-table.js";
import type { Matrix } from "../tensor/matrix.js";
import type { NodeEncoder } from "./node-encoder.js";

type Scaling = [centre: Float32Array, scale: number] | [centre: undefined, inputs: Float64Array, outputs: Float64Array];

/** See native/plain-row.h. */
export type PlainColumn = [attribute: number, start: number, marksMissing: boolean, ...Scaling];

const addon = requireAddon<{
  encodePlainRows(
    table: MappedTable,
    columns: PlainColumn[],
    nodes: Int32Array,
    slots: Int32Array,
    start: number,
    width: number,
    out: Float32Array,
  ): [left: Int32Array];
}>();

/** Nothing, where a feature does more than that, or there is none. */
export function plainColumnsOf(
  { features: { plan, used }, groups }: NodeEncoder,
  attributes: readonly Attribute[],
): PlainColumn[] | undefined {
  const columns: PlainColumn[] = [];
  for (const [at, { place, encoding, size }] of used.entries()) {
    const { attribute: name, start, marksMissing } = groups[at];
    const attribute = attributes.findIndex((each) => each.name === name && each.kind === encoding?.kind);
    if (!encoding || size === 0 || attribute < 0 || plan.features[place].default !== undefined) return undefined;
    const scaling: Scaling =
      encoding.kind === "vector"
        ? [encoding.centre, encoding.scale]
        : [undefined, Float64Array.from(encoding.inputs), Float64Array.from(encoding.outputs)];
    columns.push([attribute, start, marksMissing, ...scaling]);
  }
  return columns.length > 0 ? columns.sort((a, b) => a[0] - b[0]) : undefined;
}

/** Clears the row `slots[i]` of `into`, and writes `nodes[i]` to it from the column `start`. Returns the places that it has left to the encoder. */
export function encodePlainRows(
  table: MappedTable,
  columns: PlainColumn[],
  nodes: Int32Array,
  into: Matrix,
  slots: Int32Array,
  start: number,
): Int32Array | undefined {
  return addon?.encodePlainRows(table, columns, nodes, slots, start, into.columns, into.values)[0];
}
