/** Takes a page's steps in a directory of its own, against servers that only this check uses. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import typescript from "typescript";
import { CACHE, ROOT } from "../../bench/places.js";
import { startRedis, urlOf } from "../../bench/services/redis.js";
import { freePort, HOST, type Server } from "../../bench/services/server.js";
import type { Step } from "./page.js";

const LIMIT_SECONDS = 180;
/** scripts/check-python.sh installs it, with what the client needs. */
const PYTHON = join(CACHE, "python-3.10/bin/python");

/** What pages share. Each starts when it is first asked for. */
export interface Services {
  brokers(): Promise<string>;
  kubeconfig(): Promise<string>;
  /** The variables that lead to an S3 server. */
  s3(): Promise<Record<string, string>>;
  stop(): Promise<unknown>;
}

interface Running {
  text: string;
  /** Settles at its first result, or at its end. */
  spoke: Promise<unknown>;
  ended: Promise<void>;
  stop(signal: NodeJS.Signals): void;
}

export class Reader {
  private readonly lasting = new Set<Running>();
  /** The commands that set variables, which later ones repeat. */
  private readonly settings: string[] = [];
  private readonly ports = Promise.all([freePort(), freePort()]);
  private redis?: Server;

  constructor(
    private readonly directory: string,
    private readonly env: NodeJS.ProcessEnv,
    private readonly services: Services,
    private readonly echo: (text: string) => void,
  ) {}

  async take(step: Step): Promise<void> {
    if (step.kind === "file") await writeFile(join(this.directory, step.name), await this.local(step.text));
    if (step.kind === "program") {
      const compilerOptions = { module: typescript.ModuleKind.ESNext, target: typescript.ScriptTarget.ES2023 };
      await writeFile(
        join(this.directory, "page.mjs"),
        typescript.transpile(await this.local(step.text), compilerOptions),
      );
      await this.run("node page.mjs");
    }
    if (step.kind === "python") {
      await writeFile(join(this.directory, "page.py"), await this.local(step.text));
      await this.run(`PYTHONPATH='${join(ROOT, "clients/python/src")}' '${PYTHON}' -B page.py`);
    }
    if (step.kind !== "command") return;
    if (/^export /.test(step.text)) this.settings.push(await this.local(step.text));
    else if (step.lasts) await this.keep(step.text);
    else await this.run(step.text);
  }

  async run(text: string): Promise<void> {
    await (await this.start(text)).ended;
  }

  /** Ends what is still running, as its reader would. Each must then exit with 0. */
  async finish(which = /./): Promise<void> {
    for (const each of [...this.lasting].reverse().filter(({ text }) => which.test(text))) {
      this.lasting.delete(each);
      each.stop("SIGTERM");
      await each.ended;
    }
  }

  async close(): Promise<void> {
    for (const each of this.lasting) each.stop("SIGKILL");
    await this.redis?.stop();
  }

  private async keep(text: string): Promise<void> {
    const serve = /graphkin serve/;
    if (serve.test(text)) await this.finish(serve);
    const running = await this.start(text.replace(serve, "$& --port 8080 --grpc-port 50051"));
    this.lasting.add(running);
    // A server says when it listens. A consumer may have nothing to say.
    await Promise.race([running.spoke, running.ended, ...(serve.test(text) ? [] : [setTimeout(4000)])]);
  }

  /** The text with every address replaced by one of this check's. */
  private async local(text: string): Promise<string> {
    const ports = await this.ports;
    const [redis, kafka] = [/redis:\/\/[\w.:,@-]+/g, /[\w.-]+:9092/g];
    if (text.match(redis)) this.redis ??= await startRedis(this.directory);
    return text
      .replace(kafka, text.match(kafka) ? await this.services.brokers() : "")
      .replace(redis, this.redis ? urlOf(this.redis) : "")
      .replace(/(?:[\w.-]+:|(?<=port ))(8080|50051)\b/g, (found, port) => {
        return `${found === port ? "" : `${HOST}:`}${ports[Number(port === "50051")]}`;
      });
  }

  private async start(text: string): Promise<Running> {
    // No pod starts, so the addresses in a manifest are never called.
    const isForCluster = /graphkin (submit|jobs)/.test(text);
    const script = [...this.settings, isForCluster ? text : await this.local(text)].join("\n");
    const env = {
      ...this.env,
      ...(text.includes("s3://") ? await this.services.s3() : {}),
      GRAPHKIN_SERVER: await this.local("http://localhost:8080"),
      KUBECONFIG: isForCluster ? await this.services.kubeconfig() : undefined,
    };
    const child = spawn("bash", ["-eo", "pipefail", "-c", script], {
      cwd: this.directory,
      env,
      stdio: ["ignore", "pipe", "pipe"],
      detached: true,
    });
    const [started, output] = [performance.now(), [`$ ${text}\n`]];
    for (const stream of [child.stdout, child.stderr])
      stream.setEncoding("utf8").on("data", (more) => output.push(more));
    const stop = (signal: NodeJS.Signals): void => {
      if (child.pid && child.exitCode === null && child.signalCode === null) process.kill(-child.pid, signal);
    };
    const timer = globalThis.setTimeout(stop, 1000 * LIMIT_SECONDS, "SIGKILL");
    const ended = once(child, "close").then(([code, signal]) => {
      clearTimeout(timer);
      if (code !== 0) throw new Error(`${output.join("").slice(-4000)}It ended with ${code ?? signal}.`);
      this.echo(`${output.join("")}(${((performance.now() - started) / 1000).toFixed(1)} s)`);
    });
    // A command that lasts is heard from when it is stopped.
    ended.catch(() => {});
    return { text, spoke: once(child.stdout, "data"), ended, stop };
  }
}
