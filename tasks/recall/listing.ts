/** From chosen slots to what a caller gets. */
import { type AttributeValue, findNamed, nodeType } from "../../core/schema.js";
import { integers } from "../../core/slabs.js";
import type { Graph } from "../../graph-store/graph.js";
import { ID_COLUMN, NodeColumns } from "../../graph-store/node-columns.js";
import type { Catalogue } from "./catalogue.js";
import type { Chosen } from "./choosing.js";
import type { ChannelName } from "./options.js";

export interface Recommendation {
  id: string;
  /** From 0 to 1. */
  score: number;
  channel: ChannelName;
  /** Those that `fields` names. */
  attributes?: Record<string, Exclude<AttributeValue, Float32Array> | number[]>;
}

const POWERS_OF_TEN = Array.from({ length: 23 }, (_, at) => Number(`1e${at}`));

/** To 7 significant digits, as many as a 32-bit float has. `toPrecision` takes twenty times as long. */
function rounded(score: number): number {
  let digits = 7;
  while (digits < POWERS_OF_TEN.length && score * POWERS_OF_TEN[digits] < 1e6) digits++;
  if (digits === POWERS_OF_TEN.length) return Number(score.toPrecision(7));
  return Math.round(score * POWERS_OF_TEN[digits]) / POWERS_OF_TEN[digits];
}

export async function listed(
  graph: Graph,
  catalogue: Catalogue,
  lists: Chosen[][],
  fields: readonly string[] = [],
): Promise<Recommendation[][]> {
  const items = integers(lists.reduce((total, { length }) => total + length, 0));
  let next = 0;
  for (const list of lists) for (const { slot } of list) items[next++] = catalogue.itemOf(slot);
  const { attributes } = nodeType(graph.schema, catalogue.type);
  const wanted = fields.map((name) => attributes.indexOf(findNamed("attribute", attributes, name)));
  const [ids, ...columns] = await NodeColumns.of(graph, catalogue.type).read([ID_COLUMN, ...wanted], items);
  const fieldsOf = (row: number): Recommendation["attributes"] =>
    Object.fromEntries(
      fields.map((name, at) => {
        const value = columns[at][row];
        return [name, typeof value === "object" && value !== null ? ([...value] as string[] | number[]) : value];
      }),
    );
  next = 0;
  return lists.map((list) =>
    list.map(({ score, channel }) => {
      const row = next++;
      const id = ids[row] as string;
      if (fields.length === 0) return { id, score: rounded(score), channel };
      return { id, score: rounded(score), channel, attributes: fieldsOf(row) };
    }),
  );
}
