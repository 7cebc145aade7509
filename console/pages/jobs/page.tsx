import "./jobs.css";
import type { VNode } from "preact";
import { dateTime } from "../../format.js";
import { Button } from "../../parts/action.js";
import { CheckField } from "../../parts/fields.js";
import { Card, Empty, LinkButton, NoSuchPage, Page } from "../../parts/layout.js";
import { Called } from "../../parts/load.js";
import { Table } from "../../parts/table.js";
import { href, type PageProps, useAddress, useNavigate, wholeNumberOf } from "../../route.js";
import { ClusterCard } from "./cluster.js";
import { ComparePage, MAX_COMPARED } from "./compare.js";
import { JobPage } from "./detail.js";
import { type Job, titleOf, USAGE } from "./job.js";
import { NewJobPage } from "./new-job.js";
import { StateBadge } from "./status.js";

function JobTable({ jobs, limit }: { jobs: Job[]; limit: number }): VNode {
  const navigate = useNavigate();
  const [text, setText] = useAddress("ticked");
  const ticked = jobs.map(({ id }) => id).filter((id) => text.split("-").includes(String(id)));
  const setTicked = (ids: number[]): void => setText(ids.join("-"));
  const tick = ({ id }: Job): VNode => (
    <CheckField
      label={`Compare job ${id}`}
      hideLabel
      disabled={ticked.length >= MAX_COMPARED && !ticked.includes(id)}
      value={ticked.includes(id)}
      onChange={(isOn) => setTicked(isOn ? [...ticked, id] : ticked.filter((each) => each !== id))}
    />
  );
  const waiting = jobs.filter(({ state }) => state === "waiting").length;
  return (
    <Card
      title="On this server"
      lead={`One runs at a time, and ${waiting} of at most ${limit} are waiting. Tick two or more to compare them.`}
      actions={
        <Button
          disabled={ticked.length < 2}
          onClick={() => navigate("jobs", "compare", ...ticked.toSorted((a, b) => a - b))}
        >
          Compare
        </Button>
      }
    >
      <Table
        label="Jobs"
        rows={jobs}
        rowKey={({ id }) => id}
        columns={[
          { title: "Compare", hideTitle: true, cell: tick },
          { title: "State", cell: (job) => <StateBadge job={job} /> },
          {
            title: "Job",
            cell: (job) => <a class="roomy" href={href("jobs", job.id)}>{`${job.id}. ${titleOf(job)}`}</a>,
          },
          { title: "Created", cell: ({ created }) => <span class="unbroken">{dateTime(created)}</span> },
          ...USAGE.map(([title, cell]) => ({ title, numeric: true, cell })),
        ]}
      />
    </Card>
  );
}

function JobList(): VNode {
  const actions = (
    <>
      <LinkButton label="Load tables" href={href("load")} />
      <LinkButton primary label="Train a model" href={href("jobs", "new")} />
    </>
  );
  return (
    <Page title="Jobs" lead="Loads, training runs and audiences." actions={actions}>
      <Called name="jobs/list" request={{}} every={1500}>
        {({ jobs, max_waiting: limit }) =>
          jobs.length > 0 ? (
            <JobTable {...{ jobs, limit }} />
          ) : (
            <Empty title="No jobs yet">
              Load tables, train a model or build an audience, and it shows here as it runs.
            </Empty>
          )
        }
      </Called>
      <ClusterCard />
    </Page>
  );
}

export function JobsPage({ path: [first, ...rest] }: PageProps): VNode {
  if (first === undefined) return <JobList />;
  if (first === "new") return <NewJobPage />;
  const ids = (first === "compare" ? rest : [first]).map(wholeNumberOf);
  if (ids.length === 0 || !ids.every((id) => id !== undefined)) return <NoSuchPage />;
  return first === "compare" ? <ComparePage ids={ids} /> : <JobPage key={first} id={ids[0]} />;
}
