import type { VNode } from "preact";
import type { ReplyOf, RequestOf } from "../../api.js";
import { percent } from "../../format.js";
import { RemoveButton } from "../../parts/action.js";
import { binder, CheckField, CheckList, NumberField, SelectField, TextField } from "../../parts/fields.js";
import { Called } from "../../parts/load.js";
import { changesFrom, type RulesDraft, draftOf as rulesDraftOf } from "../scenes/draft.js";
import { RuleFields } from "../scenes/rule-fields.js";
import { describeCombine, describeRecall } from "./describe.js";

export type Parts = ReplyOf<"experiments/scenes">;

type Limits = { top?: number; where: string };

/** An empty text leaves that part as the scene has it. */
export interface Draft {
  key: number;
  name: string;
  weight?: number;
  model: string;
  channels: string[];
  /** Absent until one is edited. */
  limits?: Limits;
  ranker: string;
  combine: string;
  /** Where it does not just have the scene's. */
  rules?: RulesDraft;
}

/** No model can have this name. */
const NO_RANKER = " ";
/** It marks a choice of `model` as a whole feed, and not its recall. */
const FEED = "feed ";

export const draftOf = (key: number): Draft => ({
  key,
  name: key === 0 ? "control" : `variant-${key}`,
  weight: 1,
  model: "",
  channels: [],
  ranker: "",
  combine: "",
});

/** They start as the scene's: without its filter, a variant would show what the scene holds back. */
function limitsOf({ model, limits }: Draft, scene: Parts["scenes"][number]): Limits {
  const source = scene.recall.find((each) => each.model === model) ?? scene.recall.at(0);
  return limits ?? { top: source?.top, where: source?.where ?? "" };
}

export function variantOf(
  draft: Draft,
  scene: Parts["scenes"][number],
): RequestOf<"experiments/start">["variants"][number] {
  const { name, weight, model, channels, ranker, combine, rules } = draft;
  const { top, where } = limitsOf(draft, scene);
  const source = { model, top, where: where.trim() || undefined };
  const shared = {
    name: name.trim(),
    weight,
    combine: combine.trim() || undefined,
    ...(rules && changesFrom(scene.rules, rules)),
  };
  if (model.startsWith(FEED)) return { ...shared, feed: model.slice(FEED.length) };
  return {
    ...shared,
    recall: channels.length > 0 ? channels.map((channel) => ({ ...source, channel })) : model ? source : undefined,
    ranker: ranker === NO_RANKER ? null : ranker || undefined,
  };
}

interface VariantFieldsProps {
  title: string;
  draft: Draft;
  totalWeight: number;
  scene: Parts["scenes"][number];
  parts: Parts;
  onChange(change: Partial<Draft>): void;
  onRemove?(): void;
}

export function VariantFields({
  title,
  draft,
  totalWeight,
  scene,
  parts,
  onChange,
  onRemove,
}: VariantFieldsProps): VNode {
  const channels = parts.recall.find(({ model }) => model === draft.model)?.channels ?? [];
  const limits = limitsOf(draft, scene);
  const bind = binder(draft, onChange);
  const bindLimit = binder(limits, (change) => onChange({ limits: { ...limits, ...change } }));
  const isOtherFeed = draft.model.startsWith(FEED);
  const usualRanker = isOtherFeed || (scene.feed && draft.model === "") ? "the feed's" : scene.ranker;
  const isRanked = draft.ranker === "" ? Boolean(usualRanker) : draft.ranker !== NO_RANKER;
  const { rules } = draft;
  const changeRules = (change: Partial<RulesDraft>): void => onChange({ rules: rules && { ...rules, ...change } });
  return (
    <fieldset class="experiment-variant stack">
      <legend>{title}</legend>
      <div class="fields">
        <TextField label="Name" required {...bind("name")} />
        <NumberField
          label="Weight"
          required
          min={0.001}
          hint={`${percent((draft.weight ?? 0) / totalWeight)} of users`}
          {...bind("weight")}
        />
        <SelectField
          label="Recall"
          options={[
            { value: "", label: `As the scene: ${describeRecall(scene.recall)}` },
            ...parts.recall.map(({ model }) => model),
            ...parts.feeds.map((feed) => ({ value: FEED + feed, label: `The feed ${feed}, with its ranker` })),
          ]}
          value={draft.model}
          onChange={(model) => onChange({ model, channels: [], ...(model.startsWith(FEED) && { ranker: "" }) })}
        />
        <SelectField
          label="Ranker"
          disabled={isOtherFeed}
          options={[
            { value: "", label: `As the scene: ${usualRanker ?? "none"}` },
            { value: NO_RANKER, label: "None" },
            ...parts.rankers,
          ]}
          value={draft.ranker}
          onChange={(ranker) => onChange({ ranker, combine: "" })}
        />
      </div>
      {draft.model && !isOtherFeed && (
        <div class="fields">
          <NumberField
            label="Candidates"
            min={1}
            step={1}
            hint="From each source. It starts as the scene's."
            {...bindLimit("top")}
          />
          <TextField
            label="Filter on items"
            hint="In CEL. It starts as the scene's, and replaces it."
            {...bindLimit("where")}
          />
        </div>
      )}
      {channels.length > 0 && (
        <CheckList
          label="Channels (with none ticked, the model's own blend)"
          options={channels}
          {...bind("channels")}
        />
      )}
      {isRanked && (
        <div class="narrow">
          <TextField
            label="Order by"
            placeholder={scene.combine ? describeCombine(scene.combine) : "score"}
            hint="An expression over score, recall and the ranker's labels. Empty is as the scene."
            {...bind("combine")}
          />
        </div>
      )}
      <CheckField
        label="Change the scene's rules"
        value={draft.rules !== undefined}
        onChange={(isOn) => onChange({ rules: isOn ? rulesDraftOf(scene.rules) : undefined })}
      />
      {rules && (
        <Called name="scenes/names" request={{ name: scene.name }}>
          {(names) => <RuleFields draft={rules} names={names} onChange={changeRules} />}
        </Called>
      )}
      {onRemove && (
        <div class="row">
          <RemoveButton small what={title} onClick={onRemove} />
        </div>
      )}
    </fieldset>
  );
}
