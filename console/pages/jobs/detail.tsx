import type { VNode } from "preact";
import { call } from "../../api.js";
import { dateTime } from "../../format.js";
import { Button, Failure, useAction } from "../../parts/action.js";
import { confirmFirst } from "../../parts/confirm.js";
import { Card, Facts, Page, Stats } from "../../parts/layout.js";
import { Loaded } from "../../parts/load.js";
import { useNavigate } from "../../route.js";
import { Learning, UsageCharts } from "./curves.js";
import { figuresOf, isActive, measureOf, settingsOf, type TracedJob, titleOf, USAGE, useJob } from "./job.js";
import { useRerun } from "./rerun.js";
import { JobStatus, Outcome, StateBadge } from "./status.js";

function Details({ job }: { job: TracedJob }): VNode {
  const { usage_over_time: samples, started, log } = job;
  const figures = figuresOf(job);
  const lines = log.map(({ time, text }) => `${new Date(time).toLocaleTimeString("en-GB")}  ${text}`);
  return (
    <>
      <JobStatus job={job} />
      <Outcome job={job} />
      <Stats
        items={[
          { label: "State", value: <StateBadge job={job} />, note: dateTime(job.ended ?? started ?? job.created) },
          ...USAGE.map(([label, textOf]) => ({ label, value: textOf(job) })),
        ]}
      />
      {job.curves.length > 0 && <Learning measure={measureOf(job)} curves={job.curves} />}
      {started !== undefined && samples.length > 1 && (
        <Card title="CPU and memory">
          <UsageCharts usage={samples} started={started} />
        </Card>
      )}
      <Card title="Log">
        {/* biome-ignore lint/a11y/noNoninteractiveTabindex: what scrolls must be in the keyboard's reach */}
        <section class="log" aria-label="Lines of the log" tabIndex={0}>
          <pre>{lines.join("\n") || "Nothing yet."}</pre>
        </section>
      </Card>
      <div class="columns">
        <Card title="Settings">
          <Facts items={settingsOf(job)} />
        </Card>
        {figures.length > 0 && (
          <Card title="Figures">
            <Facts items={figures} />
          </Card>
        )}
      </div>
    </>
  );
}

export function JobPage({ id }: { id: number }): VNode {
  const navigate = useNavigate();
  const [found, acting] = [useJob(id), useAction()];
  const job = found.data;
  const rerun = useRerun(job, (next) => navigate("jobs", next));
  const remove = async (): Promise<void> => {
    const text = "Its record, its log and any audience that it made are lost. A model that it saved stays.";
    if (!(await confirmFirst({ title: `Delete job ${id}?`, text, action: "Delete the job" }))) return;
    await call("jobs/delete", { job: id });
    navigate("jobs");
  };
  const actions = job && !isActive(job) && (
    <>
      <Button admin busy={rerun.isBusy} onClick={rerun.start}>
        Run again
      </Button>
      <Button admin kind="danger" onClick={() => acting.run(remove)}>
        Delete
      </Button>
    </>
  );
  return (
    <Page title={`Job ${id}`} lead={job && titleOf(job)} back="Jobs" actions={actions}>
      <Failure of={acting} />
      {rerun.notes}
      <Loaded of={found}>{(loaded) => <Details job={loaded} />}</Loaded>
    </Page>
  );
}
