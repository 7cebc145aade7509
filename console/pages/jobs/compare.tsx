import type { ComponentChildren, VNode } from "preact";
import { call } from "../../api.js";
import { Card, Page } from "../../parts/layout.js";
import { Loaded, useLoad } from "../../parts/load.js";
import { Table } from "../../parts/table.js";
import { href } from "../../route.js";
import { Learning } from "./curves.js";
import { figuresOf, isActive, measureOf, settingsOf, type TracedJob, titleOf, USAGE } from "./job.js";
import { StateBadge } from "./status.js";

export const MAX_COMPARED = 6;

type Entries = [name: string, value: ComponentChildren][];

function SideBySide({
  label,
  jobs,
  entries,
}: {
  label: string;
  jobs: TracedJob[];
  entries(job: TracedJob): Entries;
}): VNode {
  const values = jobs.map((job) => new Map(entries(job)));
  return (
    <Card title={label}>
      <div class="side-by-side" style={{ "--jobs": jobs.length }}>
        <Table
          label={label}
          rows={[...new Set(values.flatMap((each) => [...each.keys()]))]}
          pageSize={100}
          empty="None yet."
          columns={[
            { title: "Name", hideTitle: true, cell: (name) => <span class="muted">{name}</span> },
            ...jobs.map(({ id }, at) => ({ title: `Job ${id}`, cell: (name: string) => values[at].get(name) ?? "–" })),
          ]}
        />
      </div>
    </Card>
  );
}

const summaryOf = (job: TracedJob): Entries => [
  [
    "Job",
    <a key="link" href={href("jobs", job.id)}>
      {titleOf(job)}
    </a>,
  ],
  ["State", <StateBadge key="state" job={job} />],
  ["Verdict", job.result?.kind === "load" ? undefined : job.result?.verdict],
  ...USAGE.map(([title, textOf]): Entries[number] => [title, textOf(job)]),
];

/** Curves that were measured in different ways share no axis. */
function Curves({ jobs }: { jobs: TracedJob[] }): VNode {
  const all = jobs.flatMap((job) => {
    const judged = job.curves.filter(({ points }) => points[0].held_back !== undefined);
    // Of the trials of one model, the last stands for them.
    const named = new Map((judged.length > 0 ? judged : job.curves).map(({ name, points }) => [name, points]));
    return Array.from(named, ([name, points], at) => ({
      fromLast: named.size - at,
      name: `Job ${job.id}: ${name}`,
      points,
      measure: measureOf(job, name),
    }));
  });
  // The chart shows the last few, which must have some of each job.
  all.sort((a, b) => b.fromLast - a.fromLast);
  return (
    <>
      {[...new Set(all.map(({ measure }) => measure))].map((measure) => {
        const curves = all.filter((curve) => curve.measure === measure);
        return <Learning key={measure} title={`Learning curves, by ${measure}`} measure={measure} curves={curves} />;
      })}
    </>
  );
}

function Comparison({ jobs }: { jobs: TracedJob[] }): VNode {
  return (
    <>
      <SideBySide label="Summary" jobs={jobs} entries={summaryOf} />
      <Curves jobs={jobs} />
      <SideBySide label="Figures" jobs={jobs} entries={figuresOf} />
      <SideBySide label="Settings" jobs={jobs} entries={settingsOf} />
    </>
  );
}

export function ComparePage({ ids }: { ids: number[] }): VNode {
  const found = useLoad(
    () => Promise.all([...new Set(ids)].slice(0, MAX_COMPARED).map((job) => call("jobs/get", { job }))),
    [ids.join()],
    (jobs) => (jobs.some(isActive) ? 1000 : undefined),
  );
  return (
    <Page title="Compare runs" back="Jobs">
      <Loaded of={found}>{(jobs) => <Comparison jobs={jobs} />}</Loaded>
    </Page>
  );
}
