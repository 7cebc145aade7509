/** Work on a user's file that a request waits for. It does not queue, but it too runs outside the server. */
import { GraphkinError } from "../../core/errors.js";
import { type ChildOptions, runChild } from "./child.js";
import type { Answers, Order, OrderName } from "./orders.js";

const PATIENCE_MINUTES = 5;

/** `signal` says that the caller has gone. */
export async function runErrand<Name extends OrderName>(
  name: Name,
  input: Order<Name>["input"],
  { signal, ...options }: Pick<ChildOptions, "site" | "files" | "signal">,
): Promise<Answers[Name]> {
  const ending = new AbortController();
  const leave = (): void => ending.abort(new GraphkinError("cancelled", "The caller gave up.", ""));
  if (signal.aborted) leave();
  signal.addEventListener("abort", leave);
  const tooSlow = new GraphkinError(
    "unavailable",
    `Reading ${options.files?.map((file) => file.name).join(", ")} took over ${PATIENCE_MINUTES} minutes.`,
    "Use the graphkin command, which has no limit.",
  );
  const timer = setTimeout(() => ending.abort(tooSlow), PATIENCE_MINUTES * 60_000);
  return runChild(name, input, { ...options, signal: ending.signal }).finally(() => clearTimeout(timer));
}
