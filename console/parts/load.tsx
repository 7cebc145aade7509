import type { ComponentChildren, VNode } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { call, type Name, type ReplyOf, type RequestOf } from "../api.js";
import { changesEnded, isChanging } from "./changes.js";
import { Notice } from "./layout.js";

type Every<T> = number | ((data: T) => number | undefined);

export interface Load<T> {
  /** The latest answer for these inputs. It stays while a later try fails. */
  data?: T;
  /** The latest answer for any inputs, for what must stay on the page while another loads. */
  last?: T;
  error?: Error;
  /** Ends once the new answer shows. An action that awaits it stays busy until the page is true again. */
  reload(): Promise<void>;
}

/**
 * Asks at once, and whenever `inputs` change. With `every`, it asks again that many milliseconds after each answer,
 * while the tab is in view; a function of the answer can end that by giving undefined.
 */
export function useLoad<T>(ask: () => Promise<T>, inputs: unknown[], every?: Every<T>): Load<T> {
  const question = useMemo(() => ({}), inputs);
  // The latest answer and any later failure, each with the question that it is of.
  const [state, setState] = useState<{ answered?: object; data?: T; failed?: object; error?: Error }>({});
  const [turn, setTurn] = useState(0);
  const waiting = useRef<(() => void)[]>([]);
  useEffect(() => {
    let [isOver, timer] = [false, 0];
    let pause = typeof every === "number" ? every : undefined;
    const next = (): void => {
      if (pause !== undefined) timer = window.setTimeout(() => (document.hidden ? next() : run(true)), pause);
    };
    const run = async (isRoutine: boolean): Promise<void> => {
      const reloads = waiting.current.length;
      const [outcome] = await Promise.allSettled([ask()]);
      const isHeld = isRoutine && isChanging();
      if (isHeld) await changesEnded();
      if (isOver) return;
      if (isHeld) return run(true);
      if (outcome.status === "fulfilled") {
        if (typeof every === "function") pause = every(outcome.value);
        setState({ answered: question, data: outcome.value });
      } else setState((old) => ({ ...old, failed: question, error: outcome.reason }));
      if (!isRoutine) for (const resolve of waiting.current.splice(0, reloads)) resolve();
      next();
    };
    void run(false);
    return () => {
      isOver = true;
      clearTimeout(timer);
    };
  }, [question, turn]);
  const data = state.answered === question ? state.data : undefined;
  const error = state.failed === question ? state.error : undefined;
  const reload = (): Promise<void> => {
    setTurn((old) => old + 1);
    return new Promise((resolve) => waiting.current.push(resolve));
  };
  return { data, last: state.data, error, reload };
}

/** `useLoad` for one call, which is made again whenever its request changes. */
export const useCall = <N extends Name>(name: N, request: RequestOf<N>, every?: Every<ReplyOf<N>>): Load<ReplyOf<N>> =>
  useLoad(() => call(name, request), [name, JSON.stringify(request)], every);

/** Shows that it is loading, or why it failed, or the answer. */
export function Loaded<T>({ of, children }: { of: Load<T>; children(data: T): ComponentChildren }): VNode {
  return (
    <>
      {of.error && (
        <Notice tone="bad">
          <span>{of.error.message}</span>
          <button type="button" class="small" onClick={of.reload}>
            Try again
          </button>
        </Notice>
      )}
      {of.data !== undefined && children(of.data)}
      {of.data === undefined && !of.error && (
        <div class="stack loading" role="status">
          Loading…
        </div>
      )}
    </>
  );
}

interface CalledProps<N> {
  name: N;
  request: RequestOf<N>;
  every?: Every<ReplyOf<N>>;
  children(reply: ReplyOf<N>): ComponentChildren;
}

/** `Loaded` for a call whose reply nothing else needs. */
export function Called<N extends Name>({ name, request, every, children }: CalledProps<N>): VNode {
  return <Loaded of={useCall(name, request, every)}>{children}</Loaded>;
}
