import { range } from "../../../core/arrays.js";
import type { GraphDataset } from "../../../gnn/graph-dataset.js";
import type { Towers } from "../../../gnn/towers/towers.js";
import { attributeTable } from "../../../graph-store/tables.js";
import type { FeatureCache, RowWriter } from "../../../sampling/row-source.js";
import { Matrix } from "../../../tensor/matrix.js";
import { runPlan } from "../../../tensor/plan/recorder.js";
import { scoring } from "../../../training/pass.js";

/** Some nodes' input rows, past the cache. */
export async function inputRows(
  { inputs }: GraphDataset,
  { plan }: Towers,
  nodes: Int32Array,
): Promise<Matrix | undefined> {
  if (plan.inputs === 0) return undefined;
  const rows = new Matrix(nodes.length, inputs.width);
  await inputs.write(nodes, rows, range(0, nodes.length));
  return rows;
}

/** The towers read no degree, so the events that popular items get all the time leave their rows as they are. */
const attributeWatch = ({ view }: GraphDataset): RowWriter["view"] => ({
  watch: (forget) => view.watch(forget, (type) => [attributeTable(type)]),
  grows: view.grows,
});

/** Where each node starts, for towers that have finished training. `types` are those at the ends of their paths. */
export function startRows(
  data: GraphDataset,
  towers: Towers,
  types: readonly string[],
  idRows: (nodes: Int32Array) => Promise<Int32Array>,
): FeatureCache {
  const readsOnlyAttributes = data.inputs.groups.every(({ origin }) => origin === "attribute");
  const writer: RowWriter = {
    width: towers.plan.width,
    view: readsOnlyAttributes ? attributeWatch(data) : data.view,
    volatile: (nodes) => data.inputs.volatile(nodes),
    async write(nodes, into, slots) {
      const [ids, inputs] = await Promise.all([idRows(nodes), inputRows(data, towers, nodes)]);
      const rows = await runPlan(() => towers.start({ ids, inputs: inputs?.tensor() }, scoring).table);
      for (let at = 0; at < slots.length; at++) into.values.set(rows.row(at), slots[at] * into.columns);
    },
  };
  return data.cacheOf(writer, types);
}
