import type { VNode } from "preact";
import type { Schema } from "../../../core/schema.js";
import { BarChart } from "../../charts/bar-chart.js";
import { compact, count, decimal, percent } from "../../format.js";
import { SelectField } from "../../parts/fields.js";
import { Card, Facts } from "../../parts/layout.js";
import { Called } from "../../parts/load.js";
import { href, useAddressChoice } from "../../route.js";

export function Degrees({ schema }: { schema: Schema }): VNode {
  const steps = schema.edges.flatMap(({ name, from, to, undirected }) => [
    { value: name, from, label: `${name}, for each ${from}` },
    ...(undirected ? [] : [{ value: `^${name}`, from: to, label: `${name}, into each ${to}` }]),
  ]);
  const [edge, setEdge] = useAddressChoice(
    "degrees",
    steps.map(({ value }) => value),
  );
  const { from, label } = steps.find(({ value }) => value === edge) ?? steps[0];
  return (
    <Card
      title="Degrees"
      actions={<SelectField label="Edge type" hideLabel options={steps} value={edge} onChange={setEdge} />}
    >
      <Called name="graph/degrees" request={{ edge }}>
        {({ bins, nodes, sampled, mean, median, busiest }) => (
          <>
            <BarChart
              label={`Edges of ${label}`}
              categories={bins.map((bin) =>
                bin.to > bin.from && bin.to < 1000 ? `${bin.from}–${bin.to}` : compact(bin.from),
              )}
              series={{ name: "Nodes", values: bins.map((bin) => bin.nodes / Math.max(1, nodes)) }}
              format={percent}
              xLabel="Edges"
              yLabel={sampled ? `Share of a sample of ${count(nodes)} nodes` : "Share of nodes"}
            />
            <Facts
              items={[
                ["Mean and median", `${decimal(mean)} and ${count(median)}`],
                [
                  sampled ? "Busiest in the sample" : "Busiest",
                  <div key="busiest" class="row">
                    {busiest.map(({ id, degree }) => (
                      <span key={id} class="breakable">
                        <a href={href("graph", from, id)}>{id}</a> <span class="muted">({count(degree)})</span>
                      </span>
                    ))}
                  </div>,
                ],
              ]}
            />
          </>
        )}
      </Called>
    </Card>
  );
}
