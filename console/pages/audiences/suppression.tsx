import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { rowsText } from "../../../tasks/lookalike/report/removals.js";
import { call, type ReplyOf } from "../../api.js";
import { count } from "../../format.js";
import { Button, Failure, Submit, useAction } from "../../parts/action.js";
import { confirmFirst } from "../../parts/confirm.js";
import { CheckField, Form, TextField } from "../../parts/fields.js";
import { Card, Notices, Page, Stats } from "../../parts/layout.js";
import { Loaded, useCall } from "../../parts/load.js";
import { useSettled } from "../../parts/settled.js";
import { refuseWhileSending } from "../load/sender.js";
import type { Listed } from "./draft.js";
import { ListMatch, useMatch } from "./list-match.js";
import { CountryField, ListsField } from "./lists.js";

function outcomeOf({ rows, users, remaining }: ReplyOf<"suppression/add">): string {
  if (remaining === undefined)
    return `${rowsText(rows)}. All are on the list now${rows.unknown > 0 ? ", the unknown ones in case they join the graph" : ""}.`;
  const rest =
    remaining > 0 ? ` ${count(remaining)} stay out, since they share a key with another account on the list.` : "";
  return `${rowsText(rows)}. ${count(users - remaining)} may be in audiences again.${rest}`;
}

export function SuppressionPage(): VNode {
  const status = useCall("suppression/status", {});
  const [file, setFile] = useState<Listed>();
  const [typed, setTyped] = useState("");
  const [typedCountry, setCountry] = useState("");
  const [allowUnmatched, setAllowUnmatched] = useState(false);
  const [outcomes, setOutcomes] = useState<string[]>([]);
  const changing = useAction();
  const country = typedCountry.trim() || undefined;
  const settled = useSettled(country);
  const request = file && { exclude: file.id, country: settled };
  const matched = useMatch(request);
  const change = async (verb: "add" | "remove"): Promise<void> => {
    refuseWhileSending();
    const people = typed.split("\n").flatMap((line) => line.trim() || []);
    const lists = [...(file ? [{ upload: file.id }] : []), ...(people.length > 0 ? [{ people }] : [])];
    if (lists.length === 0) throw new Error("Nobody is named yet. Add a file, or type some people.");
    const text = "They may then be in any audience again. Do this only for people who have opted back in.";
    if (verb === "remove" && !(await confirmFirst({ title: "Take them off the list?", text, action: "Take them off" })))
      return;
    setOutcomes([]);
    for (const list of lists) {
      const reply = await call(`suppression/${verb}`, { ...list, country, allow_unmatched: allowUnmatched });
      setOutcomes((old) => [...old, outcomeOf(reply)]);
    }
    setFile(undefined);
    setTyped("");
    await status.reload();
  };
  return (
    <Page
      title="Suppression list"
      lead="People who have opted out. They are in no audience, old or new, whatever becomes of the graph and the models."
      back="Audiences"
    >
      <Loaded of={status}>
        {({ users }) => <Stats items={[{ label: "Users kept out", value: count(users), note: "of today's graph" }]} />}
      </Loaded>
      <Card title="Change the list" lead="It keeps hashes only, so it cannot be shown.">
        <Form onSubmit={() => changing.run(() => change("add"))}>
          <ListsField
            label="File of people"
            hint="Ids, email addresses or phone numbers, plain or SHA-256."
            lists={file ? [file] : []}
            onAdd={([added]) => setFile(added)}
            onRemove={() => setFile(undefined)}
          >
            {() => request && <ListMatch request={request} of={matched} />}
          </ListsField>
          <TextField label="Or type them" hint="One a line." rows={3} value={typed} onChange={setTyped} />
          <div class="fields">
            <CountryField value={typedCountry} onChange={setCountry} />
          </div>
          {(matched.data?.is_missed || changing.error) && (
            <CheckField label="Accept lists that match nobody" value={allowUnmatched} onChange={setAllowUnmatched} />
          )}
          <Notices tone="good" texts={outcomes} />
          <Failure of={changing} />
          <Submit text="Add to the list" busy={changing.isBusy}>
            <Button admin onClick={() => changing.run(() => change("remove"))}>
              Take off the list
            </Button>
          </Submit>
        </Form>
      </Card>
    </Page>
  );
}
