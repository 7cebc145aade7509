import { type Command, Option } from "commander";
import { closing } from "../core/closing.js";
import { badInput } from "../core/errors.js";
import { RESERVED_BYTES } from "../core/memory.js";
import type { Graph } from "../graph-store/graph.js";
import type { JobOptions } from "../tasks/task.js";
import { printable, TerminalProgress } from "./terminal.js";
import { bytes, wholeNumber } from "./values.js";

interface GlobalOptions {
  store: string;
  models: string;
  params?: string;
  seed?: number;
  device: JobOptions["device"];
  threads?: number;
  memory?: number;
  cache?: number;
  json?: boolean;
}

export function addGlobalOptions(program: Command): void {
  const options = [
    new Option("--store <dir|url>", "the graph store: a directory, or redis://…").default(".graphkin/store"),
    new Option("--models <dir|url>", "where models are saved: a directory, redis://… or s3://…").default(
      ".graphkin/models",
    ),
    new Option("--params <url>", "the parameter store that streaming jobs share, and servers read: redis://…"),
    new Option("--seed <n>", "the seed of every random draw (default: 0)").argParser(
      wholeNumber(Number.MIN_SAFE_INTEGER),
    ),
    new Option("--device <name>", "what to compute on").choices(["auto", "cpu", "gpu", "cuda"]).default("auto"),
    new Option("--threads <n>", "threads for the CPU's kernels (default: one for each core, up to 16)").argParser(
      wholeNumber(1, 1024),
    ),
    new Option(
      "--memory <size>",
      "the most private memory; work beyond it goes to scratch files (default: 3/4 of the machine's or container's; for submit, 4GB)",
    ).argParser(bytes),
    new Option(
      "--cache <size>",
      "of that, for cached neighbours and features (default: a fifth, up to 2GB; for a server, up to 1GB)",
    ).argParser(bytes),
  ];
  for (const option of options) program.addOption(option.env(`GRAPHKIN_${option.name().toUpperCase()}`));
  program.option("--json", "print the result as JSON (env: GRAPHKIN_JSON=1)");
  program.hook("preAction", (_, command) => {
    const { memory } = program.opts<GlobalOptions>();
    // For `submit` it is the size of a pod.
    if (memory === undefined || command.name() === "submit") return;
    if (memory < RESERVED_BYTES) throw badInput("No job fits in that memory.", "Give --memory 512MB or more.");
    process.env.GRAPHKIN_MEMORY = `${memory / 1024}KB`;
  });
}

/** What every command gets: the global options, and the ways to speak to the user. */
export class Context {
  readonly progress = new TerminalProgress();

  constructor(private readonly program: Command) {}

  get options(): GlobalOptions {
    return this.program.opts<GlobalOptions>();
  }

  get runtime(): Omit<JobOptions, "models"> {
    const { device, threads, cache } = this.options;
    return { device, threads, cacheBytes: cache, progress: this.progress };
  }

  get job(): JobOptions {
    return { ...this.runtime, models: this.options.models };
  }

  /** Aborts at the first SIGTERM or SIGINT. A second one ends the process. */
  stopSignal(): AbortSignal {
    const controller = new AbortController();
    for (const name of ["SIGTERM", "SIGINT"]) process.once(name, () => controller.abort());
    return controller.signal;
  }

  /** `openAnyGraph` gives an empty graph where none has been loaded. */
  async withGraph<T>(work: (graph: Graph) => Promise<T>, open: "openGraph" | "openAnyGraph" = "openGraph"): Promise<T> {
    return closing((await import("../graph-store/graph.js"))[open](this.options.store), work);
  }

  withAnyGraph<T>(work: (graph: Graph) => Promise<T>): Promise<T> {
    return this.withGraph(work, "openAnyGraph");
  }

  /** Prints `result` as JSON if that was asked for or there are no `lines`, and otherwise the lines. */
  print(result: unknown, lines?: readonly (string | false | undefined)[]): void {
    this.progress.clear();
    const isJson = this.options.json || /^(1|true|yes)$/i.test(process.env.GRAPHKIN_JSON ?? "");
    process.stdout.write(
      `${printable(isJson || !lines ? JSON.stringify(result) : lines.filter(Boolean).join("\n"))}\n`,
    );
  }
}

export function wroteLine(result: { out: string; rows: number; name: string; version: number }, unit = "rows"): string {
  return `Wrote ${result.out} (${result.rows} ${unit}) from ${result.name}, version ${result.version}.`;
}

export type AddCommand = (program: Command, context: Context) => void;
