import type { VNode } from "preact";
import { call } from "../../api.js";
import { dateTime, decimal } from "../../format.js";
import { Button, Failure, useAction } from "../../parts/action.js";
import { Card, LinkButton, Notice, Page } from "../../parts/layout.js";
import { Called, Loaded, useCall } from "../../parts/load.js";
import { Table } from "../../parts/table.js";
import { Tabs } from "../../parts/tabs.js";
import { href, useAddressChoice } from "../../route.js";
import { ShadowTraffic } from "./shadow.js";
import { VersionState } from "./state.js";

const TABS = ["Report", "Metrics", "Job", "Shadow"] as const;

type Row = [name: string, value: string];

const MAX_ON_A_LINE = 4;

const isPlain = (value: unknown): boolean => [value].flat().every((each) => typeof each !== "object" || each === null);
const inWords = (key: string): string => key.replace(/(?<=[a-z])[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);

/** A row for each value, or small group of values, by its path. An item of a list goes by its name, where it has one. */
function rowsOf(value: unknown, path: string[], textOf: (value: unknown) => string): Row[] {
  const name = path.map(inWords).join(" › ");
  const listed = (each: unknown): string => [each].flat().slice(0, 50).map(textOf).join(", ");
  if (isPlain(value)) return [[name, listed(value)]];
  const entries = Object.entries(value as object);
  if (path.length > 0 && entries.length <= MAX_ON_A_LINE && entries.every(([, each]) => isPlain(each)))
    return [[name, entries.map(([key, each]) => `${inWords(key)} ${listed(each)}`).join(" · ")]];
  return entries.flatMap(([key, each]) => {
    if (!Array.isArray(value) || isPlain(each)) return rowsOf(each, [...path, key], textOf);
    const { name, ...rest } = each;
    return rowsOf(rest, [...path, String(name ?? Number(key) + 1)], textOf);
  });
}

/** The points of curves, which the report draws. */
const PLOTTED = ["learning", "roc", "calibration", "reach"];
const TIMES = ["trainedUpTo", "latest", "cutOffs", "learnedFrom", "judgedFrom"];

function figureOf(key: string, value: unknown): unknown {
  if (PLOTTED.includes(key) || (Array.isArray(value) && value.length === 0)) return undefined;
  return TIMES.includes(key) ? [value as number | number[]].flat().map((time) => dateTime(time)) : value;
}

/** What was held back comes first. */
function metricRows({ heldBack, ...rest }: Record<string, unknown>): Row[] {
  const figures: object = JSON.parse(JSON.stringify({ heldBack, ...rest }, figureOf));
  return rowsOf(figures, [], (value) => (typeof value === "number" ? decimal(value) : String(value ?? "–")));
}

function Values({ label, rows }: { label: string; rows: Row[] }): VNode {
  return (
    <Table
      label={label}
      rows={rows}
      pageSize={50}
      empty="Nothing was recorded."
      columns={[
        { title: "Name", cell: ([name]) => name },
        { title: "Value", cell: ([, value]) => value },
      ]}
    />
  );
}

function Report({ model }: { model: string }): VNode {
  return (
    <Called name="models/show" request={{ model, report: true }}>
      {({ report }) => <iframe class="models-report" title="Report" sandbox="" srcdoc={report} />}
    </Called>
  );
}

export function VersionPage({ name, version }: { name: string; version: string }): VNode {
  const model = `${name}@${version}`;
  const shown = useCall("models/show", { model }, 2000);
  const [tab, setTab] = useAddressChoice("tab", TABS);
  const action = useAction();
  const { data } = shown;
  const isChosen = data?.live === data?.version;
  const promote = (): Promise<void> =>
    action.run(() => call("models/promote", { model, expect: data?.live ?? 0 }).then(shown.reload));
  const actions = data && (
    <>
      <span role="status">
        <VersionState
          state={data}
          version={data.version}
          isRefused={data.gate?.refused}
          isShadow={data.shadow?.version === data.version}
        />
      </span>
      <LinkButton label="Features" href={href("features", model)} />
      {!isChosen && (
        <Button admin kind="primary" busy={action.isBusy} onClick={promote}>
          Promote
        </Button>
      )}
    </>
  );
  return (
    <Page
      title={`${name}, version ${version}`}
      back={{ label: name, href: href("models", name) }}
      lead={data && `A ${data.task} model, trained ${dateTime(data.created)}.`}
      actions={actions}
    >
      <Failure of={action} />
      {isChosen && data?.unloaded && <Notice>The model has been unloaded, so no version answers.</Notice>}
      {isChosen && data?.refusal && !data.unloaded && <Notice tone="warn">{data.refusal}</Notice>}
      {data?.gate?.refused && <Notice tone="warn">It was refused when it was saved. {data.gate.text}</Notice>}
      <Loaded of={shown}>
        {(loaded) => (
          <Card>
            <Tabs label="About the version" tabs={TABS} value={tab} onChange={setTab}>
              {tab === "Report" && <Report model={model} />}
              {tab === "Metrics" && (
                <p>
                  {loaded.verdict} {loaded.gate?.refused === false && loaded.gate.text}
                </p>
              )}
              {tab === "Metrics" && <Values label="Metrics" rows={metricRows({ ...loaded.metrics })} />}
              {tab === "Job" && <Values label="Job" rows={rowsOf(loaded.job, [], String)} />}
              {tab === "Shadow" && <ShadowTraffic shown={loaded} reload={shown.reload} />}
            </Tabs>
          </Card>
        )}
      </Loaded>
    </Page>
  );
}
