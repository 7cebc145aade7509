import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Upload } from "../../../../jobs/queue/uploads.js";
import { call, type ReplyOf, type RequestOf } from "../../api.js";
import { count } from "../../format.js";
import { Button, Failure, useAction } from "../../parts/action.js";
import { Form, NumberField, SelectField, TextField } from "../../parts/fields.js";
import { Card, Notice } from "../../parts/layout.js";
import { type Load, Loaded, useLoad } from "../../parts/load.js";
import { navigate } from "../../route.js";
import { refuseWhileSending, UploadField } from "../load/sender.js";
import { celOf, type Rule } from "./filter.js";
import { FilterBuilder } from "./filter-builder.js";

type Matched = ReplyOf<"audiences/match">;

const TYPING_PAUSE = 600;
/** With fewer, none can be held back to judge the model by. */
const FEW_SEEDS = 20;

/** `value`, once it has stopped changing. */
function useSettled<T>(value: T): T {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), TYPING_PAUSE);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}

const useMatch = (request: RequestOf<"audiences/match"> | undefined): Load<Matched | null> =>
  useLoad(async () => (request ? call("audiences/match", request) : null), [JSON.stringify(request)]);

function SeedCount({ found: { given, matched, unknown } }: { found: Matched }): VNode {
  const advice =
    matched === 0
      ? "Check that the list holds ids, or keys, as the graph has them."
      : matched < FEW_SEEDS && `With fewer than ${FEW_SEEDS}, the audience's quality cannot be measured.`;
  return (
    <Notice tone={matched === 0 ? "bad" : matched < FEW_SEEDS || matched < given / 2 ? "warn" : "good"}>
      <strong>
        {count(matched)} of {count(given)} matched.
      </strong>{" "}
      {unknown.length > 0 && `Not found: ${unknown.join(", ")}${given - matched > unknown.length ? " and more" : ""}. `}
      {advice}
    </Notice>
  );
}

export function NewAudience({ graph: { usual, types } }: { graph: ReplyOf<"audiences/attributes"> }): VNode {
  const [[seeds, setSeeds], [exclude, setExclude]] = [useState<Upload>(), useState<Upload>()];
  const [[node, setNode], [key, setKey], [rules, setRules]] = [useState(usual), useState(""), useState<Rule[]>([])];
  const [[output, setOutput], [name, setName], [holdout, setHoldout]] = [
    useState(""),
    useState(""),
    useState<number>(),
  ];
  const [type, starting] = [types.find((each) => each.name === node) ?? types[0], useAction()];
  const list = seeds && { seeds: seeds.id, node, match: key || undefined };
  const where = useSettled(celOf(rules));
  const [matched, filtered] = [useMatch(list), useMatch(list && where !== undefined ? { ...list, where } : undefined)];
  const start = async (): Promise<void> => {
    refuseWhileSending();
    if (!list) throw new Error("There are no seeds yet. Add a file of the users to find more of.");
    const settings = {
      ...list,
      where: celOf(rules),
      exclude: exclude?.id,
      holdout: holdout ? holdout / 100 : undefined,
      ...(output && { columns: [output], hash: "sha256" }),
    };
    navigate("audiences", (await call("jobs/start", { kind: "audience", name: name || undefined, settings })).id);
  };
  const chooseType = (chosen: string): void => {
    setNode(chosen);
    setRules([]);
    for (const set of [setKey, setOutput]) set("");
  };
  return (
    <Form onSubmit={() => starting.run(start)}>
      <Card title="1. Seeds" lead="The people to find more of, such as past buyers.">
        <UploadField
          label="Seed file"
          kind="list"
          hint="One id a line, or a table with a column id."
          value={seeds}
          onChange={setSeeds}
        />
        {(types.length > 1 || type.keys.length > 0) && (
          <div class="fields">
            {types.length > 1 && (
              <SelectField
                label="Node type"
                options={types.map((each) => each.name)}
                value={node}
                onChange={chooseType}
              />
            )}
            {type.keys.length > 0 && (
              <SelectField
                label="The file holds"
                options={[
                  { value: "", label: "Ids" },
                  ...type.keys.map((value) => ({ value, label: `${value}, plain or SHA-256` })),
                ]}
                value={key}
                onChange={setKey}
              />
            )}
          </div>
        )}
        {seeds && <Loaded of={matched}>{(found) => found && <SeedCount found={found} />}</Loaded>}
      </Card>
      <Card title="2. Filter" lead="Who may be chosen. Everyone must meet every condition.">
        <FilterBuilder {...{ type, rules }} onChange={setRules} />
        {seeds && where !== undefined && !matched.error && (
          <Loaded of={filtered}>
            {(found) =>
              found && (
                <Notice tone={found.candidates === 0 || found.within_filter < FEW_SEEDS ? "warn" : "info"}>
                  {count(found.candidates)} can be chosen, and {count(found.within_filter)} of the seeds meet the
                  filter.
                </Notice>
              )
            }
          </Loaded>
        )}
      </Card>
      <Card title="3. Build" lead="You choose the size afterwards, on the reach curve.">
        <details class="more">
          <summary>More options</summary>
          <div class="stack">
            <UploadField
              label="People to keep out"
              kind="list"
              hint="A list like the seeds."
              value={exclude}
              onChange={setExclude}
            />
            <div class="fields">
              <NumberField
                label="Control group, %"
                hint="The same people are kept out of every audience."
                min={0}
                max={99}
                value={holdout}
                onChange={setHoldout}
              />
              {type.keys.length > 0 && (
                <SelectField
                  label="The download holds"
                  options={[
                    { value: "", label: "Ids and scores" },
                    ...type.keys.map((value) => ({ value, label: `${value}, as SHA-256` })),
                  ]}
                  value={output}
                  onChange={setOutput}
                />
              )}
              <TextField
                label="Save the model as"
                hint="It is then served under this name."
                value={name}
                onChange={setName}
              />
            </div>
          </div>
        </details>
        <Failure of={starting} />
        <div class="row">
          <Button admin kind="primary" busy={starting.isBusy}>
            Build the audience
          </Button>
        </div>
      </Card>
    </Form>
  );
}
