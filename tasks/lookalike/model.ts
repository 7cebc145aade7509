import { batches } from "../../core/arrays.js";
import { closingOnFailure } from "../../core/closing.js";
import { checkShape, strictKeys } from "../../core/config-file.js";
import { badInput, quoted } from "../../core/errors.js";
import { type Progress, silent } from "../../core/progress.js";
import { sortByScore } from "../../core/radix-sort.js";
import { GraphDataset, type RuntimeOptions } from "../../gnn/graph-dataset.js";
import { findPacked, packIds } from "../../gnn/id-mapping.js";
import type { Graph } from "../../graph-store/graph.js";
import { NodeFilter } from "../../graph-store/node-filter.js";
import { type AttachedTo, readAttachedRules, unknownRules } from "../../loaders/people/attached-rules.js";
import { People } from "../../loaders/people/people.js";
import { type Rules, tightened } from "../../loaders/people/rules.js";
import { type Screening, Shortlist, type Size, sizeShape } from "../../loaders/people/shortlist.js";
import { sigmoid } from "../../training/metrics.js";
import { DEFAULT_MODELS, type SavedModel } from "../../training/registry/registry.js";
import type { Loaded } from "../../training/registry/saved-format.js";
import { askByIds, type NodeScorer } from "../node-scorer.js";
import { noteExport } from "./audience/export.js";
import { lookalikeEmbedder } from "./embedder.js";
import type { Evaluation, LookalikeState, ModelSettings, PartState, SavedLookalike } from "./format.js";
import { type LookalikeSettings, ruleSettings } from "./options.js";
import { Blend } from "./parts.js";

/** What one audience adds to the rules that the model was trained with. */
export interface MoreRules extends Pick<LookalikeSettings, keyof Omit<typeof ruleSettings, "holdout">> {
  /** It counts only if it is larger than the model's own. */
  holdout?: number | string;
}

export interface AudienceOptions extends MoreRules {
  top: Size;
}

export interface Member {
  id: string;
  score: number;
  rank: number;
}

/** Users, best first, with the logit of every user in the graph. */
export interface Ranking {
  nodes: Int32Array;
  logits: Float32Array;
}

export const scoreOf = (logit: number): number => Number(sigmoid(logit).toPrecision(8));

/** The users of a type who meet a filter. There must be some. */
export async function usersWhere(graph: Graph, type: string, where: string | undefined): Promise<Int32Array> {
  if (where === undefined) return graph.members(type);
  const users = await new NodeFilter(graph, type, where).all();
  if (users.length > 0) return users;
  throw badInput(
    `The filter ${quoted(where)} matches nobody among the ${graph.nodeCount(type)} ${type} nodes.`,
    "Loosen it, and check the spelling and letter case of its values.",
  );
}

const audienceShape = strictKeys({ ...ruleSettings, top: sizeShape });

export class LookalikeModel {
  readonly blend: Blend;
  readonly embedder: ReturnType<typeof lookalikeEmbedder>;
  readonly progress: Progress;

  /** It takes over `data`, and closes it with itself. */
  constructor(
    readonly data: GraphDataset,
    parts: PartState[],
    private readonly ids: Pick<LookalikeState, "seeds" | "negatives">,
    readonly settings: ModelSettings,
    readonly evaluation: Evaluation,
    /** Or else the version that waits for them to be attached. */
    private readonly rules: Rules | AttachedTo,
    { progress = silent, run }: RuntimeOptions,
    /** The version that it was loaded from, and its registry. */
    private readonly origin?: { models: string; name: string; version: number },
  ) {
    this.progress = progress;
    this.blend = new Blend(data, parts, run?.team);
    this.embedder = lookalikeEmbedder(data, evaluation.model, parts, run?.team);
  }

  static async restore(
    graph: Graph,
    saved: Loaded<SavedLookalike>,
    { models = DEFAULT_MODELS, ...options }: RuntimeOptions & { models?: string },
  ): Promise<LookalikeModel> {
    const { name, version, created, state } = saved;
    const attached = state.rules ? undefined : await readAttachedRules(models, saved);
    const rules = state.rules ?? attached?.rules ?? { name, version, created };
    const settings = { country: attached?.country, ...saved.job };
    const ids = { seeds: state.seeds, negatives: state.negatives };
    const origin = { models, name, version };
    return closingOnFailure(
      GraphDataset.restore(graph, state.graph, options),
      (data) => new LookalikeModel(data, state.parts, ids, settings, saved.metrics, rules, options, origin),
    );
  }

  get nodeScorer(): NodeScorer {
    return { type: this.data.type, column: { name: "score", type: "double" }, score: (nodes) => this.predict(nodes) };
  }

  get audienceBuilder(): LookalikeModel {
    return this;
  }

  /** The seeds that the graph has. */
  seeds(): Promise<Int32Array> {
    return this.find(this.ids.seeds);
  }

  /** Scores from 0 to 1, or null for an id that the graph does not have. A score does not depend on the other ids. */
  score(ids: readonly string[]): Promise<(number | null)[]> {
    return askByIds(this.data.graph, this.data.type, ids, (nodes) => this.predict(nodes));
  }

  async predict(nodes: Int32Array): Promise<number[]> {
    return Array.from(await this.blend.score(nodes), scoreOf);
  }

  /** The best users whom the model's rules, and the store's suppression list, let through. */
  async audience(options: AudienceOptions): Promise<Member[]> {
    const parts: Member[][] = [];
    for await (const part of this.audienceInParts(options)) parts.push(part);
    return parts.flat();
  }

  /** A version's audience that has a control group is recorded for `lift`, once its last part has been taken. */
  async *audienceInParts(options: AudienceOptions): AsyncGenerator<Member[]> {
    const { top, ...more } = checkShape(audienceShape, options, () => "The audience");
    const screening = await this.screening(more);
    const { nodes, logits } = await this.rank();
    const cut = (await Shortlist.of(nodes, screening)).cut(top);
    for (const [batch, offset] of batches(cut.chosen, 4096))
      yield (await this.data.graph.idsOf(this.data.type, batch)).map((id, at) => ({
        id,
        score: scoreOf(logits[batch[at]]),
        rank: offset + at + 1,
      }));
    const { origin, progress } = this;
    if (origin && cut.comparable.length > 0)
      await noteExport({ models: origin.models, progress }, origin, screening, cut);
  }

  /** The model's rules and these, on today's graph. */
  async screening({ where, country, ...more }: MoreRules & { holdout?: number } = {}): Promise<Screening> {
    if (!("lists" in this.rules)) throw unknownRules(this.rules);
    const { progress } = this;
    const { graph, type } = this.data;
    await graph.refresh();
    const people = People.of(graph, type, country ?? this.settings.country);
    const conditions = [this.settings.where, where].filter((condition) => condition !== undefined);
    const joined = conditions.length > 1 ? conditions.map((each) => `(${each}\n)`).join(" && ") : conditions.at(0);
    return {
      people,
      filter:
        joined === undefined
          ? undefined
          : { where: conditions.join(", and "), users: await usersWhere(graph, type, joined) },
      rules: await tightened(people, this.rules, { ...more, progress }),
    };
  }

  /** Every user, whatever the rules say. Ties go by id. */
  async rank(): Promise<Ranking> {
    const { progress } = this;
    const { graph, type } = this.data;
    await graph.refresh();
    const nodes = await graph.members(type);
    progress.step("Scoring", 0, 1);
    const logits = await this.blend.scoreAll();
    progress.step("Scoring", 1, 1);
    return { nodes: sortByScore(nodes, logits), logits };
  }

  async saved(): Promise<SavedModel<LookalikeState>> {
    const { data, ids, rules } = this;
    const state = {
      graph: await data.state(),
      parts: this.blend.states,
      seeds: await packIds(data.graph, data.type, await this.find(ids.seeds)),
      negatives: await packIds(data.graph, data.type, await this.find(ids.negatives)),
      rules: "lists" in rules ? rules : undefined,
    };
    return { task: "lookalike", job: this.settings, schema: data.graph.schema, metrics: this.evaluation, state };
  }

  /** Frees the model's tensors and its sampling thread. The graph stays open. */
  close(): Promise<void> {
    this.blend.dispose();
    this.embedder.dispose?.();
    return this.data.close();
  }

  private async find(ids: Uint8Array): Promise<Int32Array> {
    return (await findPacked(this.data.graph, this.data.type, ids)).filter((node) => node >= 0);
  }
}
