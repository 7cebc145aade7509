import type { VNode } from "preact";
import { call, errorText } from "../../api.js";
import { count } from "../../format.js";
import { Button, Failure, useAction } from "../../parts/action.js";
import { confirmFirst } from "../../parts/confirm.js";
import { Badge, Notice, Notices, Progress, type Tone } from "../../parts/layout.js";
import { href } from "../../route.js";
import { isActive, type Job, type TracedJob } from "./job.js";

const STATES: Record<Job["state"] | "scheduled", { label: string; tone?: Tone }> = {
  waiting: { label: "Waiting", tone: "warn" },
  running: { label: "Running", tone: "info" },
  succeeded: { label: "Succeeded", tone: "good" },
  failed: { label: "Failed", tone: "bad" },
  cancelled: { label: "Cancelled" },
  scheduled: { label: "Scheduled" },
};

export function StateBadge({ job }: { job: { state: keyof typeof STATES } }): VNode {
  return <Badge tone={STATES[job.state].tone}>{STATES[job.state].label}</Badge>;
}

/** The progress of a job and the way to cancel it; or why it did not succeed. */
export function JobStatus({ job }: { job: Job }): VNode | null {
  const cancelling = useAction();
  if (job.error) return <Notice tone="bad">{errorText(job.error)}</Notice>;
  if (job.state === "cancelled") return <Notice tone="warn">The job was cancelled.</Notice>;
  if (!isActive(job)) return null;
  const { stage = "Starting", done = 0, total = 0 } = job.progress ?? {};
  return (
    <div class="stack tight">
      <Progress
        label={job.state === "waiting" ? "Waiting for earlier jobs to end" : stage}
        value={total > 1 && done < total ? done / total : undefined}
      />
      <div class="row">
        <Button
          admin
          small
          busy={cancelling.isBusy}
          onClick={() => cancelling.run(() => call("jobs/cancel", { job: job.id }))}
        >
          Cancel the job
        </Button>
      </div>
      <Failure of={cancelling} />
    </div>
  );
}

/** What the command would have printed on the way. */
export function JobNotices({ job }: { job: TracedJob }): VNode {
  const texts = new Set(job.log.flatMap(({ text, is_notice }) => (is_notice ? [text] : [])));
  return <Notices tone="warn" texts={[...texts]} />;
}

export const countsText = (counts: Record<string, number>): string =>
  Object.entries(counts)
    .map(([name, each]) => `${count(each)} ${name}`)
    .join(", ") || "none";

export function Outcome({ job: { id, result } }: { job: Job }): VNode | null {
  if (!result) return null;
  if (result.kind === "load")
    return (
      <Notice tone="good">
        Loaded. Nodes: {countsText(result.nodes)}. Edges: {countsText(result.edges)}.{" "}
        <a href={href("graph")}>See the graph</a>
      </Notice>
    );
  const { verdict, model } = result;
  return (
    <Notice>
      {verdict}{" "}
      {result.kind === "audience" ? (
        <a href={href("audiences", id)}>Choose a size and download</a>
      ) : (
        model && (
          <a href={href("models", model.name, model.version)}>
            See {model.name}, version {model.version}
          </a>
        )
      )}
    </Notice>
  );
}

export const confirmReplacing = (): Promise<boolean> =>
  confirmFirst({
    title: "Replace the loaded graph?",
    text: "The graph that is loaded now gives way to these tables, for every model and every caller.",
    action: "Replace the graph",
  });
