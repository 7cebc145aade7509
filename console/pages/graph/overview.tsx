import type { VNode } from "preact";
import type { Attribute, EdgeType, NodeType } from "../../../core/schema.js";
import type { ReplyOf } from "../../api.js";
import { bytes, count, dateTime, duration } from "../../format.js";
import { Card, Stats } from "../../parts/layout.js";
import { useCall } from "../../parts/load.js";
import { Table } from "../../parts/table.js";
import { Degrees } from "./degrees.js";
import { SchemaDiagram, TypeName } from "./schema-diagram.js";
import { NodeSearch } from "./search.js";

export type GraphOverview = ReplyOf<"graph/overview">;

const total = (counts: Record<string, number>): string => count(Object.values(counts).reduce((a, b) => a + b, 0));
const ofTypes = ({ length }: unknown[]): string => `of ${length} ${length === 1 ? "type" : "types"}`;

const withKind = ({ name, kind }: Attribute): string => `${name} (${kind})`;

const attributesOf = ({ attributes, keys }: NodeType): string =>
  [...attributes.map(withKind), ...keys.map(({ name }) => `${name} (key)`)].join(", ");

const traitsOf = ({ weighted, timed, ttl, attributes = [] }: EdgeType): string =>
  [
    weighted && "weights",
    timed && "times",
    ttl !== undefined && `a life of ${duration(ttl)}`,
    ...attributes.map(withKind),
  ]
    .filter(Boolean)
    .join(", ");

function Totals({ graph }: { graph: GraphOverview }): VNode {
  const { data: ingest } = useCall("graph/ingest", {}, 2000);
  const updated = ingest?.updated && `last update ${dateTime(ingest.updated)}`;
  return (
    <Stats
      items={[
        { label: "Nodes", value: total(graph.nodes), note: ofTypes(graph.schema.nodes) },
        { label: "Edges", value: total(graph.edges), note: ofTypes(graph.schema.edges) },
        { label: "Size", value: bytes(graph.bytes), note: `loaded ${dateTime(graph.loaded)}` },
        {
          label: "Ingest lag",
          value: count(ingest?.lag),
          note:
            ingest?.rate === undefined
              ? (updated ?? (ingest && "this server reads no Kafka topic"))
              : `messages, at ${count(ingest.rate)} a second`,
        },
      ]}
    />
  );
}

export function Overview({ graph }: { graph: GraphOverview }): VNode {
  const { schema, exact } = graph;
  return (
    <>
      <Totals graph={graph} />
      <Card>
        <NodeSearch />
      </Card>
      <div class="columns">
        <Card title="Schema">
          <SchemaDiagram schema={schema} counts={graph.nodes} />
        </Card>
        {schema.edges.length > 0 && <Degrees schema={schema} />}
      </div>
      <div class="columns">
        <Card title="Node types" lead={!exact && "Counts include any nodes deleted since the load."}>
          <Table
            label="Node types"
            rows={schema.nodes}
            columns={[
              { title: "Type", cell: ({ name }) => <TypeName schema={schema} type={name} /> },
              { title: "Attributes", cell: (type) => attributesOf(type) || <span class="muted">none</span> },
              { title: "Nodes", numeric: true, cell: ({ name }) => count(graph.nodes[name]) },
            ]}
          />
        </Card>
        <Card title="Edge types" lead={!exact && "Counts include any expired edges, until a compaction."}>
          <Table
            label="Edge types"
            rows={schema.edges}
            empty="The graph has no edges."
            columns={[
              { title: "Type", cell: ({ name }) => name },
              { title: "Links", cell: ({ from, to, undirected }) => `${from} ${undirected ? "↔" : "→"} ${to}` },
              { title: "Has", cell: (edge) => traitsOf(edge) || <span class="muted">–</span> },
              { title: "Edges", numeric: true, cell: ({ name }) => count(graph.edges[name]) },
            ]}
          />
        </Card>
      </div>
    </>
  );
}
