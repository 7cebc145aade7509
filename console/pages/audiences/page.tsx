import "./audiences.css";
import type { VNode } from "preact";
import { dateTime } from "../../format.js";
import { Badge, Card, Empty, NoSuchPage, Page } from "../../parts/layout.js";
import { Called, useCall } from "../../parts/load.js";
import { Table } from "../../parts/table.js";
import { href, type PageProps, wholeNumberOf } from "../../route.js";
import { useStatus } from "../../session.js";
import { type Job, titleOf } from "../jobs/job.js";
import { StateBadge } from "../jobs/status.js";
import { AudiencePage, settingsText } from "./audience.js";
import { NewAudience } from "./new-audience.js";
import { SuppressionPage } from "./suppression.js";

const SIGNALS = { found: "Beats chance", none: "No signal", unknown: "Not measured" };

function EarlierAudiences(): VNode | null {
  const jobs = useCall("jobs/list", {}, 3000).data?.jobs.filter(({ spec }) => spec.kind === "audience");
  if (!jobs?.length) return null;
  const stateOf = (job: Job): VNode =>
    job.result?.kind === "audience" ? (
      <Badge tone={job.result.signal === "found" ? "good" : "warn"}>{SIGNALS[job.result.signal]}</Badge>
    ) : (
      <StateBadge job={job} />
    );
  return (
    <Card title="Earlier audiences">
      <Table
        label="Earlier audiences"
        rows={jobs}
        rowKey={({ id }) => id}
        pageSize={10}
        columns={[
          { title: "No.", cell: ({ id }) => id },
          {
            title: "Audience",
            cell: (job) => (
              <a class="roomy" href={href("audiences", job.id)}>
                {titleOf(job)}
              </a>
            ),
          },
          { title: "Settings", cell: (job) => <span class="roomy breakable">{settingsText(job)}</span> },
          { title: "Result", cell: stateOf },
          { title: "Created", cell: ({ created }) => <span class="unbroken">{dateTime(created)}</span> },
        ]}
      />
    </Card>
  );
}

export function AudiencesPage({ path: [id] }: PageProps): VNode {
  const { has_graph: hasGraph } = useStatus();
  if (id === "suppression") return <SuppressionPage />;
  if (id !== undefined)
    return wholeNumberOf(id) === undefined ? <NoSuchPage /> : <AudiencePage key={id} id={Number(id)} />;
  return (
    <Page
      title="Audiences"
      lead="Find the people who are most like those you already have."
      actions={hasGraph && <a href={href("audiences", "suppression")}>Suppression list</a>}
    >
      {hasGraph ? (
        <Called name="audiences/attributes" request={{}}>
          {(graph) => <NewAudience graph={graph} />}
        </Called>
      ) : (
        <Empty title="No graph yet" next={{ label: "Load tables", href: href("load") }}>
          An audience is chosen from the users of a graph.
        </Empty>
      )}
      <EarlierAudiences />
    </Page>
  );
}
