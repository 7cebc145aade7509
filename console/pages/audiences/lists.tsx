import type { ComponentChildren, VNode } from "preact";
import { RemoveButton } from "../../parts/action.js";
import { TextField } from "../../parts/fields.js";
import { EarlierUploads, Sender } from "../load/sender.js";
import type { Listed } from "./draft.js";

interface ListsProps {
  label: string;
  hint: string;
  multiple?: boolean;
  lists: Listed[];
  onAdd(lists: Listed[]): void;
  onRemove(list: Listed): void;
  /** What to show under each. */
  children(list: Listed): ComponentChildren;
}

/** Lists of people for a form: the ways to add one, and those that it has. */
export function ListsField({ label, hint, multiple, lists, onAdd, onRemove, children }: ListsProps): VNode {
  const add = (uploads: Listed[]): void => onAdd(uploads.map(({ id, name }) => ({ id, name })));
  return (
    <div class="stack tight">
      <Sender {...{ label, hint, multiple }} kind="list" onUploads={add} />
      <EarlierUploads
        label={label}
        isOffered={({ id, preview }) => !preview && !lists.some((list) => list.id === id)}
        onChange={(upload) => add(upload ? [upload] : [])}
      />
      {lists.map((list) => (
        <div key={list.id} class="stack tight">
          <div class="row">
            <strong class="breakable">{list.name}</strong>
            <RemoveButton small what={list.name} onClick={() => onRemove(list)} />
          </div>
          {children(list)}
        </div>
      ))}
    </div>
  );
}

export const CountryField = (props: { value: string; onChange(value: string): void }): VNode => (
  <TextField label="Country" hint="Such as US, for phone numbers without a country code." {...props} />
);
