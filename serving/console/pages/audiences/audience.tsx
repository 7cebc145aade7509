import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { reachAt } from "../../../../gnn/lookalike/reach.js";
import type { RankedAudience } from "../../../../jobs/queue/results.js";
import { download } from "../../api.js";
import { LineChart } from "../../charts/line-chart.js";
import { count, percent } from "../../format.js";
import { Button, Failure, useAction } from "../../parts/action.js";
import { Form, NumberField } from "../../parts/fields.js";
import { Card, Notice, Page, Stats } from "../../parts/layout.js";
import { Loaded } from "../../parts/load.js";
import { href } from "../../route.js";
import { titleOf, useJob } from "../jobs/job.js";
import { JobStatus } from "../jobs/status.js";

const USUAL_SIZE = 1000;

const HEADLINES = {
  found: "The seeds have something in common, and the model found it.",
  none: "This audience is no better than a random one.",
  unknown: "The quality of this audience could not be measured.",
};

function Sizing({ job, audience }: { job: number; audience: RankedAudience }): VNode {
  const { rows, reach, candidates, seeds, signal, verdict } = audience;
  const [typed, setTyped] = useState<number | undefined>(Math.min(USUAL_SIZE, Math.ceil(rows / 10)));
  const within = (size: number): number => Math.min(rows, Math.max(1, Math.round(size)));
  const [size, saving] = [within(typed ?? 1), useAction()];
  const found = reach && reachAt({ reach }, size);
  return (
    <>
      <Notice tone={signal === "found" ? "good" : "warn"}>
        <strong>{HEADLINES[signal]}</strong> {verdict}
      </Notice>
      <Stats
        items={[
          { label: "Seeds matched", value: count(seeds.matched), note: `of ${count(seeds.given)}` },
          { label: "Audience size", value: count(size), note: `of ${count(rows)} who can be chosen` },
          ...(found
            ? [
                { label: "Reach", value: percent(found.model), note: `friends of seeds: ${percent(found.friends)}` },
                {
                  label: "Against random",
                  value: `${((found.model * candidates) / size).toFixed(1)}×`,
                  note: `random: ${percent(size / candidates)}`,
                },
              ]
            : []),
        ]}
      />
      <Card
        title="Choose the size"
        lead={
          reach &&
          "Some seeds were hidden from the model. Reach is the share of them that an audience takes in. Click the curve, or type a size."
        }
      >
        {reach && (
          <LineChart
            label="Reach by audience size"
            xLabel="Audience size"
            yLabel="Reach"
            formatY={percent}
            logX
            fromZero
            height={300}
            marker={size}
            onPick={(picked) => setTyped(within(Number(picked.toPrecision(2))))}
            series={[
              { name: "This model", points: reach.map((point) => [point.size, point.model]) },
              { name: "Friends of seeds", points: reach.map((point) => [point.size, point.friends]) },
              { name: "Random", dashed: true, points: reach.map((point) => [point.size, point.size / candidates]) },
            ]}
          />
        )}
        <Form inline onSubmit={() => saving.run(() => download("audiences/download", { job, top: size }))}>
          <NumberField label="Size" required min={1} max={rows} step={1} value={typed} onChange={setTyped} />
          <Button kind="primary" busy={saving.isBusy}>
            Download CSV
          </Button>
          <Button onClick={() => saving.run(() => download("audiences/report", { job }))}>Download the report</Button>
        </Form>
        <Failure of={saving} />
      </Card>
    </>
  );
}

export function AudiencePage({ id }: { id: number }): VNode {
  const found = useJob(id);
  const { data } = found;
  const where = data?.spec.kind === "audience" && data.spec.settings.where;
  return (
    <Page
      title={data ? titleOf(data) : "Audience"}
      lead={where ? <code class="cel">{String(where)}</code> : undefined}
      back={{ label: "Audiences", href: href("audiences") }}
      actions={data && <a href={href("jobs", id)}>Log and learning curves</a>}
    >
      <Loaded of={found}>
        {(job) =>
          job.result?.kind === "audience" ? (
            <Sizing job={id} audience={job.result} />
          ) : (
            <Card>{job.spec.kind === "audience" ? <JobStatus job={job} /> : <p>This job makes no audience.</p>}</Card>
          )
        }
      </Loaded>
    </Page>
  );
}
