import type { VNode } from "preact";
import { MIN_USERS } from "../../../platform/experiments/intervals.js";
import type { ExperimentResults } from "../../../platform/experiments/results.js";
import { GROUPS, type Group, sceneGone, unlistedText, unmatchedName } from "../../../platform/experiments/wording.js";
import { call } from "../../api.js";
import { count, dateTime, percent } from "../../format.js";
import { Button, Failure, useAction } from "../../parts/action.js";
import { confirmFirst } from "../../parts/confirm.js";
import { Badge, Card, Notice, Page } from "../../parts/layout.js";
import { Loaded, useCall } from "../../parts/load.js";
import { Table } from "../../parts/table.js";
import { Tabs } from "../../parts/tabs.js";
import { useAddressChoice, useNavigate } from "../../route.js";
import { describeChanges } from "./describe.js";
import { MetricCard } from "./metric.js";

function Split({ results: { split, variants, winner } }: { results: ExperimentResults }): VNode {
  const total = split.variants.reduce((sum, { users }) => sum + users, 0);
  const fit = total < MIN_USERS ? "Too few users to judge" : "Fits the weights";
  return (
    <Card title="Split" actions={split.skewed ? <Badge tone="bad">Skewed</Badge> : <Badge>{fit}</Badge>}>
      <Table
        label="Split"
        stacks
        rows={split.variants.map((counts, at) => ({ ...counts, changes: describeChanges(variants[at]) }))}
        columns={[
          {
            title: "Variant, and its changes to the scene",
            cell: ({ variant, changes }) => (
              <>
                <p>
                  <strong>{variant}</strong> {variant === winner && <Badge tone="good">Winner</Badge>}
                </p>
                <p class="muted">{changes}</p>
              </>
            ),
          },
          { title: "Users", numeric: true, cell: ({ users }) => count(users) },
          { title: "Share", numeric: true, cell: ({ users }) => percent(users / total) },
          { title: "Intended", numeric: true, cell: ({ expected }) => percent(expected) },
          { title: "Requests", numeric: true, cell: ({ requests }) => count(requests) },
          { title: "Failed", numeric: true, cell: ({ failed }) => count(failed) },
          { title: "Degraded", numeric: true, cell: ({ degraded }) => count(degraded) },
          { title: "Impressions", numeric: true, cell: ({ impressions }) => count(impressions) },
        ]}
      />
    </Card>
  );
}

function Uncounted({ results: { split, unmatched, metrics } }: { results: ExperimentResults }): VNode | null {
  const unlisted = unlistedText(split.variants);
  if (!unlisted && unmatched.length === 0) return null;
  return (
    <Card title="Feedback that did not count">
      {unlisted && <p>{unlisted}</p>}
      {unmatched.length > 0 && (
        <>
          <p class="muted">The metrics are {metrics.join(", ")}, and an event must be spelled as there.</p>
          <Table
            label="Events that match no metric"
            rows={unmatched}
            columns={[
              { title: "Event that matches no metric", cell: ({ event }) => <code>{unmatchedName(event)}</code> },
              { title: "Users who sent it", numeric: true, cell: ({ users }) => count(users) },
            ]}
          />
        </>
      )}
    </Card>
  );
}

function Results({ results }: { results: ExperimentResults }): VNode {
  const { verdict, winner, withheld, groups, history } = results;
  const names = Object.keys(GROUPS) as Group[];
  const [group, setGroup] = useAddressChoice("users", names);
  const notes = {
    all: "The intervals hold however often you look.",
    new: `Users with no ${history} edge before the experiment first served them.`,
    returning: `Users with a ${history} edge before the experiment first served them.`,
  };
  return (
    <>
      <Notice tone={withheld ? "bad" : winner ? "good" : "info"}>
        <strong>{verdict}</strong>
      </Notice>
      <Split results={results} />
      <Uncounted results={results} />
      <Tabs label="Users" tabs={names} titles={Object.values(GROUPS)} value={group} onChange={setGroup}>
        <p class="muted">{notes[group]}</p>
        {groups[group].map((result, at) => (
          <MetricCard key={result.metric} result={result} decides={at === 0 && group === "all"} isTrusted={!withheld} />
        ))}
      </Tabs>
    </>
  );
}

export function ExperimentView({ name }: { name: string }): VNode {
  const navigate = useNavigate();
  const results = useCall("experiments/show", { name }, ({ stopped }) => (stopped ? undefined : 2000));
  const [{ data }, action] = [results, useAction()];
  const stop = async (): Promise<void> => {
    const text = `Everyone gets the scene ${data?.scene} as its config has it. The results are kept, and the experiment cannot be resumed.`;
    if (!(await confirmFirst({ title: `Stop ${name}?`, text, action: "Stop the experiment" }))) return;
    await call("experiments/stop", { name });
    await results.reload();
  };
  const remove = async (): Promise<void> => {
    const text = "Its results are deleted for good.";
    if (!(await confirmFirst({ title: `Delete ${name}?`, text, action: "Delete the experiment" }))) return;
    await call("experiments/remove", { name });
    navigate("experiments");
  };
  return (
    <Page
      title={name}
      back="Experiments"
      lead={
        data &&
        (data.stopped
          ? `Ran on the scene ${data.scene} from ${dateTime(data.started)} to ${dateTime(data.stopped)}.`
          : data.scene_gone
            ? `Started on the scene ${data.scene} on ${dateTime(data.started)}.`
            : `Running on the scene ${data.scene} since ${dateTime(data.started)}.`)
      }
      actions={
        data && (
          <Button kind="danger" admin busy={action.isBusy} onClick={() => action.run(data.stopped ? remove : stop)}>
            {data.stopped ? "Delete" : "Stop"}
          </Button>
        )
      }
    >
      <Failure of={action} />
      {data?.scene_gone && <Notice tone="warn">{sceneGone(data.scene)}</Notice>}
      <Loaded of={results}>{(loaded) => <Results results={loaded} />}</Loaded>
    </Page>
  );
}
