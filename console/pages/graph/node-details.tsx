import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Schema } from "../../../core/schema.js";
import type { Neighbor } from "../../../graph-store/queries.js";
import { call, type ReplyOf } from "../../api.js";
import { count, dateTime, decimal, shortened } from "../../format.js";
import { Failure, useAction } from "../../parts/action.js";
import { Card, Facts } from "../../parts/layout.js";
import { type Column, Table } from "../../parts/table.js";
import { Tabs } from "../../parts/tabs.js";
import { href, useAddressChoice } from "../../route.js";

type Node = ReplyOf<"graph/node">;

export const PAGE_SIZE = 12;
const MAX_LISTED = 24;

function List({ values }: { values: string[] }): VNode {
  const [isWhole, setWhole] = useState(false);
  return (
    <>
      {values.slice(0, isWhole ? undefined : MAX_LISTED).join(", ")}{" "}
      {values.length > MAX_LISTED && (
        <button type="button" class="link" aria-expanded={isWhole} onClick={() => setWhole(!isWhole)}>
          {isWhole ? "Show fewer" : `and ${count(values.length - MAX_LISTED)} more`}
        </button>
      )}
    </>
  );
}

function shown(value: Node["attributes"][number]["value"], length = 2000): VNode | string {
  if (value === null) return <span class="muted">missing</span>;
  if (!Array.isArray(value)) return shortened(String(value), length);
  return <List values={value.map((each) => (typeof each === "number" ? decimal(each) : each))} />;
}

function Neighbors({ schema, node, edges }: { schema: Schema; node: Node; edges: Node["edges"][number] }): VNode {
  const [page, setPage] = useState({ offset: 0, degree: edges.degree, neighbors: edges.neighbors });
  const action = useAction();
  const turnTo = async (offset: number): Promise<void> => {
    const request = { node: `${node.type}:${node.id}`, edge: edges.edge, offset, limit: PAGE_SIZE };
    setPage({ offset, ...(await call("graph/edges", request)) });
  };
  const type = schema.edges.find(({ name }) => name === edges.edge.replace(/^\^/, ""));
  const link = ({ id }: Neighbor): VNode => (
    <a class="breakable" href={href("graph", edges.to, id)}>
      {shortened(id, 80)}
    </a>
  );
  const columns: Column<Neighbor>[] = [{ title: edges.to, cell: link }];
  if (type?.weighted) columns.push({ title: "Weight", numeric: true, cell: ({ weight }) => decimal(weight) });
  if (type?.timed) columns.push({ title: "Time", numeric: true, cell: ({ time }) => dateTime(time) });
  for (const { name, kind } of type?.attributes ?? [])
    columns.push({
      title: name,
      numeric: kind === "number",
      cell: ({ attributes }) => shown(attributes?.[name] ?? null, 200),
    });
  return (
    <>
      <Failure of={action} />
      <Table
        label="neighbours"
        columns={columns}
        rows={page.neighbors}
        pageSize={PAGE_SIZE}
        paging={{ offset: page.offset, total: page.degree, onOffset: (offset) => action.run(() => turnTo(offset)) }}
      />
    </>
  );
}

export function NodeDetails({ schema, node }: { schema: Schema; node: Node }): VNode {
  const kinds = node.edges.filter(({ degree }) => degree > 0);
  const titles = kinds.map(({ edge, degree }) => `${edge.replace(/^\^(.*)/, "$1 (in)")} · ${count(degree)}`);
  const names = kinds.map(({ edge }) => edge);
  const [chosen, setChosen] = useAddressChoice("edge", names);
  const at = names.indexOf(chosen);
  return (
    <>
      {node.attributes.length > 0 && (
        <Card title="Attributes">
          <Facts items={node.attributes.map(({ name, value }) => [name, shown(value)])} />
        </Card>
      )}
      <Card title="Neighbours">
        {kinds.length === 0 ? (
          <p class="muted">It has no edges.</p>
        ) : (
          <Tabs label="Edge types" tabs={names} titles={titles} value={chosen} onChange={setChosen}>
            <Neighbors key={at} schema={schema} node={node} edges={kinds[at]} />
          </Tabs>
        )}
      </Card>
    </>
  );
}
