import type { ComponentChildren, RenderableProps, VNode } from "preact";
import { useId, useState } from "preact/hooks";

interface FieldProps<T> {
  label: string;
  /** Keeps the label for screen readers only, as in a table's row. */
  hideLabel?: boolean;
  hint?: ComponentChildren;
  error?: string;
  required?: boolean;
  disabled?: boolean;
  value: T;
  onChange(value: NoInfer<T>): void;
}

interface Wiring {
  id: string;
  required?: boolean;
  disabled?: boolean;
  "aria-describedby"?: string;
  "aria-invalid"?: true;
}

function Field(props: Omit<FieldProps<never>, "value" | "onChange"> & { children(wiring: Wiring): VNode }): VNode {
  const { label, hideLabel, hint, error, required, disabled, children } = props;
  const id = useId();
  const note = error ?? hint;
  return (
    <div class="stack field">
      <label for={id} class={hideLabel ? "unseen" : undefined}>
        {label}
      </label>
      {children({
        id,
        required,
        disabled,
        "aria-describedby": note ? `${id}-note` : undefined,
        "aria-invalid": error ? true : undefined,
      })}
      {note && (
        <small id={`${id}-note`} class={error ? "wrong" : "muted"} role={error ? "alert" : undefined}>
          {note}
        </small>
      )}
    </div>
  );
}

/** With `rows`, it takes several lines. */
export function TextField(
  props: FieldProps<string> & { type?: "password"; placeholder?: string; rows?: number },
): VNode {
  const { value, onChange, type, placeholder, rows } = props;
  const shared = {
    value,
    placeholder,
    spellcheck: false,
    autocomplete: "off",
    onInput: (event: { currentTarget: { value: string } }) => onChange(event.currentTarget.value),
  };
  return (
    <Field {...props}>
      {(wiring) =>
        rows ? (
          <textarea {...wiring} {...shared} rows={rows} />
        ) : type ? (
          <input {...wiring} {...shared} type="password" />
        ) : (
          <input {...wiring} {...shared} type="text" autocapitalize="off" />
        )
      }
    </Field>
  );
}

type Bounds = { min?: number; max?: number; step?: number; placeholder?: string };

/** An empty field is undefined. */
export function NumberField(props: FieldProps<number | undefined> & Bounds): VNode {
  const { value, onChange, min, max, step = "any", placeholder } = props;
  // What was typed stays as it is while it means the same number, or "0.0" could never become "0.05".
  const [typed, setTyped] = useState("");
  const numberOf = (text: string): number | undefined => (text === "" ? undefined : Number(text));
  return (
    <Field {...props}>
      {(wiring) => (
        <input
          {...{ ...wiring, min, max, step, placeholder }}
          type="number"
          value={numberOf(typed) === value ? typed : (value ?? "")}
          onInput={({ currentTarget }) => {
            setTyped(currentTarget.value);
            onChange(numberOf(currentTarget.value));
          }}
        />
      )}
    </Field>
  );
}

type Option<T> = T | { value: T; label: string };

/** `options` may be each value's label. */
export function SelectField<T extends string>(
  props: FieldProps<T> & { options: readonly Option<T>[] | Partial<Record<T, string>> },
): VNode {
  const options: string[][] = Array.isArray(props.options)
    ? props.options.map((each) => (typeof each === "string" ? [each, each] : [each.value, each.label]))
    : Object.entries(props.options);
  return (
    <Field {...props}>
      {(wiring) => (
        <select {...wiring} value={props.value} onChange={(event) => props.onChange(event.currentTarget.value as T)}>
          {options.map(([value, label]) => (
            <option key={value} value={value}>
              {label}
            </option>
          ))}
        </select>
      )}
    </Field>
  );
}

export function CheckField({ label, hideLabel, disabled, value, onChange }: FieldProps<boolean>): VNode {
  return (
    <label class="check">
      <input
        type="checkbox"
        checked={value}
        disabled={disabled}
        onChange={(event) => onChange(event.currentTarget.checked)}
      />
      <span class={hideLabel ? "unseen" : undefined}>{label}</span>
    </label>
  );
}

/** A box for each option. The value is those that are ticked, in the options' order. */
export function CheckList(props: FieldProps<string[]> & { options: string[] }): VNode {
  const { label, options, value, onChange } = props;
  const tick = (option: string) => (isOn: boolean) =>
    onChange(options.filter((each) => (each === option ? isOn : value.includes(each))));
  return (
    <fieldset class="check-list row">
      <legend>{label}</legend>
      {options.map((option) => (
        <CheckField key={option} label={option} value={value.includes(option)} onChange={tick(option)} />
      ))}
    </fieldset>
  );
}

/** A form that stays on the page. */
export function Form({ onSubmit, inline, children }: RenderableProps<{ onSubmit(): void; inline?: boolean }>): VNode {
  const submit = (event: Event): void => {
    event.preventDefault();
    onSubmit();
  };
  return (
    <form class={inline ? "row inline" : "stack"} onSubmit={submit}>
      {children}
    </form>
  );
}

/** Gives the `value` and `onChange` of the field for each key of a form's `values`. */
export function binder<Values>(values: Values, onChange: (change: Partial<NoInfer<Values>>) => void) {
  return <Key extends keyof Values>(key: Key) => ({
    value: values[key],
    onChange: (value: Values[Key]) => onChange({ [key]: value } as Pick<Values, Key> & Partial<Values>),
  });
}
