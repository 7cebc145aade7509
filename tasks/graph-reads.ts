/** What a saved model reads of the graph, in the words of graph-parts.ts. A list may name parts that the graph never had. */
import { Condition, identifierOf } from "../core/expression.js";
import { nodeType, type Schema } from "../core/schema.js";
import type { GraphDatasetState } from "../gnn/graph-dataset.js";
import type { NetworkState } from "../gnn/network.js";
import { attributePart, edgeAttributePart, edgePart, timesPart, weightsPart } from "../graph-store/graph-parts.js";

export function readsOfFilter(schema: Schema, type: string, where: string | undefined): string[] {
  const names = where === undefined ? [] : Condition.of(where).names.map((name) => name.replace(/^item\./, ""));
  const used = nodeType(schema, type).attributes.filter(({ name }) => names.includes(identifierOf(name)));
  return used.map(({ name }) => attributePart(type, name));
}

/** A module of the user's own may read anything. */
export const readsEdgeFeatures = ({ plan }: NetworkState): boolean =>
  plan.code !== undefined || plan.model === "rgcn" || plan.model === "hgt";

export function readsOfDataset(schema: Schema, { plan, inputs }: GraphDatasetState, edgeFeatures: boolean): string[] {
  const attributes = inputs.types.flatMap(({ type, plan }) =>
    plan.columns.map(({ name }) => attributePart(type, name)),
  );
  const features = (edgeFeatures ? (inputs.edges ?? []) : []).flatMap(({ edge, attributes }) => [
    weightsPart(edge),
    timesPart(edge),
    ...attributes.columns.map(({ name }) => edgeAttributePart(edge, name)),
  ]);
  return [
    ...attributes,
    ...plan.edges.map(edgePart),
    ...(plan.strategy === "weighted" ? plan.edges.map(weightsPart) : []),
    ...features,
    ...readsOfFilter(schema, plan.node, plan.where),
  ];
}
