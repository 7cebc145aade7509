import "./scenes.css";
import type { ComponentChildren, VNode } from "preact";
import type { ReplyOf } from "../../api.js";
import { Button, RemoveButton } from "../../parts/action.js";
import { binder, CheckList, NumberField, SelectField, TextField } from "../../parts/fields.js";
import { BY_EMBEDDING, type RulesDraft } from "./draft.js";

export type Names = ReplyOf<"scenes/names">;

interface Props {
  draft: RulesDraft;
  names: Names;
  onChange(change: Partial<RulesDraft>): void;
}

const nextKey = (rows: { key: number }[]): number => Math.max(-1, ...rows.map(({ key }) => key)) + 1;

function Rule({ title, lead, children }: { title: string; lead: string; children: ComponentChildren }): VNode {
  return (
    <fieldset class="scene-rule stack tight">
      <legend>{title}</legend>
      <p class="muted">{lead}</p>
      {children}
    </fieldset>
  );
}

function Boosts({ draft: { boosts }, onChange }: Props): VNode {
  return (
    <Rule title="Boosts" lead="A factor on the scores of the items that meet a condition. Below 1, it lowers them.">
      {boosts.map((boost, at) => {
        const bind = binder(boost, (change) => onChange({ boosts: boosts.with(at, { ...boost, ...change }) }));
        return (
          <div key={boost.key} class="scene-line">
            <TextField label={`Boost ${at + 1}: where`} required {...bind("where")} />
            <NumberField label="By" required min={0} {...bind("by")} />
            <RemoveButton what={`boost ${at + 1}`} onClick={() => onChange({ boosts: boosts.toSpliced(at, 1) })} />
          </div>
        );
      })}
      <div class="row">
        <Button small onClick={() => onChange({ boosts: [...boosts, { key: nextKey(boosts), where: "", by: 1.5 }] })}>
          Add a boost
        </Button>
      </div>
    </Rule>
  );
}

function Pins({ draft: { pins }, onChange }: Props): VNode {
  const position = Math.max(0, ...pins.map((pin) => pin.position ?? 0)) + 1;
  return (
    <Rule title="Pins" lead="An item at a fixed position, for everyone who may get it.">
      {pins.map((pin, at) => {
        const bind = binder(pin, (change) => onChange({ pins: pins.with(at, { ...pin, ...change }) }));
        return (
          <div key={pin.key} class="scene-line">
            <TextField label={`Pin ${at + 1}: item`} required placeholder="An id" {...bind("item")} />
            <NumberField label="Position" required min={1} step={1} {...bind("position")} />
            <RemoveButton what={`pin ${at + 1}`} onClick={() => onChange({ pins: pins.toSpliced(at, 1) })} />
          </div>
        );
      })}
      <div class="row">
        <Button small onClick={() => onChange({ pins: [...pins, { key: nextKey(pins), item: "", position }] })}>
          Add a pin
        </Button>
      </div>
    </Rule>
  );
}

export function RuleFields(props: Props): VNode {
  const { draft, names, onChange } = props;
  const bind = binder(draft, onChange);
  // A name that the graph has lost stays in the form, so that it can be taken away.
  const edges = [...new Set([...names.edges, ...draft.edges])];
  const attributes = new Set([...names.item.attributes, draft.diverseIn].filter((name) => name.trim()));
  return (
    <>
      <Rule title="Who may get what" lead="These beat every other rule.">
        <TextField
          label="Only items where"
          placeholder="Optional, in CEL"
          hint={`Conditions can name ${names.expressions.join(", ")} and context.NAME.`}
          {...bind("where")}
        />
        <CheckList label="Leave out the items that the user has an edge to" options={edges} {...bind("edges")} />
      </Rule>
      <Pins {...props} />
      <Boosts {...props} />
      <Rule title="Diversity" lead="It gives way if the list could not be filled.">
        <div class="scene-pair">
          <SelectField
            label="Vary by"
            options={[
              { value: "", label: "Nothing" },
              ...(names.has_embeddings || draft.diverseIn === BY_EMBEDDING
                ? [{ value: BY_EMBEDDING, label: "Embedding" }]
                : []),
              ...attributes,
            ]}
            {...bind("diverseIn")}
          />
          <NumberField label="Most that are alike" min={1} step={1} disabled={!draft.diverseIn} {...bind("most")} />
        </div>
      </Rule>
      <Rule title="Exploring" lead="Places for new items, which earn more of them by their clicks.">
        <div class="scene-pair">
          <NumberField label="Share of the list, in %" placeholder="None" min={0} max={100} {...bind("percent")} />
        </div>
      </Rule>
      <Rule title="Seen" lead="An item that a user passes over rests for a while, unless the list could not be filled.">
        <div class="scene-pair">
          <NumberField label="Showings with no click" placeholder="No limit" min={1} step={1} {...bind("after")} />
          <TextField label="Rest for" placeholder="Such as 12h or 7d" disabled={!draft.after} {...bind("rest")} />
        </div>
      </Rule>
    </>
  );
}
