/** The edge that a sample stands for may be in the graph, where it would give the label away. */
import { type Relation, relationsOf, type Schema } from "../../core/schema.js";
import { type EdgeMask, edgeMask } from "../../sampling/edge-mask.js";

/** The steps from users to items in which a sample's time does not hide its own edge. */
export const ownEdgeTypes = (
  schema: Schema,
  { from, to }: Pick<Relation, "from" | "to">,
  hasTimes: boolean,
): Relation[] => relationsOf(schema, from).filter((step) => step.to === to && !(hasTimes && step.edge.timed));

/** Hides the edge from each user to their item, along each step. */
export const pairMasks = (steps: readonly Relation[], users: ArrayLike<number>, items: ArrayLike<number>): EdgeMask[] =>
  steps.map(({ edge, backwards }) =>
    backwards ? edgeMask(edge.name, items, users) : edgeMask(edge.name, users, items),
  );
