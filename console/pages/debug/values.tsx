import type { VNode } from "preact";
import { count, decimal } from "../../format.js";
import { Table } from "../../parts/table.js";
import { href } from "../../route.js";

const AT_MOST = 12;

/** Only a long word may break, or a narrow column would split short ids. */
const classOf = (text: string): string | undefined => (/\S{13}/.test(text) ? "breakable" : undefined);

function textOf(value: unknown): string {
  if (value === null || value === undefined) return "–";
  if (typeof value === "number") return Number.isInteger(value) ? String(value) : decimal(value);
  if (typeof value !== "object") return String(value);
  if (!Array.isArray(value))
    return Object.entries(value)
      .map(([key, part]) => `${key}: ${textOf(part)}`)
      .join("; ");
  const filled = [...value.entries()].filter(([, each]) => each !== 0);
  if (value.length > AT_MOST && filled.length <= AT_MOST)
    return `{${filled.map(([at, each]) => `${at}: ${textOf(each)}`).join(", ")}} of ${count(value.length)}, the rest 0`;
  const more = value.length > AT_MOST ? `, and ${count(value.length - AT_MOST)} more` : "";
  return `[${value.slice(0, AT_MOST).map(textOf).join(", ")}${more}]`;
}

const cellOf = (value: unknown): VNode =>
  value === null ? <span class="muted">missing</span> : <code class={classOf(textOf(value))}>{textOf(value)}</code>;

export function Values({
  label,
  rows,
}: {
  label: string;
  rows: { name: string; raw: unknown; encoded: unknown }[];
}): VNode {
  return (
    <Table
      label={label}
      rows={rows}
      columns={[
        { title: "Feature", cell: ({ name }) => name },
        { title: "Raw", cell: ({ raw }) => cellOf(raw) },
        { title: "Encoded", cell: ({ encoded }) => cellOf(encoded) },
      ]}
    />
  );
}

export const NodeLink = ({ type, id }: { type: string; id: string }): VNode => (
  <a class={classOf(id)} href={href("graph", type, id)}>
    {id}
  </a>
);
