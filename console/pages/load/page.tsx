import "./load.css";
import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Upload } from "../../../platform/queue/uploads.js";
import { call } from "../../api.js";
import { bytes } from "../../format.js";
import { Failure, Submit, useAction } from "../../parts/action.js";
import { CheckField, Form, TextField } from "../../parts/fields.js";
import { Card, Page } from "../../parts/layout.js";
import { Loaded, useCall, useLoad } from "../../parts/load.js";
import { useStatus } from "../../session.js";
import { isActive, useJob } from "../jobs/job.js";
import { confirmReplacing, JobNotices, JobStatus, Outcome } from "../jobs/status.js";
import { columnsOf, type Draft, edited, graphOf, redrafted, typesBeside } from "./draft.js";
import { KeptUploads } from "./kept-uploads.js";
import { EncodingField } from "./layout-fields.js";
import { refuseWhileSending, Sender } from "./sender.js";
import { TableForm } from "./table-form.js";

function Loading({ id, onEnd }: { id: number; onEnd(): void }): VNode {
  const found = useJob(id);
  const isOver = found.data ? !isActive(found.data) : found.error !== undefined;
  useEffect(() => void (isOver && onEnd()), [isOver]);
  return (
    <Loaded of={found}>
      {(job) => (
        <>
          <JobStatus job={job} />
          <JobNotices job={job} />
          <Outcome job={job} />
        </>
      )}
    </Loaded>
  );
}

interface SchemaFormProps {
  drafts: Draft[];
  /** Whether a table has been added that has no draft yet, and that a load would leave out. */
  isPartial: boolean;
  /** The live graph's types that no table here gives. */
  others: string[];
  onChange(drafts: Draft[]): void;
  onRead(upload: Upload): void;
  onRemove(draft: Draft): void;
}

function SchemaForm({ drafts, isPartial, others, onChange, onRead, onRemove }: SchemaFormProps): VNode {
  const [starting, { has_graph: hasGraph }] = [useAction(), useStatus()];
  const [[force, setForce], [asOf, setAsOf]] = [useState(false), useState("")];
  const [keepsOthers, setKeepsOthers] = useState(true);
  const [job, setJob] = useState<{ id: number; isActive: boolean }>();
  const start = async (): Promise<void> => {
    refuseWhileSending();
    const graph = graphOf(drafts);
    // The page's own status may be a few seconds old.
    const { has_graph: replace } = await call("server/status", {});
    if (replace && !(await confirmReplacing())) return;
    setJob(undefined);
    const only = keepsOthers && others.length > 0 ? typesBeside(others, graph) : undefined;
    const options = { only, replace, force, as_of: asOf || undefined };
    const { id } = await call("jobs/start", { kind: "load", ...graph, ...options });
    setJob({ id, isActive: true });
  };
  const types = [
    ...drafts.flatMap(({ holds, name }) => (holds === "nodes" ? [name] : [])),
    ...(keepsOthers ? others : []),
  ];
  const titleOf = ({ upload, name }: Draft): string =>
    drafts.filter((each) => each.upload.id === upload.id).length > 1 ? `${upload.name}, as ${name}` : upload.name;
  return (
    <Form onSubmit={() => starting.run(start)}>
      {drafts.map((draft) => (
        <TableForm
          key={draft.key}
          title={titleOf(draft)}
          {...{ draft, types, onRead }}
          onChange={(change) => onChange(edited(drafts, draft, change))}
          onRemove={() => onRemove(draft)}
        />
      ))}
      <Card title="Load" lead="Nothing changes unless every table loads.">
        {others.length > 0 && (
          <CheckField
            label={`Keep the loaded graph's other types: ${others.join(", ")}`}
            value={keepsOthers}
            onChange={setKeepsOthers}
          />
        )}
        {hasGraph && (
          <details class="more">
            <summary>When replacing a graph</summary>
            <div class="stack narrow">
              <CheckField label="Replace it even if data is lost" value={force} onChange={setForce} />
              <TextField
                label="Time of these tables"
                hint="Such as 2026-01-05T00:00:00Z. Updates that came later are carried over."
                value={asOf}
                onChange={setAsOf}
              />
            </div>
          </details>
        )}
        <Submit text="Load the graph" busy={isPartial || starting.isBusy || job?.isActive} />
        <Failure of={starting} />
        {job && <Loading key={job.id} id={job.id} onEnd={() => setJob({ ...job, isActive: false })} />}
      </Card>
    </Form>
  );
}

export function LoadPage(): VNode {
  const [[tables, setTables], [drafts, setDrafts]] = [useState<Upload[]>([]), useState<Draft[]>([])];
  const [ids, isAdmin] = [tables.map(({ id }) => id), useStatus().role === "admin"];
  const limits = useCall("uploads/limits", {}).data;
  const [encoding, setEncoding] = useState<string>();
  const dialects = Object.fromEntries(tables.map(({ id, preview }) => [id, preview?.dialect ?? {}]));
  const guess = useLoad(
    async () => (ids.length > 0 ? call("uploads/guess", { uploads: ids, dialects, from_live: true }) : null),
    [JSON.stringify(dialects)],
  );
  useEffect(() => {
    const graph = guess.data;
    if (graph) setDrafts((old) => redrafted(tables, old, graph));
  }, [guess.data]);
  const add = (more: Upload[]): void =>
    setTables((old) => [...old, ...more.filter(({ id }) => !old.some((each) => each.id === id))]);
  const remove = (draft: Draft): void => {
    const isSibling = (other: Draft): boolean => other.upload.id === draft.upload.id;
    const left = drafts.filter((other) => other !== draft);
    if (!left.some(isSibling)) setTables(tables.filter(({ id }) => id !== draft.upload.id));
    setDrafts(left.map((other) => (isSibling(other) ? { ...other, isEdited: true } : other)));
  };
  /** What was chosen for a table stays, unless it now has other columns. */
  const reread = (upload: Upload): void => {
    const updated = (draft: Draft): Draft =>
      draft.upload.id !== upload.id
        ? draft
        : columnsOf(draft.upload).join() === columnsOf(upload).join()
          ? { ...draft, upload }
          : { ...draft, isEdited: false };
    setTables((old) => old.map((table) => (table.id === upload.id ? upload : table)));
    setDrafts((old) => old.map(updated));
  };
  return (
    <Page
      title="Load tables"
      lead="Add tables of things, such as users, and of the links between them. Check the guesses, and load."
      back="Graph"
    >
      <Sender
        label="Tables"
        kind="table"
        multiple
        encoding={encoding}
        hint={`CSV, TSV, .xlsx, JSON Lines or Parquet${limits ? `, of up to ${bytes(limits.max_bytes)} each` : ""}.`}
        onUploads={add}
      />
      {isAdmin && (
        <details class="more">
          <summary>For text that is not UTF-8</summary>
          <div class="narrow">
            <EncodingField value={encoding} onChange={setEncoding} />
          </div>
        </details>
      )}
      {ids.length > 0 && <Loaded of={guess}>{() => null}</Loaded>}
      {drafts.length > 0 && (
        <SchemaForm
          drafts={drafts}
          isPartial={!guess.data || ids.some((id) => !drafts.some(({ upload }) => upload.id === id))}
          others={guess.data?.live?.others ?? []}
          onChange={setDrafts}
          onRead={reread}
          onRemove={remove}
        />
      )}
      {isAdmin && <KeptUploads inUse={ids} onUse={(upload) => add([upload])} />}
    </Page>
  );
}
