/** The store's standing list of people whom no audience may hold. */
import { z } from "zod";
import { checkShape, strictKeys } from "../../../core/config-file.js";
import { nodeType, peopleType } from "../../../core/schema.js";
import type { Graph } from "../../../graph-store/graph.js";
import { type IdList, idList } from "../../../loaders/people/id-list.js";
import { People } from "../../../loaders/people/people.js";
import { countryCode } from "../../../loaders/people/phone.js";
import {
  type ChangeOptions,
  changeSuppression,
  countSuppressed,
  type SuppressionChange,
} from "../../../loaders/people/suppression.js";

export interface SuppressOptions extends ChangeOptions {
  /** The type that their ids are of. */
  node?: string;
  country?: string;
}

const shape = strictKeys({ list: idList.optional(), node: z.string().optional(), country: countryCode.optional() });

function peopleOf(graph: Graph, { node, country }: SuppressOptions, list?: IdList): People {
  const checked = checkShape(shape, { list, node, country }, () => "The suppression");
  const type = nodeType(graph.schema, node ?? peopleType(graph.schema));
  return People.of(graph, type.name, checked.country);
}

export async function suppress(graph: Graph, list: IdList, options: SuppressOptions = {}): Promise<SuppressionChange> {
  const { remove, allowUnmatched, progress } = options;
  return changeSuppression(peopleOf(graph, options, list), list, { remove, allowUnmatched, progress });
}

/** How many users of the graph the list keeps out. */
export async function suppressed(
  graph: Graph,
  options: Pick<SuppressOptions, "node" | "country"> = {},
): Promise<number> {
  return countSuppressed(peopleOf(graph, options));
}
