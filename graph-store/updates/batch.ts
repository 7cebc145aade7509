/**
 * Applies one batch of updates to one generation. Any number of writers may do so at once, and a batch that is cut
 * short is mended by applying it again.
 *
 * Only one node's records change atomically, so a node's delete and a new edge of that node can race. The delete
 * sets its tombstone, raises a counter and then reads the edges. The other writer writes its edge and then, if the
 * counter has moved, reads the tombstone. So at least one of them sees the other.
 */
import { groupBy } from "../../core/arrays.js";
import { directionsOf, nodeType, type Relation } from "../../core/schema.js";
import type { Graph } from "../graph.js";
import { amendMeta } from "../meta.js";
import { decodeState, deletedUpTo, type NodeState } from "../node-state.js";
import * as tables from "../tables.js";
import { changing, increase, transact } from "../transaction.js";
import { type Announcer, announcing } from "./announcer.js";
import { claim, erasedIndexes, forget, markErased, wake } from "./claims.js";
import { editEdges } from "./edge-edit.js";
import { EdgeOps, opOf, stampOf } from "./edge-ops.js";
import { nodeJob } from "./node-edit.js";
import { removeEdgesOf } from "./node-removal.js";
import { type EdgeUpdate, type NodeUpdate, type Outcome, type Update, versionOf, withoutErased } from "./update.js";

/** A node that the batch names. */
interface Named {
  type: string;
  id: string;
  /** -1 for an erased id that has never had one. */
  index: number;
  state: NodeState;
  updates?: NodeUpdate[];
  /** Whether an upsert names it; and whether anything but an erasure does. */
  isBorn: boolean;
  needsIndex: boolean;
}

interface NamedEdge {
  update: EdgeUpdate;
  directions: Relation[];
  src: Named;
  dst: Named;
}

const NO_STATE: NodeState = Object.freeze({});

const idsOf = (all: readonly Named[]): string[] => all.map(({ id }) => id);

class UpdateBatch {
  readonly outcome: Outcome = { applied: 0, stale: 0, erased: 0 };
  /** By node type, and then by id. */
  private readonly types: Map<string, Map<string, Named>>;
  private readonly edges: NamedEdge[] = [];

  constructor(
    private readonly graph: Graph,
    private readonly updates: readonly Update[],
    private readonly arrived: number,
    private readonly announcer: Announcer,
  ) {
    const { schema, floors } = graph.meta;
    this.types = new Map(schema.nodes.map(({ name }) => [name, new Map()]));
    const edgeTypes = new Map(schema.edges.map((edge) => [edge.name, directionsOf(edge)]));
    for (const update of updates) {
      if ("edge" in update) {
        const directions = edgeTypes.get(update.edge);
        if (!directions || versionOf(update) < floors.edges[update.edge]) this.outcome.stale++;
        else
          this.edges.push({
            update,
            directions,
            src: this.name(directions[0].from, update.src, update),
            dst: this.name(directions[0].to, update.dst, update),
          });
      } else if (!this.types.has(update.node) || (update.op !== "erase" && update.time < floors.nodes[update.node]))
        this.outcome.stale++;
      else {
        const named = this.name(update.node, update.id, update);
        named.updates?.push(update) ?? Object.assign(named, { updates: [update] });
      }
    }
  }

  /** Returns the updates that the log should get. */
  async apply(): Promise<readonly Update[]> {
    const { records } = this.graph;
    await this.amendSchema();
    const marks = this.updates.flatMap((each) => (each.op === "erase" ? [tables.erasedKey(each.node, each.id)] : []));
    await markErased(records, marks);
    let deletes = await this.countDeletes();
    do {
      await this.resolve();
      await this.readStates(deletes > 0);
    } while (await this.wakeIdle());
    await this.writeNodes();
    if (this.each(({ updates }) => updates?.some(({ op }) => op !== "upsert")).length > 0) {
      await increase(records, tables.META_TABLE, tables.DELETES_KEY, 0, 1);
      deletes++;
      await this.removeDeleted();
    }
    await this.writeEdges(this.edges);
    if ((await this.countDeletes()) !== deletes) {
      await this.readStates(true);
      await this.writeEdges(this.edges.filter((edge) => edge.update.op === "upsert" && this.isCleared(edge)));
    }
    const isErased = ({ index, state }: Pick<Named, "index" | "state">): boolean => index < 0 || state.erased === true;
    this.outcome.erased =
      this.edges.filter(({ src, dst }) => isErased(src) || isErased(dst)).length +
      this.each(isErased).flatMap(({ updates = [] }) => updates.filter(({ op }) => op !== "erase")).length;
    this.outcome.applied = this.updates.length - this.outcome.stale - this.outcome.erased;
    const isGone = (type: string, id: string): boolean =>
      isErased(this.types.get(type)?.get(id) ?? { index: 0, state: NO_STATE });
    // An erased id must not come back into the store by way of the log.
    if (this.outcome.erased === 0) return this.updates;
    return this.updates.flatMap((each) =>
      each.op === "erase" ? each : withoutErased(each, this.graph.schema, isGone),
    );
  }

  private name(type: string, id: string, { op }: Update): Named {
    const all = this.types.get(type) as Map<string, Named>;
    let named = all.get(id);
    if (!named) {
      named = { type, id, index: -1, state: NO_STATE, updates: undefined, isBorn: false, needsIndex: false };
      all.set(id, named);
    }
    named.isBorn ||= op === "upsert";
    named.needsIndex ||= op !== "erase";
    return named;
  }

  private each(test: (named: Named) => unknown): Named[] {
    const found: Named[] = [];
    for (const named of this.types.values()) for (const each of named.values()) if (test(each)) found.push(each);
    return found;
  }

  private readonly isNew = ({ type, index, state }: Named): boolean =>
    index >= this.graph.meta.loaded[type] && !state.born && !state.erased;

  /** Records that the graph has been updated, which edge types have gained weights, and how long new vectors are. */
  private async amendSchema(): Promise<void> {
    const { meta, records } = this.graph;
    const weighted = new Set(
      this.edges.flatMap(({ update, directions }) =>
        update.weight === 1 || directions[0].edge.weighted ? [] : [update.edge],
      ),
    );
    const lengths: [string, number][] = [];
    for (const update of this.updates) {
      if (!update.attributes) continue;
      for (const [attribute, value] of Object.entries(update.attributes)) {
        if (!Array.isArray(value) || typeof value[0] !== "number") continue;
        const name = "edge" in update ? tables.edgeLengthKey(update.edge, attribute) : `${update.node}.${attribute}`;
        if (!meta.lengths[name]) lengths.push([name, value.length]);
      }
    }
    const isUpdated = meta.isUpdated || this.updates.some(({ op }) => op !== "erase") || undefined;
    if (isUpdated === meta.isUpdated && weighted.size === 0 && lengths.length === 0) return;
    await this.announcer.touch([[tables.META_TABLE, new Int32Array(0)]]);
    const amended = await amendMeta(records, (stored) => {
      stored.isUpdated ||= isUpdated;
      stored.lengths = { ...Object.fromEntries(lengths), ...stored.lengths };
      for (const edge of stored.schema.edges) edge.weighted ||= weighted.has(edge.name);
    });
    Object.assign(meta, amended);
  }

  private async countDeletes(): Promise<number> {
    return Number((await this.graph.records.get(tables.META_TABLE, [tables.DELETES_KEY]))[0]?.toString() ?? 0);
  }

  private async resolve(): Promise<void> {
    for (const [type, named] of this.types) {
      const indexes = await this.graph.lookUp(type, [...named.keys()]);
      const all = [...named.values()];
      for (let at = 0; at < all.length; at++) all[at].index = indexes[at];
      const absent = all.filter(({ index }) => index < 0);
      if (absent.length === 0) continue;
      const erased = await erasedIndexes(this.graph, type, idsOf(absent));
      for (const [at, each] of absent.entries()) each.index = erased[at] ?? -1;
      const unknown = absent.filter(({ needsIndex }, at) => needsIndex && erased[at] === undefined);
      const claimed = await claim(this.graph, type, idsOf(unknown));
      for (const each of unknown) each.index = claimed.get(each.id) ?? -1;
    }
  }

  /** Until something is deleted, a loaded node has no state that matters here. */
  private async readStates(ofAll: boolean): Promise<void> {
    const { records, meta } = this.graph;
    for (const [type, named] of this.types) {
      const wanted = [...named.values()].filter(({ index }) => index >= (ofAll ? 0 : meta.loaded[type]));
      const states = await records.get(
        tables.stateTable(type),
        wanted.map(({ index }) => tables.nodeKey(index)),
      );
      for (const [at, each] of wanted.entries()) each.state = states[at] ? decodeState(states[at]) : NO_STATE;
    }
  }

  /** Returns whether any id had been released, and so needs a new index. */
  private async wakeIdle(): Promise<boolean> {
    let isReleased = false;
    for (const named of this.types.values()) {
      const idle = [...named.values()].filter(({ state }) => (state.idle ?? state.released) !== undefined);
      if (idle.length === 0 || !(await wake(this.graph.records, idle))) continue;
      isReleased = true;
      for (const each of named.values()) each.state = NO_STATE;
    }
    return isReleased;
  }

  private async writeNodes(): Promise<void> {
    const { records, schema } = this.graph;
    const claims = this.each(this.isNew).map(({ type, id }) =>
      changing(tables.indexTable(type), Buffer.from(id), (before) => before && Buffer.from(before)),
    );
    if (claims.length > 0) {
      // The claim may be another writer's, and not yet on the replicas. Writing it again lets this one wait for it.
      await transact(records, claims);
      await records.confirm();
      await this.eraseMarked();
    }
    const changed = this.each((named) => named.index >= 0 && (named.updates || (named.isBorn && this.isNew(named))));
    const jobs = changed.map((named) =>
      nodeJob(
        nodeType(schema, named.type),
        { node: named.index, updates: named.updates ?? [], isBorn: named.isBorn, arrived: this.arrived },
        (state) => {
          named.state = state;
        },
      ),
    );
    const touched = [...groupBy(changed, ({ type }) => type)].map(
      ([type, nodes]) => [tables.attributeTable(type), Int32Array.from(nodes, ({ index }) => index)] as const,
    );
    await this.announcer.touch(touched);
    await transact(records, jobs);
  }

  /** An erasure marks an id and then looks it up. A new node is claimed and then looked for among the marks, so one sees the other. */
  private async eraseMarked(): Promise<void> {
    for (const [type, named] of this.types) {
      const fresh = [...named.values()].filter(this.isNew);
      const marks = await erasedIndexes(this.graph, type, idsOf(fresh));
      for (const each of fresh.filter((_, at) => marks[at] !== undefined))
        each.updates = [...(each.updates ?? []), { op: "erase", node: type, id: each.id, time: this.arrived }];
    }
  }

  /** Removes the edges of deleted nodes from both ends, and erased ids from the dictionary. */
  private async removeDeleted(): Promise<void> {
    const deleted = this.each(({ index, updates }) => index >= 0 && updates?.some(({ op }) => op !== "upsert"));
    await removeEdgesOf(this.graph, deleted, this.announcer, this.arrived);
    const erased = deleted.filter(({ state }) => state.erased);
    await forget(this.graph.records, erased);
  }

  private isCleared({ update, directions, src, dst }: NamedEdge): boolean {
    if (src.state === NO_STATE && dst.state === NO_STATE) return false;
    const floor = this.graph.meta.floors.edges[update.edge];
    const time = directions[0].edge.timed ? stampOf(update) : versionOf(update);
    return [src, dst].some(({ state }) => time <= (deletedUpTo(state, floor) ?? Number.NaN));
  }

  private async writeEdges(edges: readonly NamedEdge[]): Promise<void> {
    const ops = new EdgeOps();
    for (const edge of edges) {
      const { update, directions, src, dst } = edge;
      if (src.index < 0 || dst.index < 0) continue;
      const op = opOf(update, directions[0].edge, dst.index);
      // An upsert that a delete covers may have been written by a try that died before it saw the delete.
      if (op.kind === "upsert" && this.isCleared(edge)) op.kind = "purge";
      ops.add(directions, src.index, op);
    }
    await this.announcer.touch(ops.touched);
    await editEdges(this.graph.records, ops, this.arrived);
  }
}

/** Applies updates, and logs what `logged` makes of them. `arrived` starts the time for which their tombstones last. */
export function applyBatch(
  graph: Graph,
  updates: readonly Update[],
  arrived: number,
  logged = (applied: readonly Update[]): readonly Update[] => applied,
): Promise<Outcome> {
  return announcing(graph.records, arrived, async (records, announcer) => {
    const batch = new UpdateBatch(graph.through(records), updates, arrived, announcer);
    const kept = logged(await batch.apply());
    await announcer.log(kept);
    if (kept.some(({ op }) => op === "erase")) await increase(records, tables.META_TABLE, tables.ERASURES_KEY, 0, 1);
    return batch.outcome;
  });
}
