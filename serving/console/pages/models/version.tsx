import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { call } from "../../api.js";
import { dateTime, decimal } from "../../format.js";
import { Button, Failure, useAction } from "../../parts/action.js";
import { Badge, Card, Page } from "../../parts/layout.js";
import { Loaded, useLoad } from "../../parts/load.js";
import { Table } from "../../parts/table.js";
import { Tabs } from "../../parts/tabs.js";
import { href } from "../../route.js";

const TABS = ["Report", "Metrics", "Job"] as const;

const isPlain = (value: unknown): boolean => typeof value !== "object" || value === null;

/** Each plain value by its path. An item of a list goes by its name, where it has one. */
function leavesOf(value: unknown, path: string[] = []): [path: string, value: unknown][] {
  if (isPlain(value) || (Array.isArray(value) && value.every(isPlain))) return [[path.join(" › "), value]];
  return Object.entries(value as object).flatMap(([key, each]) => {
    if (!Array.isArray(value) || isPlain(each)) return leavesOf(each, [...path, key]);
    const { name, ...rest } = each;
    return leavesOf(rest, [...path, String(name ?? Number(key) + 1)]);
  });
}

function Values({ label, of, format }: { label: string; of: object; format(value: number): string }): VNode {
  const textOf = (value: unknown): string => (typeof value === "number" ? format(value) : String(value ?? "–"));
  return (
    <Table
      label={label}
      rows={leavesOf(of)}
      pageSize={50}
      empty="Every setting had its default."
      columns={[
        { title: "Name", cell: ([path]) => path },
        { title: "Value", cell: ([, value]) => [value].flat().slice(0, 50).map(textOf).join(", ") },
      ]}
    />
  );
}

export function VersionPage({ name, version }: { name: string; version: string }): VNode {
  const model = `${name}@${version}`;
  const shown = useLoad(() => call("models/show", { model, report: true }), []);
  const [[tab, setTab], action] = [useState<(typeof TABS)[number]>("Report"), useAction()];
  const { data } = shown;
  const actions =
    data?.live === data?.version ? (
      <Badge tone="good">Live</Badge>
    ) : (
      <Button
        admin
        kind="primary"
        busy={action.isBusy}
        onClick={() => action.run(() => call("models/promote", { model }).then(shown.reload))}
      >
        Promote
      </Button>
    );
  return (
    <Page
      title={`${name}, version ${version}`}
      back={{ label: name, href: href("models", name) }}
      lead={data && `A ${data.task} model, trained ${dateTime(data.created)}.`}
      actions={data && actions}
    >
      <Failure of={action} />
      <Loaded of={shown}>
        {({ verdict, report, job, metrics }) => {
          // The report draws the learning curve.
          const { learning: _, ...figures } = metrics as { learning?: unknown };
          return (
            <Card>
              <Tabs label="About the version" tabs={TABS} value={tab} onChange={setTab}>
                {tab === "Report" && <iframe class="models-report" title="Report" sandbox="" srcdoc={report} />}
                {tab === "Metrics" && <p>{verdict}</p>}
                {tab === "Metrics" && <Values label="Metrics" of={figures} format={decimal} />}
                {tab === "Job" && <Values label="Job" of={job} format={String} />}
              </Tabs>
            </Card>
          );
        }}
      </Loaded>
    </Page>
  );
}
