/** An audience as the table that a user, or an ad platform, takes. */
import { createHash } from "node:crypto";
import { z } from "zod";
import { batches } from "../core/arrays.js";
import { badInput } from "../core/errors.js";
import { findNamed, nodeType } from "../core/schema.js";
import { Explainer } from "../gnn/lookalike/explain.js";
import { type LookalikeModel, type Ranking, scoreOf } from "../gnn/lookalike/model.js";
import type { Graph } from "../graph-store/graph.js";
import { hashKey, normalizeKey } from "../loaders/keys.js";
import type { Cell, OutputColumn } from "../loaders/tables/table-writer.js";

const share = z.preprocess(
  (value) =>
    typeof value === "string"
      ? Number.parseFloat(value) / (/^[\d.]+\s*%$/.test(value) ? 100 : /^[\d.]+$/.test(value) ? 1 : Number.NaN)
      : value,
  z
    .number("expected a share such as 10%")
    .gt(0, "expected a share above 0")
    .lt(1, "expected a share below 100%, such as 10%"),
);

export const audienceSettings = {
  top: z.union([z.int().min(1), z.literal("all")], 'expected a whole number above 0, or "all"').default(1000),
  /** The share of users to keep out of every audience, as a control group. */
  holdout: share.optional(),
  /** Among id, score, rank and the node type's keys. */
  columns: z.array(z.string()).min(1).optional(),
  hash: z.literal("sha256").optional(),
  explain: z.boolean().optional(),
};

export type AudienceSettings = z.output<z.ZodObject<typeof audienceSettings>>;

const PLAIN_COLUMNS: OutputColumn[] = [
  { name: "id" },
  { name: "score", type: "double" },
  { name: "rank", type: "integer" },
];

/** It depends on the id alone, so a user stays in the control group across runs, reloads and campaigns. */
export function isInControl(id: string, holdout: number): boolean {
  return createHash("sha256").update(`graphkin holdout\n${id}`).digest().readUInt32BE() < holdout * 2 ** 32;
}

export interface Cut {
  chosen: Int32Array;
  /** Those who would have been chosen, had they not been in the control group. */
  control: Int32Array;
  /** How many were passed over because they have none of the keys that the table consists of. */
  unreachable: number;
}

export class AudienceTable {
  readonly columns: OutputColumn[];
  private readonly keys: { column: number; at: number }[];

  constructor(
    private readonly graph: Graph,
    private readonly type: string,
    private readonly settings: AudienceSettings,
  ) {
    const { keys } = nodeType(graph.schema, type);
    const known = [...PLAIN_COLUMNS, ...keys.map(({ name }) => ({ name }))];
    this.columns = settings.columns
      ? [...new Set(settings.columns)].map((name) => findNamed("column or key", known, name))
      : [...PLAIN_COLUMNS];
    this.keys = this.columns
      .map(({ name }, at) => ({ at, column: keys.findIndex((key) => key.name === name) }))
      .filter(({ column }) => column >= 0);
    if (settings.hash && this.keys.length === 0)
      throw badInput("Only keys are hashed, and no column is one.", "Name a key, as in --columns email.");
    if (settings.explain) this.columns.push({ name: "reasons" }, { name: "seed_friends", type: "integer" });
  }

  /** The best users who may be reached. */
  async cut(ranked: Int32Array): Promise<Cut> {
    const { top, holdout } = this.settings;
    const needsKey = this.keys.length > 0 && !this.columns.some(({ name }) => name === "id");
    const [chosen, control]: number[][] = [[], []];
    let unreachable = 0;
    for (const [batch] of batches(ranked, 4096)) {
      const ids = holdout ? await this.graph.idsOf(this.type, batch) : [];
      const keys = needsKey ? await this.keyCells(batch) : [];
      for (let at = 0; at < batch.length && chosen.length !== top; at++) {
        if (needsKey && keys[at].every((cell) => cell === null)) unreachable++;
        else (holdout && isInControl(ids[at], holdout) ? control : chosen).push(batch[at]);
      }
      if (chosen.length === top) break;
    }
    return { chosen: Int32Array.from(chosen), control: Int32Array.from(control), unreachable };
  }

  async *rows(model: LookalikeModel, { nodes, logits }: Ranking): AsyncGenerator<Cell[][]> {
    const explainer = this.settings.explain ? await Explainer.of(model) : undefined;
    for (const [batch, offset] of batches(nodes, 4096)) {
      const [ids, keys, explanations] = [
        await this.graph.idsOf(this.type, batch),
        await this.keyCells(batch),
        await explainer?.explain(batch),
      ];
      yield ids.map((id, row) => {
        const cells = new Map<string, Cell>([
          ["id", id],
          ["score", scoreOf(logits[batch[row]])],
          ["rank", offset + row + 1],
        ]);
        if (explanations)
          cells.set("reasons", explanations[row].reasons.join("; ")).set("seed_friends", explanations[row].seedFriends);
        for (const [place, { at }] of this.keys.entries()) cells.set(this.columns[at].name, keys[row][place]);
        return this.columns.map(({ name }) => cells.get(name) ?? null);
      });
    }
  }

  private async keyCells(nodes: Int32Array): Promise<(string | null)[][]> {
    if (this.keys.length === 0) return [];
    const { keys } = nodeType(this.graph.schema, this.type);
    return (await this.graph.keysOf(this.type, nodes)).map((values) =>
      this.keys.map(({ column }) => {
        const normalized = normalizeKey(keys[column].kind, values[column] ?? "");
        return normalized === "" ? null : this.settings.hash ? hashKey(normalized) : normalized;
      }),
    );
  }
}
