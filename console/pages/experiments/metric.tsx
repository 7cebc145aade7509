import type { VNode } from "preact";
import { MIN_USERS } from "../../../platform/experiments/intervals.js";
import type { MetricResult, VariantResult } from "../../../platform/experiments/results.js";
import { formatEstimate, metricTitle } from "../../../platform/experiments/wording.js";
import { IntervalChart } from "../../charts/interval-chart.js";
import { count, decimal } from "../../format.js";
import { Badge, Card, type Tone } from "../../parts/layout.js";
import { Table } from "../../parts/table.js";

const { format: signed } = new Intl.NumberFormat("en", {
  style: "percent",
  maximumFractionDigits: 1,
  signDisplay: "exceptZero",
});

function leadOf(metric: string): string {
  const [kind, event] = metric.split(":");
  if (kind === "retention")
    return "Served again on the day after their first (UTC). It counts users whose next day is over.";
  return kind === "rate"
    ? `Each ${event} counts once, over all impressions.`
    : `The values of ${event}, added up for each user.`;
}

function toneOf({ difference }: VariantResult): Tone | undefined {
  if ((difference?.low ?? 0) > 0) return "good";
  return (difference?.high ?? 0) < 0 ? "bad" : undefined;
}

interface MetricCardProps {
  result: MetricResult;
  decides: boolean;
  /** While the verdict is withheld, nothing is coloured as better or worse. */
  isTrusted: boolean;
}

export function MetricCard({ result: { metric, variants }, decides, isTrusted }: MetricCardProps): VNode {
  const title = metricTitle(metric);
  const compared = variants.filter(({ difference }) => difference?.low !== undefined);
  // Over a control that could be near 0, a lift has no end to draw.
  const isRelative = compared.every(({ lift }) => lift?.high !== undefined);
  const caption = `${isRelative ? "lift over" : "difference from"} ${variants[0].variant}`;
  const rows = compared.flatMap((each) => {
    const shown = isRelative ? each.lift : each.difference;
    return shown ? [{ name: each.variant, ...shown, tone: isTrusted ? toneOf(each) : undefined }] : [];
  });
  return (
    <Card title={title} lead={leadOf(metric)} actions={decides && <Badge tone="info">Decides the winner</Badge>}>
      <div class="columns experiment-metric">
        <Table
          label={title}
          stacks
          rows={variants}
          columns={[
            { title: "Variant", cell: ({ variant }) => variant },
            { title: "Users", numeric: true, cell: ({ users }) => count(users) },
            {
              title: "Value (95% interval)",
              numeric: true,
              cell: ({ estimate }) => (estimate ? formatEstimate(metric, estimate) : "–"),
            },
          ]}
        />
        {rows.length > 0 ? (
          <div class="stack tight">
            <small class="muted">The {caption}</small>
            <IntervalChart
              label={`${title}: ${caption}`}
              rows={rows}
              format={isRelative || !metric.startsWith("mean:") ? signed : decimal}
            />
          </div>
        ) : (
          <p class="muted experiment-waiting">
            {variants.some(({ users }) => users < MIN_USERS)
              ? `The lift is drawn once each variant has ${MIN_USERS} users here.`
              : "So far all users are alike in this, so there is nothing to draw."}
          </p>
        )}
      </div>
    </Card>
  );
}
