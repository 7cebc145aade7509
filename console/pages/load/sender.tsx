import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Upload } from "../../../platform/queue/uploads.js";
import { call, upload } from "../../api.js";
import { bytes, dateTime } from "../../format.js";
import { RemoveButton, useAction } from "../../parts/action.js";
import { SelectField } from "../../parts/fields.js";
import { FileDrop } from "../../parts/file-drop.js";
import { Notices, Progress } from "../../parts/layout.js";
import { useLoad } from "../../parts/load.js";
import { useStatus } from "../../session.js";

interface SenderProps {
  label: string;
  hint?: string;
  kind: "table" | "list";
  multiple?: boolean;
  encoding?: string;
  /** Hears of those that the server took. */
  onUploads(uploads: Upload[]): void;
}

const underWay = new Set<File>();

/** A job that started now would lack a file that its form shows, such as the people to keep out. */
export function refuseWhileSending(): void {
  const [file] = underWay;
  if (file) throw new Error(`${file.name} is still being sent. Try again when it has arrived.`);
}

/** Takes files, sends them one by one, and says why any was refused. */
export function Sender({ label, hint, kind, multiple, encoding, onUploads }: SenderProps): VNode {
  const [sending, isAdmin] = [useAction({ isLong: true }), useStatus().role === "admin"];
  const [current, setCurrent] = useState<{ name: string; share: number }>();
  const [problems, setProblems] = useState<string[]>([]);
  const sendOne = async (file: File): Promise<Upload> => {
    const { name, size } = file;
    setCurrent({ name, share: 0 });
    const { max_bytes: limit } = await call("uploads/limits", {});
    if (size > limit)
      throw new Error(
        `${name} is ${bytes(size)}, and the limit is ${bytes(limit)}. Compress it with gzip, or use the command line, which has no limit.`,
      );
    return upload("uploads/add", { name, kind, encoding }, file, (share) => setCurrent({ name, share }));
  };
  const send = async (files: File[]): Promise<void> => {
    const taken: Upload[] = [];
    setProblems([]);
    for (const file of files) {
      underWay.add(file);
      try {
        taken.push(await sendOne(file));
      } catch (error) {
        const { message } = error as Error;
        setProblems((old) => [...old, message.includes(file.name) ? message : `${file.name}: ${message}`]);
      }
      underWay.delete(file);
    }
    setCurrent(undefined);
    if (taken.length > 0) onUploads(taken);
  };
  return (
    <div class="stack tight">
      <FileDrop
        {...{ label, multiple }}
        hint={isAdmin ? hint : "This needs the admin token."}
        disabled={!isAdmin}
        onFiles={(files) =>
          current
            ? setProblems((old) => [
                ...old,
                `${files[0].name} was not sent. Add it again when ${current.name} is done.`,
              ])
            : sending.run(() => send(files))
        }
      />
      {current && (
        <Progress
          label={`${current.share < 1 ? "Sending" : "Checking"} ${current.name}`}
          value={current.share < 1 ? current.share : undefined}
        />
      )}
      <Notices tone="bad" texts={problems} />
    </div>
  );
}

interface EarlierUploadsProps {
  label: string;
  isOffered(upload: Upload): boolean;
  /** The id of the one that is chosen. */
  value?: string;
  onChange(upload?: Upload): void;
}

/** A choice among the uploads that the server keeps, if it has any to offer. */
export function EarlierUploads({ label, isOffered, value, onChange }: EarlierUploadsProps): VNode | null {
  const isAdmin = useStatus().role === "admin";
  const kept = useLoad(async () => (isAdmin ? (await call("uploads/list", {})).uploads : []), []).data ?? [];
  const earlier = kept.filter(isOffered);
  if (earlier.length === 0) return null;
  const options = earlier.map(({ id, name, created }) => ({ value: id, label: `${name} (${dateTime(created)})` }));
  return (
    <div class="narrow">
      <SelectField
        label={`${label}, from an earlier upload`}
        hideLabel
        options={[{ value: "", label: "Or use an earlier upload" }, ...options]}
        value={earlier.find(({ id }) => id === value)?.id ?? ""}
        onChange={(chosen) => onChange(earlier.find(({ id }) => id === chosen))}
      />
    </div>
  );
}

/** One file for a form: the way to send it, or its name and the way to drop it. */
export function UploadField({
  value,
  onChange,
  ...props
}: Pick<SenderProps, "label" | "hint" | "kind"> & { value?: Upload; onChange(upload?: Upload): void }): VNode {
  const isOffered = ({ preview }: Upload): boolean => (preview ? "table" : "list") === props.kind;
  return (
    <div class="stack tight">
      <Sender {...props} onUploads={([taken]) => onChange(taken)} />
      <EarlierUploads label={props.label} isOffered={isOffered} value={value?.id} onChange={onChange} />
      {value && (
        <div class="row">
          <strong class="breakable">{value.name}</strong>
          <span class="muted">{bytes(value.bytes)}</span>
          <RemoveButton small what={value.name} onClick={() => onChange(undefined)} />
        </div>
      )}
    </div>
  );
}
