import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { call, type ReplyOf } from "../../api.js";
import { dateTime } from "../../format.js";
import { Button, Failure, Submit, useAction } from "../../parts/action.js";
import { Form } from "../../parts/fields.js";
import { Card, Notice } from "../../parts/layout.js";
import { changesFrom, draftOf } from "./draft.js";
import { Preview } from "./preview.js";
import { type Names, RuleFields } from "./rule-fields.js";

export type Summary = ReplyOf<"scenes/list">["scenes"][number];

export function Editor({ of, names }: { of: Summary; names: Names }): VNode {
  const [scene, setScene] = useState(of);
  const [draft, setDraft] = useState(draftOf(of.rules));
  const [unknown, setUnknown] = useState<string[]>();
  const saving = useAction();
  const { name, rules, configured, saved } = scene;
  const drafted = changesFrom(configured, draft);
  const inForce = changesFrom(configured, draftOf(rules));
  const isChanged = Object.keys(changesFrom(rules, draft)).length > 0;
  const save = async (): Promise<void> => {
    const reply = await call("scenes/save", { name, rules: drafted, saved });
    setScene(reply.scene);
    setUnknown(reply.unknown_pins);
  };
  const lead =
    Object.keys(inForce).length > 0 ? `Changed here on ${dateTime(saved)}.` : "As the server's config has them.";
  return (
    <div class="columns scene-editor">
      <Form onSubmit={() => saving.run(save)}>
        <Card title="Rules" lead={lead}>
          <RuleFields draft={draft} names={names} onChange={(change) => setDraft((old) => ({ ...old, ...change }))} />
          <Failure of={saving} />
          {unknown && !isChanged && (
            <Notice tone={unknown.length > 0 ? "warn" : "good"}>
              Saved. Every server has these rules within a second.
              {unknown.length > 0 && ` The graph does not have ${unknown.join(", ")}, so that pin waits for it.`}
            </Notice>
          )}
          <Submit text="Save the rules" busy={saving.isBusy || !isChanged}>
            {isChanged && <Button onClick={() => setDraft(draftOf(rules))}>Undo my changes</Button>}
            {Object.keys(drafted).length > 0 && (
              <Button onClick={() => setDraft(draftOf(configured))}>Fill in the config's rules</Button>
            )}
          </Submit>
        </Card>
      </Form>
      <Preview scene={name} names={names} saved={inForce} drafted={drafted} />
    </div>
  );
}
