import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Field } from "../../../platform/queue/task-fields.js";
import type { Upload } from "../../../platform/queue/uploads.js";
import { call, type ReplyOf } from "../../api.js";
import { Failure, Submit, useAction } from "../../parts/action.js";
import { CheckField, Form, NumberField, SelectField, TextField } from "../../parts/fields.js";
import { Card, Page } from "../../parts/layout.js";
import { Called } from "../../parts/load.js";
import { useAddressChoice, useNavigate } from "../../route.js";
import { refuseWhileSending, UploadField } from "../load/sender.js";

type Catalogue = ReplyOf<"jobs/tasks">;
type Value = string | number | boolean | Upload | undefined;

const isFile = ({ kind }: Field): boolean => kind === "table" || kind === "list";

/** A field's value as a request gives it. Undefined leaves the setting to its default. */
function settingOf({ kind, label, need }: Field, value: Value): unknown {
  if (value === undefined || value === "" || value === false) {
    if (need === "required") throw new Error(`${label} is missing. Add it, and start the job again.`);
    return undefined;
  }
  if (typeof value === "object") return value.id;
  const items = String(value)
    .split(",")
    .map((item) => item.trim())
    .filter(Boolean);
  return kind === "names" ? items : kind === "numbers" ? items.map(Number) : value;
}

function Input(props: { field: Field; types: Catalogue; value: Value; onChange(value: Value): void }): VNode {
  const { field, types, value, onChange } = props;
  const { kind, label, hint, need } = field;
  const shared = { label, hint, onChange, required: need === "required" };
  if (kind === "table" || kind === "list")
    return <UploadField {...{ label, hint, kind, onChange }} value={value as Upload | undefined} />;
  if (kind === "flag") return <CheckField {...shared} value={value === true} />;
  if (kind === "number") return <NumberField {...shared} value={value as number | undefined} />;
  const options = kind === "node" ? types.nodes : kind === "edge" ? types.edges : field.choices;
  if (!options) return <TextField {...shared} value={String(value ?? "")} />;
  const unset = { value: "", label: shared.required ? "Choose one" : "Default" };
  return <SelectField<string> {...shared} options={[unset, ...options]} value={String(value ?? "")} />;
}

function JobForm({ catalogue }: { catalogue: Catalogue }): VNode {
  const navigate = useNavigate();
  const tasks = catalogue.tasks.map((each) => each.task);
  const [task, setTask] = useAddressChoice("task", tasks);
  const [[name, setName], starting] = [useState(""), useAction()];
  const [values, setValues] = useState<Record<string, Value>>({});
  // A refusal is shown only for as long as the settings are those that it is about.
  const [tried, setTried] = useState<typeof values>();
  const { fields, purpose } = catalogue.tasks.find((each) => each.task === task) ?? catalogue.tasks[0];
  const input = (field: Field): VNode => {
    const key = `${task} ${field.key}`;
    const onChange = (value: Value): void => setValues((old) => ({ ...old, [key]: value }));
    return <Input key={key} {...{ field, onChange }} types={catalogue} value={values[key]} />;
  };
  const group = (some: Field[]): VNode => (
    <div class="stack">
      {some.filter(isFile).map(input)}
      <div class="fields">{some.filter((field) => !isFile(field)).map(input)}</div>
    </div>
  );
  const start = async (): Promise<void> => {
    setTried(values);
    refuseWhileSending();
    const settings = Object.fromEntries(
      fields.map((field) => [field.key, settingOf(field, values[`${task} ${field.key}`])]),
    );
    navigate("jobs", (await call("jobs/start", { kind: "train", task, name, settings })).id);
  };
  return (
    <Card>
      <Form onSubmit={() => starting.run(start)}>
        <div class="fields">
          <SelectField label="Task" hint={purpose} options={tasks} value={task} onChange={setTask} />
          <TextField
            label="Model name"
            hint="The new version goes live under this name."
            required
            value={name}
            onChange={setName}
          />
        </div>
        {group(fields.filter(({ need }) => need))}
        <details class="more">
          <summary>More settings</summary>
          {group(fields.filter(({ need }) => !need))}
        </details>
        {tried === values && <Failure of={starting} />}
        <Submit text="Start the job" busy={starting.isBusy} />
      </Form>
    </Card>
  );
}

export function NewJobPage(): VNode {
  return (
    <Page title="Train a model" lead="What you leave empty, the job chooses by itself." back="Jobs">
      <Called name="jobs/tasks" request={{}}>
        {(loaded) => <JobForm catalogue={loaded} />}
      </Called>
    </Page>
  );
}
