/** Removes the edges of deleted nodes from both ends, a bounded number at a time. */
import { setImmediate } from "node:timers/promises";
import { directionsOf, type Relation, relationsOf } from "../../core/schema.js";
import { blocksOf } from "../edge-tree.js";
import type { Graph } from "../graph.js";
import { deletedUpTo, type NodeState } from "../node-state.js";
import type { Announcer } from "./announcer.js";
import type { IndexedId } from "./claims.js";
import { editEdges } from "./edge-edit.js";
import { type EdgeOp, EdgeOps, stampOf, upsertOf } from "./edge-ops.js";
import type { EdgeUpdate } from "./update.js";

export interface Deleted extends IndexedId {
  state: NodeState;
}

interface Doomed {
  relation: Relation;
  node: Deleted;
  /** What removes it from the node's list. */
  op: EdgeOp;
  /** When it was last written. */
  stamp: number;
}

const FAMILY_BATCH = 64;
/** Between steps, other writers get a turn, and so does the event loop. */
const STEP_EDGES = 4096;

async function* edgesOf(graph: Graph, deleted: readonly Deleted[]): AsyncGenerator<Doomed[]> {
  let step: Doomed[] = [];
  for (const relation of relationsOf(graph.schema)) {
    const { name, timed } = relation.edge;
    const own = deleted.filter(({ type }) => type === relation.from);
    for (let first = 0; first < own.length; first += FAMILY_BATCH) {
      const some = own.slice(first, first + FAMILY_BATCH);
      const families = await Promise.all(some.map(({ index }) => graph.adjacency(relation).families(index, index + 1)));
      for (const [at, node] of some.entries()) {
        const upTo = deletedUpTo(node.state, graph.meta.floors.edges[name]);
        if (upTo === undefined || families[at].length === 0) continue;
        for (const edges of blocksOf(families[at][0])) {
          for (const [place, neighbor] of edges.neighbors.entries()) {
            const edge = upsertOf(edges, place, timed);
            const op: EdgeOp = { kind: "purge", neighbor, time: timed ? edge.time : upTo, weight: 1, version: upTo };
            if (stampOf(edge) <= upTo) step.push({ relation, node, op, stamp: stampOf(edge) });
          }
          if (step.length < STEP_EDGES) continue;
          yield step;
          step = [];
        }
      }
    }
  }
  if (step.length > 0) yield step;
}

/** A copy of the graph that is under way may catch only one end of an edge, and the node's own list will be no guide then. */
async function impliedDeletes(graph: Graph, step: readonly Doomed[]): Promise<EdgeUpdate[]> {
  const implied: EdgeUpdate[] = [];
  for (const relation of new Set(step.map((each) => each.relation))) {
    const { edge, backwards, to } = relation;
    const own = step.filter((each) => each.relation === relation);
    const others = await graph.idsOf(
      to,
      Int32Array.from(own, ({ op }) => op.neighbor),
    );
    for (const [at, { node, op, stamp }] of own.entries()) {
      const [src, dst] = backwards ? [others[at], node.id] : [node.id, others[at]];
      const time = Math.min(op.version as number, Math.max(stamp, graph.meta.floors.edges[edge.name] ?? 0));
      if (others[at] !== "") implied.push({ op: "delete", edge: edge.name, src, dst, time, weight: 1 });
    }
  }
  return implied;
}

export async function removeEdgesOf(
  graph: Graph,
  deleted: readonly Deleted[],
  announcer: Announcer,
  arrived: number,
): Promise<void> {
  for await (const step of edgesOf(graph, deleted)) {
    const far = new EdgeOps();
    const near = new EdgeOps();
    for (const { relation, node, op } of step) {
      const mirror = directionsOf(relation.edge).at(relation.backwards ? 0 : -1) as Relation;
      far.addAt(mirror, op.neighbor, { ...op, neighbor: node.index });
      near.addAt(relation, node.index, op);
    }
    await announcer.log(await impliedDeletes(graph, step));
    await announcer.touch([...far.touched, ...near.touched]);
    // The node's own list goes last, since it is how a second try finds the other ends.
    await editEdges(graph.records, far, arrived);
    await editEdges(graph.records, near, arrived);
    await setImmediate();
  }
}
