import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { ShadowResults } from "../../../training/registry/shadows.js";
import { call, type ReplyOf } from "../../api.js";
import { count, dateTime, decimal, duration, percent } from "../../format.js";
import { Button, Failure, useAction } from "../../parts/action.js";
import { Form, NumberField } from "../../parts/fields.js";
import { Notice, Stats } from "../../parts/layout.js";
import { Table } from "../../parts/table.js";

function Results({ requests, errors, skipped, last_error: lastError, latency, agreement }: ShadowResults): VNode {
  if (requests === 0) return <p role="status">No request has been repeated yet.</p>;
  const rows = [
    { title: "This version", ...latency.shadow },
    { title: "The version that answered", ...latency.live },
  ];
  return (
    <>
      <Stats
        items={[
          {
            label: "Requests",
            value: count(requests),
            note: skipped > 0 && `${count(skipped)} more left out under load`,
          },
          { label: "Errors", value: percent(errors / requests), note: `${count(errors)} of them` },
          ...agreement.map(({ name, title, value }) => ({
            label: title,
            value: name === "difference" ? decimal(value) : percent(value),
          })),
        ]}
      />
      {lastError && <Notice tone="warn">The latest error: {lastError}</Notice>}
      <Table
        label="Latency"
        rows={rows}
        columns={[
          { title: "Latency", cell: ({ title }) => title },
          { title: "Median", numeric: true, cell: ({ p50 }) => duration(p50) },
          { title: "p99", numeric: true, cell: ({ p99 }) => duration(p99) },
        ]}
      />
    </>
  );
}

export function ShadowTraffic({ shown, reload }: { shown: ReplyOf<"models/show">; reload(): Promise<void> }): VNode {
  const { name, version, live, shadow } = shown;
  const [share, setShare] = useState<number | undefined>(10);
  const action = useAction();
  const send = (part: number): Promise<void> =>
    action.run(() => call("models/shadow", { model: `${name}@${version}`, share: part }).then(reload));
  if (version === live) return <p>Shadow traffic is for a version that might replace this one.</p>;
  if (shadow?.version !== version)
    return (
      <>
        <p>
          This version can score a share of real requests after they have been answered. No caller sees its answers.
          {shadow && ` It would take the place of version ${shadow.version}, which does so now.`}
        </p>
        <Failure of={action} />
        <Form inline onSubmit={() => send((share ?? 0) / 100)}>
          <NumberField label="Share of requests, %" required min={0.01} max={100} value={share} onChange={setShare} />
          <Button admin kind="primary" busy={action.isBusy}>
            Start shadowing
          </Button>
        </Form>
      </>
    );
  return (
    <>
      <div class="row heading">
        <p>
          It has been given {percent(shadow.share)} of requests since {dateTime(shadow.started)}.
        </p>
        <Button admin busy={action.isBusy} onClick={() => send(0)}>
          Stop shadowing
        </Button>
      </div>
      <Failure of={action} />
      {shadow.refusal ? <Notice tone="bad">{shadow.refusal}</Notice> : <Results {...shadow} />}
    </>
  );
}
