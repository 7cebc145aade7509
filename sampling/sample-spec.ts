/** What to sample, and what comes back. Both are plain data, so they cross to a thread as they are. */
import type { AttributeValue, Relation } from "../core/schema.js";
import type { Moments } from "../graph-store/edge-lists.js";
import type { Hop } from "../graph-store/hop.js";
import type { Strategy } from "../graph-store/neighbor-sampler.js";
import type { EdgeMask } from "./edge-mask.js";

export interface HopSpec {
  /** The most edges for one node in one relation. */
  fanout: number;
  /**
   * A step of a metapath, whose sources are only the nodes that it draws. Without it, every relation of the view is
   * drawn, and the sources start with the targets, as a graph layer needs.
   */
  relation?: string;
  /** By default, the view's. */
  strategy?: Strategy;
  /** With the random seed, the relation and the node, it decides a draw. By default, the hop's place in its spec. */
  stream?: number;
}

/** What a sample may not see. */
export interface Visibility {
  /** Timed edges, and attributes, are as they were just before this. A seed's time holds for all that is drawn for it. */
  before?: Moments;
  /** One time, no later than any seed's, for all beyond the first hop. Seeds then share those hops, which are far smaller. */
  sharedBefore?: number;
  hidden?: readonly EdgeMask[];
}

/** What a whole view leaves out: from its draws, its degrees and the input rows that are made from it. */
export interface Cut extends Pick<Visibility, "hidden"> {
  before?: number;
}

export interface SampleSpec extends Visibility {
  /** Numbered as in the view. Where one is repeated, edges lead only from its last copy. */
  seeds: Int32Array;
  /** Starting with the one next to the seeds. */
  hops: readonly HopSpec[];
  randomSeed: number;
  /** Also reads edges' attributes, and gives each relation's block its `features`. */
  edgeFeatures?: boolean;
}

export interface HopTimes {
  /** The targets'. */
  before?: Moments;
  /** The one that each target gives to what it draws. */
  passedOn?: Moments;
  /** Whether all sources have the same time, or none, so that a node is one source. */
  isOneTime: boolean;
}

/** One relation's edges in a hop, as CSR over all the hop's targets and sources. */
export interface RelationEdges {
  name: string;
  offsets: Int32Array;
  indexes: Int32Array;
  weights?: Float64Array;
  times?: Float64Array;
  /** For each edge, in the order of its type's attributes. */
  attributes?: AttributeValue[][];
}

/** Its own `offsets` and `indexes` are those of all relations together. */
export interface SampledHop extends Hop {
  relations: RelationEdges[];
  /** The sources' times. A node that was drawn for two times is two sources. */
  before?: Moments;
}

export interface Sample<Spec extends SampleSpec = SampleSpec> {
  spec: Spec;
  /** In the order of the spec's. Each one's sources are the targets of the next. */
  hops: SampledHop[];
}

/** The hops of a network with a layer for each fan-out. A hop's stream is its layer, so scoring layer by layer draws the same edges. */
export const layerHops = (fanout: readonly number[]): HopSpec[] =>
  fanout.map((count, depth) => ({ fanout: count, stream: fanout.length - 1 - depth }));

export interface Metapath {
  steps: Relation[];
  /** For each step. */
  fanout: readonly number[];
}

/** The first and last steps take the most recent edges, latest first, where these have times. Other edges are drawn uniformly. */
export const metapathHops = ({ steps, fanout }: Metapath): HopSpec[] =>
  steps.map(({ name, edge }, depth) => ({
    relation: name,
    fanout: fanout[depth],
    strategy: edge.timed && (depth === 0 || depth === steps.length - 1) ? "recent" : "uniform",
  }));
