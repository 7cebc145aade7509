import type { VNode } from "preact";
import { useId } from "preact/hooks";
import type { ReplyOf } from "../../api.js";
import { Button, RemoveButton } from "../../parts/action.js";
import { NumberField, SelectField } from "../../parts/fields.js";
import { celOf, type Rule, TESTS, type Test } from "./filter.js";

export type NodeType = ReplyOf<"audiences/attributes">["types"][number];
type Attribute = NodeType["attributes"][number];

const testsOf = ({ kind }: Attribute): Partial<Record<Test, string>> => TESTS[kind as keyof typeof TESTS];

const ruleOn = (attribute: Attribute): Rule => ({
  identifier: attribute.identifier,
  test: Object.keys(testsOf(attribute))[0] as Test,
  values: [""],
});

interface RuleRowProps {
  number: number;
  rule: Rule;
  attributes: Attribute[];
  /** Undefined removes it. */
  onChange(rule?: Rule): void;
}

function RuleRow({ number, rule, attributes, onChange }: RuleRowProps): VNode {
  const named = (identifier: string): Attribute =>
    attributes.find((each) => each.identifier === identifier) ?? attributes[0];
  const [attribute, list, { values }] = [named(rule.identifier), useId(), rule];
  const set = (at: number, value: string): void => onChange({ ...rule, values: values.with(at, value) });
  return (
    <div class="row rule-row">
      <SelectField
        label={`Attribute of condition ${number}`}
        hideLabel
        options={attributes.map(({ identifier, name }) => ({ value: identifier, label: name }))}
        value={rule.identifier}
        onChange={(identifier) => onChange(ruleOn(named(identifier)))}
      />
      <SelectField
        label={`Test of condition ${number}`}
        hideLabel
        options={testsOf(attribute)}
        value={rule.test}
        onChange={(test) => onChange({ ...rule, test })}
      />
      {attribute.kind === "number" ? (
        <NumberField
          label={`Value of condition ${number}`}
          hideLabel
          required
          value={values[0] === "" ? undefined : Number(values[0])}
          onChange={(value) => set(0, String(value ?? ""))}
        />
      ) : (
        <>
          {values.map((value, at) => (
            <>
              {at > 0 && <span class="muted">or</span>}
              <div class="stack field">
                <input
                  type="text"
                  aria-label={`Value ${at > 0 ? `${at + 1} ` : ""}of condition ${number}`}
                  {...{ list, value }}
                  required={at === 0}
                  autocapitalize="off"
                  onInput={(event) => set(at, event.currentTarget.value)}
                />
              </div>
            </>
          ))}
          <datalist id={list}>
            {attribute.values.map((value) => (
              <option key={value} value={value} />
            ))}
          </datalist>
          <Button
            small
            label={`Or another value for condition ${number}`}
            onClick={() => onChange({ ...rule, values: [...values, ""] })}
          >
            Or
          </Button>
        </>
      )}
      <RemoveButton small what={`condition ${number}`} onClick={() => onChange(undefined)} />
    </div>
  );
}

export function FilterBuilder({
  type,
  rules,
  onChange,
}: {
  type: NodeType;
  rules: Rule[];
  onChange(rules: Rule[]): void;
}): VNode {
  const { attributes } = type;
  if (attributes.length === 0)
    return <p class="muted">The graph has no attributes of {type.name} nodes to filter on.</p>;
  const cel = celOf(rules);
  return (
    <>
      {rules.map((rule, at) => (
        <RuleRow
          key={at}
          number={at + 1}
          {...{ rule, attributes }}
          onChange={(next) => onChange(next ? rules.with(at, next) : rules.toSpliced(at, 1))}
        />
      ))}
      <div class="row">
        <Button onClick={() => onChange([...rules, ruleOn(attributes[0])])}>Add a condition</Button>
        {cel && <code class="muted breakable">{cel}</code>}
      </div>
    </>
  );
}
