import type { ComponentChildren, RenderableProps, VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { useStatus } from "../session.js";
import { beginChange } from "./changes.js";
import { Notice } from "./layout.js";

export interface Action {
  isBusy: boolean;
  error?: Error;
  /** Does nothing while earlier work is under way, so a double click acts once. It never rejects. */
  run(work: () => Promise<unknown>): Promise<void>;
}

/** Something that the user sets off, and which may fail. Unless it `isLong`, as an upload is, refreshes wait for it. */
export function useAction({ isLong = false } = {}): Action {
  const [state, setState] = useState<Omit<Action, "run">>({ isBusy: false });
  const isRunning = useRef(false);
  const endChange = useRef<(() => void) | undefined>(undefined);
  useEffect(() => () => endChange.current?.(), []);
  const run: Action["run"] = async (work) => {
    if (isRunning.current) return;
    isRunning.current = true;
    if (!isLong) endChange.current = beginChange();
    setState({ isBusy: true });
    try {
      await work();
      setState({ isBusy: false });
    } catch (error) {
      setState({ isBusy: false, error: error as Error });
    }
    isRunning.current = false;
    endChange.current?.();
  };
  return { ...state, run };
}

export function Failure({ of }: { of: { error?: Error } }): VNode | null {
  return of.error ? <Notice tone="bad">{of.error.message}</Notice> : null;
}

interface ButtonProps {
  kind?: "primary" | "danger";
  small?: boolean;
  /** It changes things, and so is off for the read token. */
  admin?: boolean;
  busy?: boolean;
  disabled?: boolean;
  /** Its name for a screen reader, where its text is not enough. */
  label?: string;
  /** Without this, it submits its form. */
  onClick?(): void;
  children: ComponentChildren;
}

export function Button({ kind, small, admin, busy, disabled, label, onClick, children }: ButtonProps): VNode {
  const isBarred = useStatus().role !== "admin" && admin;
  return (
    <button
      type={onClick ? "button" : "submit"}
      class={[kind, small && "small"].filter(Boolean).join(" ")}
      disabled={disabled || isBarred}
      // A disabled button would lose the keyboard's place.
      aria-disabled={busy || undefined}
      aria-label={label}
      title={isBarred ? "This needs the admin token." : undefined}
      // A change may be done before the second click of a double click, which would then repeat it.
      onClick={(event) => (busy || (admin && event.detail > 1) ? event.preventDefault() : onClick?.())}
    >
      {children}
    </button>
  );
}

/** `what` tells a screen reader which thing it removes. */
export const RemoveButton = ({ what, ...props }: { what: string; small?: boolean; onClick(): void }): VNode => (
  <Button {...props} label={`Remove ${what}`}>
    Remove
  </Button>
);

/** The row that ends a form: the button that submits it, and any others. */
export function Submit({ text, busy, children }: RenderableProps<{ text: string; busy?: boolean }>): VNode {
  return (
    <div class="row">
      <Button admin kind="primary" busy={busy}>
        {text}
      </Button>
      {children}
    </div>
  );
}
