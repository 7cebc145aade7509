import type { VNode } from "preact";
import { call, type ReplyOf } from "../../api.js";
import { count } from "../../format.js";
import { Button, Failure, Submit, useAction } from "../../parts/action.js";
import { binder, CheckField, Form, NumberField, SelectField, TextField } from "../../parts/fields.js";
import { Card, Notice } from "../../parts/layout.js";
import { Loaded } from "../../parts/load.js";
import { useSettled } from "../../parts/settled.js";
import { href, useNavigate } from "../../route.js";
import { refuseWhileSending } from "../load/sender.js";
import { type ChangeDraft, type Draft, EMPTY_DRAFT, filterOf, specOf, useDraft } from "./draft.js";
import { FilterBuilder, type NodeType } from "./filter-builder.js";
import { FEW_SEEDS, ListMatch, type ListRequest, useMatch } from "./list-match.js";
import { CountryField, ListsField } from "./lists.js";

const LIST_HINT =
  "Ids, email addresses or phone numbers, plain or SHA-256: one a line, or a table as your CRM exports it.";

interface Editing {
  draft: Draft;
  change: ChangeDraft;
}

function Exclusion({ request, draft, change }: Editing & { request: ListRequest }): VNode {
  const found = useMatch(request);
  const bind = binder(draft, change);
  return (
    <>
      <ListMatch request={request} of={found} />
      {found.data?.is_missed && <CheckField label="Accept lists that match nobody" {...bind("allowUnmatched")} />}
    </>
  );
}

function Filter({ type, list, draft, change }: Editing & { type: NodeType; list?: ListRequest }): VNode {
  const where = useSettled(filterOf(draft));
  const filtered = useMatch(list && where !== undefined ? { ...list, where } : undefined);
  const lost = draft.rules.some((rule) => !type.attributes.some(({ identifier }) => identifier === rule.identifier));
  return (
    <Card title="3. Filter" lead="Who may be chosen. Everyone must meet every condition.">
      {draft.written || lost ? (
        <TextField
          label="Filter"
          value={filterOf(draft) ?? ""}
          onChange={(written) => change({ written, rules: [] })}
        />
      ) : (
        <FilterBuilder type={type} rules={draft.rules} onChange={(rules) => change({ rules })} />
      )}
      {list && where !== undefined && (
        <Loaded of={filtered}>
          {(found) =>
            found && (
              <Notice tone={found.candidates === 0 || found.within_filter < FEW_SEEDS ? "warn" : "info"}>
                {count(found.within_filter)} of the seeds meet the filter, and {count(found.candidates)} other users.
              </Notice>
            )
          }
        </Loaded>
      )}
    </Card>
  );
}

export function NewAudience({ graph: { usual, types } }: { graph: ReplyOf<"audiences/attributes"> }): VNode {
  const navigate = useNavigate();
  const [draft, change] = useDraft();
  const starting = useAction();
  const type = types.find(({ name }) => name === draft.node) ?? types.find(({ name }) => name === usual) ?? types[0];
  const reading = {
    node: type.name,
    country: useSettled(draft.country.trim()) || undefined,
    match: draft.match || undefined,
  };
  const list = draft.seeds && { ...reading, seeds: draft.seeds.id };
  const matched = useMatch(list);
  const start = async (): Promise<void> => {
    refuseWhileSending();
    if (!list) throw new Error("There are no seeds yet. Add a file of the users to find more of.");
    navigate("audiences", (await call("jobs/start", specOf(draft, type.name))).id);
  };
  const bind = binder(draft, change);
  return (
    <Form onSubmit={() => starting.run(start)}>
      <Card title="1. Seeds" lead="The people to find more of, such as past buyers.">
        <ListsField
          label="Seed file"
          hint={LIST_HINT}
          lists={draft.seeds ? [draft.seeds] : []}
          onAdd={([seeds]) => change({ seeds })}
          onRemove={() => change({ seeds: undefined })}
        >
          {() => list && <ListMatch request={list} of={matched} />}
        </ListsField>
        <div class="fields">
          {types.length > 1 && (
            <SelectField
              label="Node type"
              options={types.map(({ name }) => name)}
              value={type.name}
              onChange={(node) => change({ node, rules: [], written: "", match: "" })}
            />
          )}
          {(type.keys.length > 0 || draft.match) && (
            <SelectField
              label="Match by key"
              options={[
                { value: "", label: "Every id and key" },
                ...["id", ...type.keys].map((value) => ({ value, label: `Only ${value}` })),
              ]}
              {...bind("match")}
            />
          )}
          {(type.has_phones || draft.country) && <CountryField {...bind("country")} />}
          <TextField label="Value column" hint="Such as revenue. Valuable seeds count for more." {...bind("value")} />
        </div>
      </Card>
      <Card
        title="2. Who to keep out"
        lead={
          <>
            The seeds are always kept out, and so is everyone on the{" "}
            <a href={href("audiences", "suppression")}>suppression list</a>.
          </>
        }
      >
        <ListsField
          label="People to keep out"
          hint="Lists like the seeds, such as present customers."
          multiple
          lists={draft.exclude}
          onAdd={(lists) => change(({ exclude }) => ({ exclude: [...exclude, ...lists] }))}
          onRemove={(list) => change(({ exclude }) => ({ exclude: exclude.filter(({ id }) => id !== list.id) }))}
        >
          {({ id }) => <Exclusion request={{ ...reading, exclude: id }} {...{ draft, change }} />}
        </ListsField>
        <div class="fields">
          <NumberField
            label="Control group, %"
            hint="The same people are kept out of every audience, to measure its lift."
            min={0}
            max={99}
            {...bind("holdout")}
          />
        </div>
      </Card>
      <Filter {...{ type, draft, change }} list={matched.error ? undefined : list} />
      <Card title="4. Build" lead="You choose the size and the ad platform afterwards.">
        <div class="fields">
          <TextField label="Title" hint="To tell it from your other audiences." {...bind("title")} />
          <TextField label="Save the model as" hint="It is then served under this name." {...bind("name")} />
        </div>
        <Failure of={starting} />
        <Submit text="Build the audience" busy={starting.isBusy}>
          <Button onClick={() => change({ ...EMPTY_DRAFT, node: undefined, seeds: undefined, holdout: undefined })}>
            Clear the form
          </Button>
        </Submit>
      </Card>
    </Form>
  );
}
