import * as tf from "@tensorflow/tfjs-core";
import { z } from "zod";
import { range, sum } from "../../core/arrays.js";
import { bytesShape } from "../../core/shapes.js";
import { add, concat, mul, unit } from "../../tensor/arithmetic.js";
import { Csr } from "../../tensor/csr.js";
import { Matrix } from "../../tensor/matrix.js";
import { segmentReduce } from "../../tensor/operators.js";
import { Dense } from "../../training/dense.js";
import { type Parameter, Parameters, type Weights, weightsShape } from "../../training/parameters.js";
import type { Pass } from "../../training/pass.js";
import { defaultExportOf } from "../../training/user-code.js";
import { HistoryAttention } from "../layers/history-attention.js";
import { MetapathAttention, type PathBlocks } from "../layers/metapath-attention.js";
import { type PathPlan, pathPlansShape, type Side } from "./metapaths.js";
import { gatedTower, type Tower, type TowerShape } from "./tower.js";

const planShape = z.object({
  target: z.string(),
  paths: pathPlansShape,
  width: z.int(),
  temperature: z.number(),
  dropout: z.number(),
  /** The number of input columns; 0 where no node has attributes. */
  inputs: z.int(),
  /** The node types that have an embedding for each id, items first: each one's first row in the model's memory, and its size. */
  tables: z.array(z.object({ type: z.string(), first: z.int(), count: z.int() })),
  /**
   * With it, `HistoryAttention` reads the user's own events, each item has a bias, and the paths through an item's users
   * are read only in the place of its id, unless `readsUsers`. Without it, all are metapaths like the rest.
   */
  history: z.object({ isTimed: z.boolean(), readsUsers: z.boolean().optional() }).optional(),
  /** The source of a user's own tower. */
  module: z.string().optional(),
});
export type TowersPlan = z.output<typeof planShape>;

export const towersShape = z.object({
  plan: planShape,
  weights: weightsShape,
  /** 1 for each item that had no event to learn from. It is embedded as one with no id. */
  unseen: bytesShape.optional(),
});
export type TowersState = z.output<typeof towersShape>;

/** The weights, besides `ids`, that may have a row for each item. */
export const ITEM_TABLES = ["biases", "leads"];

/** The nodes that one pass reads. */
export interface NodeTable {
  /** Each node's row of the id embeddings, or -1. */
  ids: Int32Array;
  inputs?: tf.Tensor2D;
}

/** Where the nodes of a pass start. */
export interface Starts {
  /** [nodes, width] */
  table: tf.Tensor2D;
  /** The part of that which attributes give. It need have only the roots' rows. */
  described?: tf.Tensor2D;
  /** Where it is given, the paths other than the history point into this, and not into `table`. */
  ends?: tf.Tensor2D;
}

export interface TowerInputs {
  /** Each root's place among the pass's nodes. */
  roots: Int32Array;
  /** For each root, 1 where its id is read, and 1 where its attributes are. */
  hasId: Float32Array;
  hasAttributes: Float32Array;
  paths: PathBlocks[];
}

/** What a pass leaves of its workings, where it is asked to: the gates, [roots, 1 + paths], and each path's attention at each hop. */
export interface AttentionTrace {
  gates?: tf.Tensor2D;
  attention: tf.Tensor2D[][];
}

export const isHistoryPath = ({ target }: TowersPlan, side: Side, { names }: PathPlan): boolean =>
  side === "user" && names.length === 1 && names[0] === target;

/** [ids, columns]: each id's row of a table, or zeros for -1. */
function lookUp(table: Parameter, ids: Int32Array, pass: Pass): tf.Tensor2D {
  const found = new Int32Array(ids.length);
  const offsets = new Int32Array(ids.length + 1);
  for (let at = 0; at < ids.length; at++) {
    found[offsets[at]] = ids[at];
    offsets[at + 1] = offsets[at] + Number(ids[at] >= 0);
  }
  const known = found.subarray(0, offsets[ids.length]);
  if (known.length === 0) return tf.zeros([ids.length, table.value.shape[1]]);
  if (known.length === ids.length) return pass.rows(table, known);
  return segmentReduce(new Csr(offsets, range(0, known.length), known.length), pass.rows(table, known), "sum");
}

function evidenceOf(counts: Float32Array[]): tf.Tensor2D {
  const found = new Matrix(counts[0].length, 2 * counts.length);
  for (const [at, column] of counts.entries()) {
    for (let row = 0; row < column.length; row++) {
      found.values[row * found.columns + 2 * at] = Math.min(1, column[row]);
      found.values[row * found.columns + 2 * at + 1] = Math.log1p(column[row]) / 3;
    }
  }
  return found.tensor();
}

/**
 * Two towers over metapaths. A node starts as the embedding of its id, if it has one, plus its projected attributes.
 * Users have none, so a new user is no different from an old one. A score is cosine / temperature + the item's bias.
 */
export class Towers {
  readonly parameters: Parameters;
  private readonly ids: Parameter;
  /** Added to an item where it is in a history. What an item leads to need not be what it is like, or what leads to it. */
  private readonly leads?: Parameter;
  private readonly biases?: Parameter;
  private readonly attributes?: Dense;
  private readonly sides: Record<Side, { paths: Pick<MetapathAttention, "apply">[]; tower: Tower }>;

  constructor(
    readonly plan: TowersPlan,
    start: number | Weights,
    readonly unseen?: Uint8Array,
    isFrozen = false,
  ) {
    const { tables, width, history, module } = plan;
    const parameters = typeof start === "number" ? new Parameters(start) : new Parameters(0, start, isFrozen);
    this.parameters = parameters;
    this.ids = parameters.table("ids", sum(tables.map(({ count }) => count)), width, 0.1);
    if (history?.isTimed) this.leads = parameters.table("leads", tables[0].count, width, 0);
    if (history) this.biases = parameters.table("biases", tables[0].count, 1, 0);
    if (plan.inputs > 0) this.attributes = new Dense(parameters, "attributes", plan.inputs, width, { bias: false });
    const makeTower = module === undefined ? gatedTower : defaultExportOf<(shape: TowerShape) => Tower>(module);
    // Without them, an item has only its own vector, and noise in that teaches nothing.
    const hasOtherPaths = plan.paths.item.some(({ names }) => names[0] !== `^${plan.target}`);
    const sideOf = (name: Side): Towers["sides"][Side] => ({
      paths: plan.paths[name].map((path, at) =>
        history && isHistoryPath(plan, name, path)
          ? new HistoryAttention(parameters, `${name}.path${at}`, width, history.isTimed)
          : new MetapathAttention(parameters, `${name}.path${at}`, width, path.names.length),
      ),
      tower: makeTower({
        parameters,
        name,
        inputs: plan.paths[name].length + 1,
        width,
        dropout: name === "user" || hasOtherPaths ? plan.dropout : 0,
      }),
    });
    this.sides = { user: sideOf("user"), item: sideOf("item") };
  }

  /** Towers that only embed. They share the state's memory, since a copy of a large table would hold up a server. */
  static frozen({ plan, weights, unseen }: TowersState): Towers {
    return new Towers(plan, weights, unseen, true);
  }

  /** Adds to the items' id embeddings and biases, before training. */
  startFrom(vectors: Matrix, biases: Matrix): void {
    const addTo = (table: Parameter, more: Matrix, share: number): void => {
      const old = table.value;
      const rest = old.shape[0] - more.rows;
      const scales = new Matrix(old.shape[0], 1, new Float32Array(old.shape[0]).fill(1).fill(share, 0, more.rows));
      table.value = tf.keep(
        tf.tidy(() =>
          tf.add(
            tf.mul(old, scales.tensor()),
            tf.pad(more.tensor(), [
              [0, rest],
              [0, 0],
            ]),
          ),
        ),
      );
      old.dispose();
    };
    addTo(this.ids, vectors, 0.2);
    if (this.biases) addTo(this.biases, biases, 0);
  }

  start({ ids, inputs }: NodeTable, pass: Pass): Starts {
    const learned = lookUp(this.ids, ids, pass);
    const described = inputs && this.attributes && mul(this.attributes.apply(inputs), 0.3);
    return { table: described ? add(learned, described) : learned, described };
  }

  /** [roots, width + 1]. The product of a user's row and an item's is their score. */
  embed(
    side: Side,
    { roots, hasId, hasAttributes, paths }: TowerInputs,
    { ids }: NodeTable,
    { table, described, ends = table }: Starts,
    pass: Pass,
    kept?: AttentionTrace,
  ): tf.Tensor2D {
    const masked = (rows: tf.Tensor2D, mask: Float32Array): tf.Tensor2D => {
      const offsets = new Int32Array(roots.length + 1);
      for (let at = 0; at < roots.length; at++) offsets[at + 1] = offsets[at] + mask[at];
      const picks = roots.filter((_, at) => mask[at] === 1);
      if (picks.length === 0) return tf.zeros([roots.length, this.plan.width]);
      return segmentReduce(new Csr(offsets, picks, rows.shape[0]), rows, "sum");
    };
    const whole = masked(table, hasId);
    const onlyDescribed = hasAttributes.map((has, at) => has * (1 - hasId[at]));
    const self = described ? add(whole, masked(described, onlyDescribed)) : whole;
    const leading = side === "user" ? this.withLeads(table, ids, pass) : table;
    const vectors = [self];
    for (const [at, path] of this.sides[side].paths.entries()) {
      const context = at === 0 ? self : add(self, vectors[1]);
      const isHistory = isHistoryPath(this.plan, side, this.plan.paths[side][at]);
      vectors.push(path.apply(paths[at], isHistory ? leading : ends, context, kept?.attention[at]));
    }
    const evidence = evidenceOf([hasId, ...paths.map(({ counts }) => counts)]);
    const { vector, bias = tf.zeros([roots.length, 1]), gates } = this.sides[side].tower(vectors, evidence, pass);
    if (kept) kept.gates = gates ?? tf.ones([roots.length, vectors.length]);
    if (side === "user") return concat([mul(unit(vector), 1 / this.plan.temperature), tf.ones([roots.length, 1])], 1);
    const rows = roots.map((place, at) => (hasId[at] ? ids[place] : -1));
    return concat([unit(vector), this.biases ? add(bias, lookUp(this.biases, rows, pass)) : bias], 1);
  }

  async state(): Promise<TowersState> {
    return { plan: this.plan, weights: await this.parameters.snapshot(), unseen: this.unseen };
  }

  private withLeads(table: tf.Tensor2D, ids: Int32Array, pass: Pass): tf.Tensor2D {
    if (!this.leads) return table;
    const [{ count }, ...others] = this.plan.tables;
    const items = others.length > 0 ? ids.map((row) => (row < count ? row : -1)) : ids;
    return add(table, lookUp(this.leads, items, pass));
  }
}
