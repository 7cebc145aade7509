import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { MAX_VARIANTS, metricTitle } from "../../../platform/experiments/wording.js";
import { call } from "../../api.js";
import { Button, Failure, Submit, useAction } from "../../parts/action.js";
import { binder, Form, SelectField, TextField } from "../../parts/fields.js";
import { Card, Empty, Page } from "../../parts/layout.js";
import { Called } from "../../parts/load.js";
import { useNavigate } from "../../route.js";
import { type Draft, draftOf, type Parts, VariantFields, variantOf } from "./variant-fields.js";

const metricsOf = (kind: string, events: string): string[] =>
  [...new Set(events.split(/[\s,]+/).filter(Boolean))].map((event) => `${kind}:${event}`);

function ExperimentForm({ parts }: { parts: Parts }): VNode {
  const navigate = useNavigate();
  const [fields, setFields] = useState({
    name: "",
    scene: parts.scenes[0].name,
    rates: "click",
    means: "watch",
    primary: "",
  });
  const [drafts, setDrafts] = useState([0, 1].map(draftOf));
  const starting = useAction();
  const bind = binder(fields, (change) => setFields((old) => ({ ...old, ...change })));
  const change = (key: number, part: Partial<Draft>): void =>
    setDrafts((old) => old.map((each) => (each.key === key ? { ...each, ...part } : each)));
  const chooseScene = (name: string): void => {
    bind("scene").onChange(name);
    // They began as the other scene's.
    setDrafts((old) => old.map((draft) => ({ ...draft, rules: undefined })));
  };
  const scene = parts.scenes.find(({ name }) => name === fields.scene) ?? parts.scenes[0];
  const metrics = [...metricsOf("rate", fields.rates), ...metricsOf("mean", fields.means), "retention"];
  const primary = metrics.includes(fields.primary) ? fields.primary : metrics[0];
  const start = async (): Promise<void> => {
    const { name } = await call("experiments/start", {
      name: fields.name.trim(),
      scene: scene.name,
      variants: drafts.map((draft) => variantOf(draft, scene)),
      metrics: [...new Set([primary, ...metrics])],
    });
    navigate("experiments", name);
  };
  return (
    <Form onSubmit={() => starting.run(start)}>
      <Card>
        <div class="fields">
          <TextField label="Experiment's name" required hint="Letters, digits and dashes." {...bind("name")} />
          <SelectField
            label="Scene"
            options={parts.scenes.map(({ name }) => name)}
            value={fields.scene}
            onChange={chooseScene}
          />
        </div>
      </Card>
      <Card title="Variants" lead="Each is compared with the control. A user always gets the same one.">
        {drafts.map((draft, at) => (
          <VariantFields
            key={draft.key}
            title={at === 0 ? "Control" : `Variant ${at}`}
            {...{ draft, scene, parts }}
            totalWeight={drafts.reduce((total, { weight = 0 }) => total + weight, 0)}
            onChange={(part) => change(draft.key, part)}
            onRemove={
              at > 0 && drafts.length > 2 ? () => setDrafts(drafts.filter((each) => each !== draft)) : undefined
            }
          />
        ))}
        <div class="row">
          <Button
            disabled={drafts.length >= MAX_VARIANTS}
            onClick={() => setDrafts([...drafts, draftOf(drafts[drafts.length - 1].key + 1)])}
          >
            Add a variant
          </Button>
        </div>
      </Card>
      <Card title="Metrics" lead="Name the events that your feedback sends. Next-day retention is always measured.">
        <div class="fields">
          <TextField label="Rates" hint="Events over impressions, such as click, like." {...bind("rates")} />
          <TextField label="Means per user" hint="Events whose values add up, such as watch." {...bind("means")} />
          <SelectField
            label="Decided by"
            hint="It cannot be changed later."
            options={metrics.map((value) => ({ value, label: metricTitle(value) }))}
            {...bind("primary")}
            value={primary}
          />
        </div>
      </Card>
      <Failure of={starting} />
      <Submit text="Start the experiment" busy={starting.isBusy} />
    </Form>
  );
}

export function NewExperiment(): VNode {
  return (
    <Page title="New experiment" back="Experiments">
      <Called name="experiments/scenes" request={{}}>
        {(data) =>
          data.scenes.length > 0 ? (
            <ExperimentForm parts={data} />
          ) : (
            <Empty title="This server has no scenes">
              An experiment splits the users of a scene. Train a feed, or define one in the server's{" "}
              <code>serve.yaml</code>.
            </Empty>
          )
        }
      </Called>
    </Page>
  );
}
