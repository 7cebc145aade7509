import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Upload } from "../../../platform/queue/uploads.js";
import { count } from "../../format.js";
import { RemoveButton } from "../../parts/action.js";
import { binder, CheckField, SelectField, TextField } from "../../parts/fields.js";
import { Card, Notice } from "../../parts/layout.js";
import { Table } from "../../parts/table.js";
import { columnsOf, type Draft, type Use } from "./draft.js";
import { LayoutFields } from "./layout-fields.js";

const EDGE_USES = {
  "": "Not used",
  number: "Number",
  category: "Category",
  text: "Text, such as a title",
  tokens: "List of words",
  vector: "Vector",
};
const USES = { edges: EDGE_USES, nodes: { ...EDGE_USES, key: "Key (email, phone)" } };
const HOLDS = { nodes: "Nodes: one thing a row", edges: "Edges: one link a row" };
const DUPLICATES = { "": "Refuse them", last: "Keep the last" };
const DECIMALS = { "": "As the file shows", ".": "Point: 1.5", ",": "Comma: 1,5" };
const TIME_FORMATS = {
  "": "As the file shows",
  "day-first": "Day first: 31/12/2026",
  "month-first": "Month first: 12/31/2026",
  seconds: "Seconds since 1970",
  milliseconds: "Milliseconds since 1970",
  spreadsheet: "A spreadsheet's day numbers",
};

interface TableFormProps {
  draft: Draft;
  /** The node types that tables describe. */
  types: string[];
  /** The file's name, and the type's where the file feeds several. */
  title: string;
  onChange(change: Partial<Draft>): void;
  onRead(upload: Upload): void;
  onRemove(): void;
}

function Columns({ draft, title, onChange }: Pick<TableFormProps, "draft" | "title" | "onChange">): VNode {
  const { upload, uses, holds } = draft;
  const columns = columnsOf(upload);
  const roles = { src: "Start of the edge", dst: "End of the edge", weight: "Weight", time: "Time" } as const;
  const roleOf = (column: string): string | undefined => {
    if (holds === "nodes") return column === draft.id ? "Id" : undefined;
    return Object.entries(roles).find(([key]) => draft[key as keyof typeof roles] === column)?.[1];
  };
  const useOf = (at: number): VNode | string => {
    const role = roleOf(columns[at]);
    // graph.yaml may keep a weight or a time as an attribute too.
    const isBoth = holds === "edges" && draft.isLive && uses[at] && [draft.weight, draft.time].includes(columns[at]);
    if (role && !isBoth) return role;
    const choose = (use: Use): void => onChange({ uses: uses.with(at, use) });
    return (
      <SelectField
        label={`Use of ${columns[at]}`}
        hideLabel
        hint={role && `And the ${role.toLowerCase()}`}
        options={USES[holds]}
        value={uses[at]}
        onChange={choose}
      />
    );
  };
  const valuesOf = (at: number): string => upload.preview?.head.map((row) => row[at] ?? "(empty)").join("  ·  ") ?? "";
  return (
    <Table
      label={`Columns of ${title}`}
      rows={columns.map((_, at) => at)}
      columns={[
        { title: "Column", cell: (at) => <strong>{columns[at]}</strong> },
        { title: "Use", cell: (at) => <div class="use">{useOf(at)}</div> },
        { title: "First values", cell: (at) => <div class="muted values">{valuesOf(at)}</div> },
      ]}
    />
  );
}

export function TableForm({ draft, types, title, onChange, onRead, onRemove }: TableFormProps): VNode {
  const { upload, holds } = draft;
  const columns = columnsOf(upload);
  // A guess that leaves rows out, or that the file itself does not bear out, is not hidden.
  const [isUnusual] = useState(draft.where !== "" || upload.preview?.dialect !== undefined);
  const orNone = [{ value: "", label: "None" }, ...columns];
  const bind = binder(draft, onChange);
  const end = (key: "from" | "to", label: string): VNode => (
    <TextField
      label={label}
      required
      {...bind(key)}
      hint={types.includes(draft[key]) ? undefined : "No table describes this type, so its nodes have only ids."}
    />
  );
  return (
    <Card
      title={title}
      lead={`${count(upload.preview?.rows)} ${upload.preview?.rows === 1 ? "row" : "rows"}${draft.isLive ? ", with the settings of the loaded graph" : ""}`}
      actions={<RemoveButton small what={title} onClick={onRemove} />}
    >
      {draft.lacking.length > 0 && (
        <Notice tone="warn">
          The loaded graph also reads columns that this table lacks: {draft.lacking.join(", ")}.
        </Notice>
      )}
      <div class="fields">
        <SelectField label="It holds" options={HOLDS} {...bind("holds")} />
        <TextField label={holds === "nodes" ? "Node type" : "Edge type"} required {...bind("name")} />
        {holds === "nodes" ? (
          <SelectField label="Id column" options={columns} {...bind("id")} />
        ) : (
          <>
            <SelectField label="Start column" options={columns} {...bind("src")} />
            <SelectField label="End column" options={columns} {...bind("dst")} />
            {end("from", "From node type")}
            {end("to", "To node type")}
            <SelectField label="Weight column" options={orNone} {...bind("weight")} />
            <SelectField label="Time column" options={orNone} {...bind("time")} />
            {draft.time && (
              <TextField label="Edges expire after" hint="Such as 30d. Empty for never." {...bind("ttl")} />
            )}
          </>
        )}
      </div>
      {holds === "edges" && draft.from === draft.to && (
        <CheckField label="Each link goes both ways, as a friendship does" {...bind("undirected")} />
      )}
      <Columns {...{ draft, title, onChange }} />
      <details class="more" open={isUnusual}>
        <summary>How to read it</summary>
        <div class="stack">
          <LayoutFields {...{ upload, onRead }} />
          <div class="fields">
            <SelectField
              label="Duplicates that disagree"
              options={holds === "edges" ? { ...DUPLICATES, sum: "Add up their weights" } : DUPLICATES}
              {...bind("duplicates")}
            />
            <TextField label="Missing values" hint="Their spellings, such as n/a, ?" {...bind("missing")} />
            <SelectField label="Decimal mark" options={DECIMALS} {...bind("decimal")} />
            {holds === "edges" && <SelectField label="Time format" options={TIME_FORMATS} {...bind("time_format")} />}
            <TextField label="Keep only rows where" hint="Such as plays >= 3" {...bind("where")} />
            {holds === "nodes" && draft.uses.includes("key") && (
              <TextField
                label="Country of phone numbers"
                hint="Such as US, for those with no country code"
                {...bind("country")}
              />
            )}
          </div>
          <CheckField label="Take ids as they are written" {...bind("verbatim")} />
        </div>
      </details>
    </Card>
  );
}
