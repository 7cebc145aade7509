import "./debug.css";
import type { VNode } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { call, type ReplyOf, type RequestOf } from "../../api.js";
import { Button } from "../../parts/action.js";
import { binder, Form, NumberField, SelectField, TextField } from "../../parts/fields.js";
import { Card, Empty, Notice, Page } from "../../parts/layout.js";
import { Called, Loaded, useLoad } from "../../parts/load.js";
import { href, type PageProps, useAddress, useAddressNumber, useNavigate } from "../../route.js";
import { CONTEXT_ERROR, isRefusedContext, objectOf } from "./context.js";
import { Explanation } from "./explanation.js";

type Question = RequestOf<"debug/explain"> & { user: string };
/** As the address has them. The context is JSON. */
type Options = { top: number; where: string; context: string; variant: string };

const USUAL_TOP = 10;

type Choices = ReplyOf<"experiments/scenes">;

interface AskingProps extends PageProps {
  choices: Choices;
  options: Options;
  /** Asked with nothing changed. */
  onAgain(): void;
}

function Asking({ choices, path, options, onAgain }: AskingProps): VNode {
  const navigate = useNavigate();
  const sources = [
    ...choices.scenes.map(({ name }) => ({ value: `scene/${name}`, label: `Scene ${name}` })),
    ...choices.recall.map(({ model: name }) => ({ value: `model/${name}`, label: `Model ${name}` })),
  ];
  const asked = {
    source: sources.find(({ value }) => value === `${path[0]}/${path[1]}`)?.value ?? sources[0].value,
    user: path[2] ?? "",
    ranker: path[3] ?? "",
    top: options.top as number | undefined,
    where: options.where,
    context: options.context,
  };
  const [form, setForm] = useState(asked);
  const [isRefused, setRefused] = useState(false);
  useLayoutEffect(() => {
    setForm(asked);
    setRefused(isRefusedContext(asked.context));
  }, Object.values(asked));
  const bind = binder(form, (change) => setForm((old) => ({ ...old, ...change })));
  const [kind, ...name] = form.source.split("/");
  const submit = (): void => {
    setRefused(isRefusedContext(form.context));
    if (isRefusedContext(form.context)) return;
    const parts = [kind, name.join("/"), form.user, ...(kind === "model" && form.ranker ? [form.ranker] : [])];
    const { top = USUAL_TOP, where, context } = form;
    const isSameList = href(...parts) === href(...path);
    if (isSameList && top === options.top && where === options.where && context === options.context) onAgain();
    else {
      const variant = isSameList ? options.variant : "";
      navigate("debug", ...parts, { top: top === USUAL_TOP ? "" : top, where, context, variant });
    }
  };
  return (
    <Card>
      <Form onSubmit={submit}>
        <div class="debug-form">
          <TextField label="User" placeholder="An id" required {...bind("user")} />
          <SelectField label="From" options={sources} {...bind("source")} />
          {kind === "model" && (
            <SelectField
              label="Ranker"
              options={[{ value: "", label: "None" }, ...choices.rankers]}
              {...bind("ranker")}
            />
          )}
          <NumberField label="Items" min={1} max={100} step={1} {...bind("top")} />
          <TextField label="Filter on items" placeholder="Optional, in CEL" {...bind("where")} />
          <TextField
            label="Context"
            placeholder="Optional, in JSON"
            error={isRefused ? CONTEXT_ERROR : undefined}
            {...bind("context")}
          />
          <Button kind="primary">Explain</Button>
        </div>
      </Form>
    </Card>
  );
}

interface AnswerProps {
  question: Question;
  options: Options;
  turn: number;
  onVariant(variant: string): void;
}

function Answer({ question, options: { top, where, context, variant }, turn, onVariant }: AnswerProps): VNode {
  const request = { ...question, top, where: where.trim(), context: objectOf(context), variant: variant || undefined };
  const answer = useLoad(() => call("debug/explain", request), [top, where, context, variant, turn]);
  // It outlasts the reply, so that the chooser keeps the focus while another variant loads.
  const experiment = answer.last?.experiment;
  return (
    <>
      {experiment && (
        <div class="narrow">
          <SelectField
            label="See it as the variant"
            value={variant === experiment.assigned ? "" : variant}
            onChange={onVariant}
            options={experiment.variants.map((name) =>
              name === experiment.assigned ? { value: "", label: `${name} (this user's)` } : name,
            )}
          />
        </div>
      )}
      <Loaded of={answer}>{(reply) => <Explanation of={reply} user={question.user} scene={question.scene} />}</Loaded>
    </>
  );
}

/** Its addresses are #/debug/scene/NAME/USER and #/debug/model/NAME/USER/RANKER, with `Options` as the query. */
export function DebugPage({ path }: PageProps): VNode {
  const [top] = useAddressNumber("top", USUAL_TOP);
  const [where] = useAddress("where");
  const [context] = useAddress("context");
  const [variant, setVariant] = useAddress("variant");
  const options = { top, where, context, variant };
  const [turn, setTurn] = useState(0);
  const [kind, name, user, ranker] = path;
  return (
    <Page title="Debug" lead="Why a user gets a list. Asking here counts in no experiment and no log.">
      <Called name="experiments/scenes" request={{}}>
        {(found) =>
          found.scenes.length + found.recall.length === 0 ? (
            <Empty title="Nothing recommends yet" next={{ label: "Train a recall model", href: href("jobs", "new") }}>
              This page explains a recall model or a scene, and the server has neither.
            </Empty>
          ) : (
            <>
              <Asking choices={found} path={path} options={options} onAgain={() => setTurn(turn + 1)} />
              {user && !isRefusedContext(context) ? (
                <Answer
                  key={href(...path)}
                  question={kind === "scene" ? { user, scene: name } : { user, model: name, ranker }}
                  {...{ options, turn }}
                  onVariant={setVariant}
                />
              ) : (
                <Notice>
                  Give a user's id, to see their list with each channel's candidates, the neighbours that mattered most
                  and the ranker's features.
                </Notice>
              )}
            </>
          )
        }
      </Called>
    </Page>
  );
}
