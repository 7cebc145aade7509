import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { RecallTrace } from "../../../platform/inspect/trace.js";
import type { PathAttention } from "../../../tasks/recall/towers/attention.js";
import { BarList } from "../../charts/bar-list.js";
import { count, decimal } from "../../format.js";
import { Button } from "../../parts/action.js";
import { Badge, Card } from "../../parts/layout.js";
import { Table } from "../../parts/table.js";
import { Tabs } from "../../parts/tabs.js";
import { useAddress } from "../../route.js";
import { NodeLink, Values } from "./values.js";

const FIRST = 8;

interface SourceProps {
  of: RecallTrace;
  title: string;
  chosen: Set<string>;
}

function Channels({ of: { channels, channel, types }, title, chosen }: SourceProps): VNode {
  const [isLong, setLong] = useState(false);
  const link = (id: string): VNode => <NodeLink type={types.item} id={id} />;
  return (
    <Card
      title={`Candidates of ${title}`}
      lead={`Each channel's best, by its own score. Those in bold are in the final list.${channel ? ` This source takes only those of ${channel}.` : ""}`}
      actions={
        <Button small onClick={() => setLong(!isLong)}>
          {isLong ? "Show fewer" : "Show more"}
        </Button>
      }
    >
      <div class="debug-channels">
        {channels.map(({ name, count: total, candidates }) => (
          <div key={name} class="stack tight">
            <h3>
              {name} <span class="muted">· {count(total)}</span>
            </h3>
            <Table
              label={`Candidates of ${name} in ${title}`}
              rows={candidates.slice(0, isLong ? undefined : FIRST)}
              empty="It has none for this user."
              columns={[
                { title: "Item", cell: ({ id }) => (chosen.has(id) ? <strong>{link(id)}</strong> : link(id)) },
                { title: "Score", numeric: true, cell: ({ score }) => decimal(score) },
              ]}
            />
          </div>
        ))}
      </div>
    </Card>
  );
}

function Path({ of: { path, gate, hops } }: { of: PathAttention }): VNode {
  return (
    <div class="stack tight">
      <h3>
        {path.join(" → ")} <span class="muted">· gate {gate.toFixed(2)}</span>
      </h3>
      <div class="row debug-hops">
        {hops.map(({ edge, type, sampled, nodes }, depth) => (
          <BarList
            key={depth}
            label={`Attention at hop ${depth + 1} of ${path.join(", ")}`}
            titles={[
              `${edge}: ${type}${sampled > nodes.length ? `, ${nodes.length} of ${count(sampled)}` : ""}`,
              "Attention",
            ]}
            rows={nodes.map(({ id, weight }) => ({ name: <NodeLink type={type} id={id} />, values: [weight] }))}
            format={(weight) => `${(100 * weight).toFixed(1)}%`}
          />
        ))}
      </div>
    </div>
  );
}

function Attention({ of: { channels }, title }: { of: RecallTrace; title: string }): VNode | null {
  const networks = channels.filter(({ attention }) => attention);
  const [wanted, setWanted] = useAddress(`${title} network`);
  const { name, attention = [] } = networks.find((each) => each.name === wanted) ?? networks[0] ?? {};
  if (!name) return null;
  const dead = attention.filter(({ hops }) => hops.length === 0).map(({ path }) => path.join(" → "));
  return (
    <Card
      title={`Attention in ${title}`}
      lead="The neighbours that the network weighs most at each hop of each metapath. A path's gate is how much of it goes into the user's embedding."
    >
      <Tabs label={`Networks of ${title}`} tabs={networks.map((each) => each.name)} value={name} onChange={setWanted}>
        <div class="row debug-paths">
          {attention
            .filter(({ hops }) => hops.length > 0)
            .sort((a, b) => b.gate - a.gate)
            .map((path) => (
              <Path key={path.path.join()} of={path} />
            ))}
        </div>
        {dead.length > 0 && (
          <p class="row muted">
            These paths lead nowhere for this user:{" "}
            {dead.map((path) => (
              <Badge key={path}>{path}</Badge>
            ))}
          </p>
        )}
      </Tabs>
    </Card>
  );
}

/** One source's workings. `chosen` has the ids of the final list. What is the model's own is shown with its first source only. */
export function Recall({ of, title, chosen, isFirst }: SourceProps & { isFirst: boolean }): VNode | null {
  if (of.channels.length === 0) return null;
  return (
    <>
      <Channels {...{ of, title, chosen }} />
      {isFirst && <Attention of={of} title={of.model} />}
      {isFirst && of.attributes.length > 0 && (
        <Card title={`The user's attributes in ${of.model}`}>
          <Values label={`Attributes in ${of.model}`} rows={of.attributes} />
        </Card>
      )}
    </>
  );
}
