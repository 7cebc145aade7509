import type { VNode } from "preact";
import { useId, useState } from "preact/hooks";

interface FileDropProps {
  label: string;
  hint?: string;
  multiple?: boolean;
  disabled?: boolean;
  onFiles(files: File[]): void;
}

/** A file input that also takes a drop. */
export function FileDrop({ label, hint, multiple, disabled, onFiles }: FileDropProps): VNode {
  const [[isOver, setOver], id] = [useState(false), useId()];
  const take = (files?: FileList | null): void => {
    if (files?.length && !disabled) onFiles([...files].slice(0, multiple ? undefined : 1));
  };
  return (
    <label
      class={`stack drop ${isOver ? "over" : ""}`}
      onDragOver={(event) => {
        event.preventDefault();
        setOver(!disabled);
      }}
      onDragLeave={() => setOver(false)}
      onDrop={(event) => {
        event.preventDefault();
        setOver(false);
        take(event.dataTransfer?.files);
      }}
    >
      <input
        {...{ multiple, disabled }}
        type="file"
        class="unseen"
        aria-labelledby={id}
        aria-describedby={`${id}-hint`}
        onChange={({ currentTarget }) => {
          take(currentTarget.files);
          // So that the same file can be chosen again.
          currentTarget.value = "";
        }}
      />
      <strong id={id}>{label}</strong>
      <span id={`${id}-hint`} class="muted">
        Drop {multiple ? "files" : "a file"} here, or <u>choose {multiple ? "them" : "one"}</u>. {hint}
      </span>
    </label>
  );
}
