/** A built audience, as today's graph lets it be cut. */
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { PLATFORM_NAMES, PLATFORMS } from "../../../loaders/people/platforms.js";
import type { RankedAudience } from "../../../platform/queue/results.js";
import { reachAmong, reachAt } from "../../../tasks/lookalike/reach.js";
import { rowsText, ruleTitle } from "../../../tasks/lookalike/report/removals.js";
import { download, type ReplyOf, type RequestOf } from "../../api.js";
import { LineChart } from "../../charts/line-chart.js";
import { count, percent } from "../../format.js";
import { Button, Failure, useAction } from "../../parts/action.js";
import { Form, NumberField, SelectField } from "../../parts/fields.js";
import { Card, Notice, Stats } from "../../parts/layout.js";
import { Loaded, useCall } from "../../parts/load.js";
import { Table } from "../../parts/table.js";

type Screened = ReplyOf<"audiences/screen">;
type Format = Omit<RequestOf<"audiences/screen">, "job">;

const USUAL_SIZE = 1000;
const IDS: Format = { columns: ["id", "score", "rank"] };

const HEADLINES = {
  found: "The seeds have something in common, and the model found it.",
  none: "This audience is no better than a random one.",
  unknown: "The quality of this audience could not be measured.",
};

const CHANGES = {
  updated: "The graph has changed since this audience was built.",
  reloaded: "The graph has been loaded again since this audience was built.",
  unknown: "The graph may have changed since this audience was built.",
};

/** Each as JSON, which a `select` can hold. */
function formatsOf({ keys }: Screened): { value: string; label: string }[] {
  const platforms = keys.some(({ kind }) => kind !== "text") ? PLATFORM_NAMES : [];
  const formats: [Format, string][] = [
    [IDS, "Ids and scores"],
    ...platforms.map((name): [Format, string] => [{ for: name }, PLATFORMS[name].title]),
    ...keys.map(({ name }): [Format, string] => [{ columns: [name], hash: "sha256" }, `${name}, as SHA-256`]),
  ];
  return formats.map(([format, label]) => ({ value: JSON.stringify(format), label }));
}

function GraphChange({
  screened: { graph, newcomers },
  rebuild,
}: {
  screened: Screened;
  rebuild: VNode;
}): VNode | null {
  if (graph === "same") return null;
  return (
    <Notice tone="warn">
      <span>
        <strong>{CHANGES[graph]}</strong> The counts and the downloads follow today's graph, and the order is that of
        the build.
        {newcomers > 0 && ` ${count(newcomers)} users have joined since, and cannot be chosen.`}
      </span>
      {rebuild}
    </Notice>
  );
}

function Rules({ screened: { removed, candidates } }: { screened: Screened }): VNode {
  const everyone = removed.reduce((total, { users }) => total + users, candidates);
  return (
    <Card
      title="Who is kept out"
      lead={`Of ${count(everyone)} users, ${count(candidates)} can be chosen. A user counts under the first rule that removes them.`}
    >
      <Table
        label="Rules"
        rows={removed}
        columns={[
          {
            title: "Rule",
            cell: (removal) => (
              <div class="breakable">
                {ruleTitle(removal)}
                {removal.rows && <div class="muted">{rowsText(removal.rows)}</div>}
              </div>
            ),
          },
          { title: "Users removed", numeric: true, cell: ({ users }) => count(users) },
        ]}
      />
    </Card>
  );
}

interface ChartProps {
  reach: NonNullable<RankedAudience["reach"]>;
  candidates: number;
  size: number;
  onPick(size: number): void;
}

function ReachChart({ reach, candidates, size, onPick }: ChartProps): VNode {
  return (
    <LineChart
      label="Reach by audience size"
      xLabel="Audience size"
      yLabel="Reach"
      formatY={percent}
      logX
      fromZero
      height={300}
      marker={size}
      onPick={(picked) => onPick(Number(picked.toPrecision(2)))}
      series={[
        { name: "This model", points: reach.map((point) => [point.size, point.model]) },
        { name: "Friends of seeds", points: reach.map((point) => [point.size, point.friends]) },
        { name: "Random", dashed: true, points: reach.map((point) => [point.size, point.size / candidates]) },
      ]}
    />
  );
}

export function Sizing({ job, audience, rebuild }: { job: number; audience: RankedAudience; rebuild: VNode }): VNode {
  const { seeds, signal, verdict } = audience;
  const [format, setFormat] = useState(JSON.stringify(IDS));
  const [typed, setTyped] = useState<number | undefined>(Math.min(USUAL_SIZE, Math.ceil(audience.rows / 10)));
  const saving = useAction();
  const asked = { job, ...(JSON.parse(format) as Format) };
  const found = useCall("audiences/screen", asked);
  // The form stays while another format is counted, or the keyboard would lose its place.
  const screened = found.last;
  if (!screened) return <Loaded of={found}>{() => null}</Loaded>;

  const { candidates } = screened;
  const reach =
    audience.reach && candidates > 0 ? reachAmong(audience.reach, candidates / audience.candidates) : undefined;
  const within = (size: number): number => Math.min(candidates, Math.max(1, Math.round(size)));
  const size = within(typed ?? 1);
  const share = reach && reachAt({ reach }, size);
  const request = { ...asked, top: Math.max(1, size) };
  const fewest = PLATFORM_NAMES.flatMap((name) => (name === asked.for ? PLATFORMS[name] : [])).find(
    (each) => size < each.fewest,
  );
  return (
    <>
      <GraphChange {...{ screened, rebuild }} />
      <Notice tone={signal === "found" ? "good" : "warn"}>
        <strong>{HEADLINES[signal]}</strong> {verdict}
      </Notice>
      <Stats
        items={[
          { label: "Seeds matched", value: count(seeds.matched), note: `of ${count(seeds.given)}` },
          {
            label: "Audience size",
            value: count(size),
            note: found.data ? `of ${count(candidates)} who can be chosen` : "Counting…",
          },
          share && { label: "Reach", value: percent(share.model), note: `friends of seeds: ${percent(share.friends)}` },
          share && {
            label: "Against random",
            value: `${((share.model * candidates) / size).toFixed(1)}×`,
            note: `random: ${percent(size / candidates)}`,
          },
        ]}
      />
      <Card
        title="Choose the size"
        lead={
          reach &&
          "Some seeds were hidden from the model. Reach is the share of them that an audience takes in. Click the curve, or type a size."
        }
      >
        {reach && <ReachChart {...{ reach, candidates, size }} onPick={(picked) => setTyped(within(picked))} />}
        <Form inline onSubmit={() => saving.run(() => download("audiences/download", request))}>
          <NumberField label="Size" required min={1} step={1} value={typed} onChange={setTyped} />
          {screened.keys.length > 0 && (
            <SelectField label="Format" options={formatsOf(screened)} value={format} onChange={setFormat} />
          )}
          <Button kind="primary" busy={saving.isBusy}>
            Download CSV
          </Button>
          {screened.removed.some(({ rule, users }) => rule === "control" && users > 0) && (
            <Button onClick={() => saving.run(() => download("audiences/download", { ...request, group: "control" }))}>
              Download the control group
            </Button>
          )}
          <Button onClick={() => saving.run(() => download("audiences/report", request))}>Download the report</Button>
        </Form>
        {fewest && (
          <Notice tone="warn">
            {fewest.title} asks for at least {count(fewest.fewest)} people in a file.
          </Notice>
        )}
        {screened.bad_phones > 0 && (
          <Notice tone="warn">
            {count(screened.bad_phones)} phone numbers are left out, since they have no country code or are not whole.
            For national numbers, set “Country” under Change the settings.
          </Notice>
        )}
        <Failure of={found} />
        <Failure of={saving} />
      </Card>
      <Rules screened={screened} />
    </>
  );
}
