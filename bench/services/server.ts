import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { openSync, readFileSync } from "node:fs";
import { type AddressInfo, connect, createServer } from "node:net";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";

export const HOST = "127.0.0.1";

/**
 * A port on which nothing listens, for a server that cannot be given port 0. A connection to it stays open for as long
 * as this process runs, so the system gives the port to nobody who asks for any, while a server may still ask for it.
 */
export async function freePort(): Promise<number> {
  const server = createServer((accepted) => accepted.unref()).listen(0, HOST);
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  connect(port, HOST).unref();
  await once(server, "connection");
  server.close();
  return port;
}

/** Tries `check` until it gives something, and returns that. An error counts as not yet. */
export async function until<T>(what: string, check: () => Promise<T> | T, seconds = 60): Promise<NonNullable<T>> {
  let failure: unknown;
  for (const deadline = Date.now() + 1000 * seconds; Date.now() < deadline; await setTimeout(50)) {
    try {
      const result = await check();
      if (result) return result;
    } catch (error) {
      failure = error;
    }
  }
  throw new Error(`Waited ${seconds} s for ${what}.`, { cause: failure });
}

const running = new Set<ChildProcess>();
process.on("exit", () => {
  for (const child of running) child.kill("SIGKILL");
});

/** A server process on loopback. It can be killed and started again on the same port and files. */
export class Server {
  private child?: ChildProcess;

  constructor(
    readonly port: number,
    readonly directory: string,
    private readonly command: readonly string[],
  ) {}

  get pid(): number | undefined {
    return this.child?.pid;
  }

  async start(seconds?: number): Promise<this> {
    const path = join(this.directory, "log");
    const log = openSync(path, "a");
    const child = spawn(this.command[0], this.command.slice(1), { cwd: this.directory, stdio: ["ignore", log, log] });
    this.child = child;
    running.add(child.on("exit", () => running.delete(child)));
    await once(child, "spawn");
    await until(
      `${this.command[0]} to listen`,
      async () => {
        if (child.exitCode !== null) return true;
        const socket = connect(this.port, HOST);
        return once(socket, "connect").finally(() => socket.destroy());
      },
      seconds,
    );
    if (child.exitCode !== null)
      throw new Error(`${this.command[0]} ended:\n${readFileSync(path, "utf8").slice(-2000)}`);
    return this;
  }

  async stop(signal: NodeJS.Signals = "SIGKILL"): Promise<void> {
    if (this.child && running.has(this.child) && this.child.kill(signal)) await once(this.child, "exit");
  }
}
