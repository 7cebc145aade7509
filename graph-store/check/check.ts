/** Verifies heads against blocks, each direction against the other, and the counts. Writers may be at work meanwhile. */
import { setTimeout } from "node:timers/promises";
import { closing } from "../../core/closing.js";
import { quoted } from "../../core/errors.js";
import { type Progress, silent } from "../../core/progress.js";
import { mix } from "../../core/random.js";
import { directionsOf, type EdgeType, type Relation } from "../../core/schema.js";
import type { Family, Tombstone } from "../edge-tree.js";
import { Survivors } from "../generations/survivors.js";
import { Graph } from "../graph.js";
import { readCounts } from "../meta.js";
import { Store } from "../store.js";
import { edgeTable, META_KEY, META_TABLE } from "../tables.js";
import { type Job, slotOf, transact } from "../transaction.js";
import { announcing } from "../updates/announcer.js";
import { editEdges } from "../updates/edge-edit.js";
import { type EdgeOp, EdgeOps, stampOf, upsertOf } from "../updates/edge-ops.js";
import { faultOf, rebuildTree, salvage } from "./trees.js";

export interface CheckResult {
  faults: number;
  /** The first few, in words. */
  examples: string[];
  repaired: boolean;
}

/** An edge as one of its ends holds it. */
interface Half {
  src: number;
  /** What would set it at its source. */
  op: EdgeOp;
  /** 1 at the source, -1 at the far end, and 0 for a loop that has no other half. */
  side: number;
}

const MAX_EXAMPLES = 20;
/** A writer is between an edge's two ends for less than this. */
const SETTLING_TIME = 500;

const numbers = new Float64Array(3);
const words = new Int32Array(numbers.buffer);

function hashOf({ op: { neighbor, time, weight, version = 0, values } }: Half): number {
  numbers[0] = time;
  numbers[1] = weight;
  numbers[2] = version;
  const hash = words.reduce((sum, word) => mix(sum, word), neighbor);
  return values ? values.reduce((sum, byte) => mix(sum, byte), hash) : hash;
}

const contentOf = ({ src, op }: Half): string =>
  [src, op.neighbor, op.time, op.weight, op.version, op.values?.toString("hex")].join();

function* halvesOf({ edge, backwards }: Relation, family: Family): Generator<Half> {
  const { node } = family;
  for (const edges of salvage(family)) {
    for (const [at, neighbor] of edges.neighbors.entries()) {
      const side = edge.undirected ? Math.sign(neighbor - node) : backwards ? -1 : 1;
      const op = upsertOf(edges, at, edge.timed);
      if (side < 0) op.neighbor = node;
      yield { src: side < 0 ? neighbor : node, op, side };
    }
  }
}

class Checker {
  readonly result: CheckResult;

  constructor(
    private readonly graph: Graph,
    private readonly repair: boolean,
    private readonly progress: Progress,
  ) {
    this.result = { faults: 0, examples: [], repaired: repair };
  }

  async check(edge: EdgeType): Promise<void> {
    const { graph } = this;
    const position = await graph.records.log.last();
    const before = (await readCounts(graph.records, graph.meta)).edges[edge.name];
    const stands = await this.survival(edge);
    // Each edge adds its hash to its source's sum from one end, and takes it away from the other.
    const sums = new Int32Array(graph.nodeCount(edge.from));
    const doubtful = new Map<string, Half>();
    const doubt = (half: Half): unknown => doubtful.set(`${half.src} ${half.op.neighbor}`, half);
    const { faults } = this.result;
    // A sweep removes the two ends of an expired edge at different moments.
    const oldest = Date.now() - (edge.ttl ?? Number.POSITIVE_INFINITY);
    let count = 0;
    await this.scan(edge, async (relation, family) => {
      const fault = faultOf(family);
      if (fault) this.report(`${await this.nameOf(relation.from, family.node)}, in ${relation.name}, ${fault}`);
      if (fault && this.repair) await rebuildTree(graph, relation, family);
      for (const half of halvesOf(relation, family)) {
        if (half.side >= 0) count++;
        if (half.op.time < oldest) continue;
        if (!stands(half)) doubt(half);
        else sums[half.src] += half.side * hashOf(half);
      }
    });
    if (sums.some((sum) => sum !== 0)) {
      const unmatched = new Map<string, Half>();
      await this.scan(edge, (relation, family) => {
        for (const half of halvesOf(relation, family)) {
          const key = sums[half.src] && half.side !== 0 && half.op.time >= oldest ? contentOf(half) : undefined;
          if (key && !unmatched.delete(key)) unmatched.set(key, half);
        }
      });
      unmatched.forEach(doubt);
    }
    if (doubtful.size > 0) await this.settle(edge, [...doubtful.values()]);
    if (this.repair && this.result.faults > faults) {
      count = 0;
      await this.scan(edge, (relation, family) => {
        for (const { side } of halvesOf(relation, family)) if (side >= 0) count++;
      });
    }
    const recorded = (await readCounts(graph.records, graph.meta)).edges[edge.name];
    if (recorded !== count) await setTimeout(SETTLING_TIME);
    if (recorded === count || recorded !== before || position !== (await graph.records.log.last())) return;
    if (this.result.faults === faults)
      this.report(`${count} ${edge.name} edges are stored, and ${recorded} are counted`);
    if (this.repair) await transact(graph.records, [adjusting(edgeTable(directionsOf(edge)[0]), count - recorded)]);
  }

  private async scan(
    edge: EdgeType,
    visit: (relation: Relation, family: Family) => Promise<void> | void,
  ): Promise<void> {
    const { graph } = this;
    for (const relation of directionsOf(edge)) {
      for (const nodes of graph.scanIndexes(relation.from)) {
        for (const family of await graph.adjacency(relation).families(nodes[0], nodes[0] + nodes.length))
          await visit(relation, family);
        this.progress.step(`Checking ${relation.name}`, nodes[0] + nodes.length, graph.nodeCount(relation.from));
      }
    }
  }

  /** Whether both ends of an edge have an id, and no later delete, as things are now. */
  private async survival({ name, from, to }: EdgeType): Promise<(half: Half) => boolean> {
    const { graph } = this;
    Object.assign(graph.counts, await readCounts(graph.records, graph.meta));
    const [near, far = near] = [...new Set([from, to])].map((type) => new Survivors(graph, type));
    for (const survivors of new Set([near, far])) for await (const _ of survivors.ids());
    const floor = graph.meta.floors.edges[name];
    return ({ src, op }) => near.keeps(src, stampOf(op), floor) && far.keeps(op.neighbor, stampOf(op), floor);
  }

  /** Looks again at both ends of some pairs, since a writer may only have been half-way, and mends those that are wrong. */
  private async settle(edge: EdgeType, pairs: readonly Half[]): Promise<void> {
    const { graph } = this;
    const directions = directionsOf(edge);
    await setTimeout(SETTLING_TIME);
    const isExpired = ({ op }: Half): boolean => op.time < Date.now() - (edge.ttl ?? Number.POSITIVE_INFINITY);
    const found = [];
    for (const { src, op } of pairs) {
      const dst = op.neighbor;
      const halves: Half[] = [];
      const tombstones: Tombstone[] = [];
      for (const [relation, node, other] of [
        [directions[0], src, dst],
        [directions[directions.length - 1], dst, src],
      ] as const) {
        for (const family of await graph.adjacency(relation).families(node, node + 1)) {
          for (const half of halvesOf(relation, family))
            if (half.src === src && half.op.neighbor === dst && !isExpired(half)) halves.push(half);
          tombstones.push(...family.tombstones.filter(({ neighbor }) => neighbor === other));
        }
      }
      found.push({ src, dst, halves, tombstones });
    }
    // Read after the edges, so that the ends of a new edge are known.
    const stands = await this.survival(edge);
    const ops = new EdgeOps();
    for (const { src, dst, halves, tombstones } of found) {
      const isMirrored = (half: Half): boolean =>
        halves.some((other) => other.side === -half.side && contentOf(other) === contentOf(half));
      if (halves.every((half) => stands(half) && isMirrored(half))) continue;
      const fault = halves.every(stands) ? "differs between its two directions" : "belongs to a node that is gone";
      this.report(
        `the ${edge.name} edge from ${await this.nameOf(edge.from, src)} to ${await this.nameOf(edge.to, dst)} ${fault}`,
      );
      for (const { time, event } of tombstones) {
        const kind = event === undefined ? "delete" : "retract";
        ops.add(directions, src, { kind, neighbor: dst, time: event ?? time, weight: 1, version: time });
      }
      for (const half of halves) ops.add(directions, src, { ...half.op, kind: stands(half) ? "upsert" : "purge" });
    }
    if (!this.repair) return;
    await announcing(graph.records, Date.now(), async (records, announcer) => {
      await announcer.touch(ops.touched);
      await editEdges(records, ops, Date.now());
      await announcer.log([]);
    });
  }

  private async nameOf(type: string, node: number): Promise<string> {
    const [id] = await this.graph.idsOf(type, Int32Array.of(node));
    return id === "" ? `a ${type} with no id` : `${type} ${quoted(id)}`;
  }

  private report(fault: string): void {
    if (this.result.faults++ < MAX_EXAMPLES) this.result.examples.push(`${fault[0].toUpperCase()}${fault.slice(1)}.`);
  }
}

/** A tally changes only with a write, so this one writes the graph's own record back as it is. */
const adjusting = (name: string, change: number): Job =>
  function* () {
    const slot = slotOf(META_TABLE, META_KEY);
    yield [slot];
    return { slots: [{ ...slot, after: slot.before && Buffer.from(slot.before) }], tally: { name, change } };
  };

export function checkStore(
  address?: string,
  { repair = false, progress = silent }: { repair?: boolean; progress?: Progress } = {},
): Promise<CheckResult> {
  return Store.use(address, async (store) => {
    return closing(Graph.open(store, "writer"), async (graph) => {
      await graph.records.verify?.();
      const checker = new Checker(graph, repair, progress);
      for (const edge of graph.schema.edges) await checker.check(edge);
      await graph.records.confirm();
      return checker.result;
    });
  });
}
