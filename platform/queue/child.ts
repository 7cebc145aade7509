/** Starts job-process.ts, so that neither the time nor the memory of its work is the server's. */
import { fork } from "node:child_process";
import { createRequire } from "node:module";
import { getPriority, setPriority } from "node:os";
import { GraphkinError } from "../../core/errors.js";
import { TemporaryFolder } from "../../core/temporary-folder.js";
import type { Answers, Message, Order, OrderName, Report } from "./orders.js";
import type { Site } from "./site.js";
import type { NamedFile } from "./uploads.js";

export interface ChildOptions {
  site: Site;
  /** Where to make the folder of its temporary files, which is removed when it ends. */
  parent?: string;
  /** Its messages call these by their senders' names. */
  files?: readonly NamedFile[];
  /** Ends it at once. The call then fails with the signal's reason. */
  signal: AbortSignal;
  onReport?(report: Report): void;
}

export function runChild<Name extends OrderName>(
  name: Name,
  input: Order<Name>["input"],
  { site, parent, files = [], signal, onReport }: ChildOptions,
): Promise<Answers[Name]> {
  return TemporaryFolder.use(async (scratch) => {
    const inOwnWords = (text: string): string =>
      files.reduce((said, file) => said.split(file.path).join(file.name), text).replaceAll(`${scratch}/`, "");
    const child = fork(createRequire(import.meta.url).resolve("#job-process"), {
      execArgv: [],
      env: { ...process.env, TMPDIR: scratch },
      stdio: ["ignore", "ignore", "inherit", "ipc"],
      // Ctrl-C is for the server, which ends the child itself and records why.
      detached: true,
      signal,
      killSignal: "SIGKILL",
    });
    let last: Message | undefined;
    child.on("message", (message: Message) => {
      if ("answer" in message || "problem" in message) last = message;
      else onReport?.("notice" in message ? { notice: inOwnWords(message.notice) } : message);
    });
    const ended = new Promise<string>((resolve) => {
      child.on("error", () => {}).on("close", (code, killer) => resolve(killer ?? `exit code ${code}`));
    });
    if (child.pid) {
      setPriority(child.pid, Math.max(15, getPriority()));
      // An address may hold a password, which arguments would show to every user of the machine.
      child.send({ name, input, site } satisfies Order<Name>);
    }
    const how = await ended;
    if (last && "answer" in last) return last.answer as Answers[Name];
    signal.throwIfAborted();
    if (last && "problem" in last)
      throw new GraphkinError(last.code, inOwnWords(last.problem), inOwnWords(last.remedy));
    throw new GraphkinError(
      "unavailable",
      `The process that did the work ended early (${how}).`,
      "Check that the server has enough memory, and try again.",
    );
  }, parent);
}
