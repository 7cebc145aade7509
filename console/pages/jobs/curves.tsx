import type { VNode } from "preact";
import type { Curve, UsagePoint } from "../../../platform/queue/trace.js";
import { LineChart } from "../../charts/line-chart.js";
import { decimal } from "../../format.js";
import { SelectField } from "../../parts/fields.js";
import { Card } from "../../parts/layout.js";
import { useAddress } from "../../route.js";

const whole = (value: number): string => (Number.isInteger(value) ? String(value) : "");

/** A feed's job is measured as its recall is, but its trees stop by their loss. */
const isOfFeedRanker = ({ name }: Curve): boolean => name.includes("trees for feed.label");

/** Their names must differ. */
function LearningCharts({ curves, measure }: { curves: Curve[]; measure: string }): VNode {
  const chart = (label: string, key: "loss" | "held_back", shown: Curve[]): VNode | false =>
    shown.some(({ points }) => points.some((point) => point[key] !== undefined)) && (
      <LineChart
        label={`${label} by round`}
        xLabel="Round"
        yLabel={label}
        formatX={whole}
        formatY={decimal}
        series={shown.map(({ name, points }) => ({
          name,
          points: points.map((point) => [point.round, point[key] ?? Number.NaN]),
        }))}
      />
    );
  return (
    <div class="columns">
      {chart("Training loss", "loss", curves)}
      {chart(
        `Held-back ${measure}`,
        "held_back",
        curves.filter((curve) => !isOfFeedRanker(curve)),
      )}
      {chart("Held-back loss", "held_back", curves.filter(isOfFeedRanker))}
    </div>
  );
}

/** The charts have this many colours. */
const SHOWN_CURVES = 6;

export function Learning({
  curves,
  measure,
  title = "Learning curves",
}: {
  curves: Curve[];
  measure: string;
  title?: string;
}): VNode {
  const [chosen, setChosen] = useAddress("curve");
  const named = curves.map(({ name, points }, at) => {
    const earlier = curves.slice(0, at).filter((curve) => curve.name === name).length;
    return { name: earlier === 0 ? name : `${name} (${earlier + 1})`, points };
  });
  const usual = { value: "", label: named.length > SHOWN_CURVES ? `The latest ${SHOWN_CURVES}` : "All" };
  return (
    <Card
      title={title}
      lead={named.length === 1 && named[0].name}
      actions={
        named.length > 1 && (
          <SelectField
            label="Curves to show"
            hideLabel
            options={[usual, ...named.map(({ name }) => name)]}
            value={chosen}
            onChange={setChosen}
          />
        )
      }
    >
      <LearningCharts
        measure={measure}
        curves={
          named.some(({ name }) => name === chosen)
            ? named.filter(({ name }) => name === chosen)
            : named.slice(-SHOWN_CURVES)
        }
      />
    </Card>
  );
}

export function UsageCharts({ usage, started }: { usage: UsagePoint[]; started: number }): VNode {
  const seconds = ({ time }: UsagePoint): number => (time - started) / 1000;
  // Two samples that are close in time make a wild rate.
  const spaced = usage.filter((point, at) => point.time - (usage[at - 1]?.time ?? started) >= 200);
  const cores = spaced.map((point, at): [number, number] => {
    const before = spaced[at - 1] ?? { time: started, cpu_seconds: 0 };
    return [seconds(point), (1000 * (point.cpu_seconds - before.cpu_seconds)) / (point.time - before.time)];
  });
  const memory = usage.map((point): [number, number] => [seconds(point), point.memory_bytes / 2 ** 20]);
  const shared = { xLabel: "Seconds", fromZero: true, height: 180, formatX: decimal, formatY: decimal };
  return (
    <div class="columns">
      <LineChart {...shared} label="CPU over time" yLabel="Cores in use" series={[{ name: "CPU", points: cores }]} />
      <LineChart
        {...shared}
        label="Memory over time"
        yLabel="Memory, MB"
        series={[{ name: "Memory", points: memory }]}
      />
    </div>
  );
}
