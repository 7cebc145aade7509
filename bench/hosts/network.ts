/** Hosts on one machine: a network namespace each, with its own name, joined by router.cc. It needs root and iproute2. */
import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { run } from "../command.js";
import { ROOT } from "../places.js";

/** In each direction. */
export const DELAY_MICROSECONDS = 1000;

const ip = (words: string): unknown => execFileSync("ip", words.split(" "));

export class Network {
  private readonly prefix = `graphkin-${process.pid}`;
  private router?: ChildProcess;
  /** `on HOST COMMAND…` runs a command there, as `ssh` would. */
  readonly on: string;

  constructor(
    private readonly directory: string,
    private readonly hosts: readonly string[],
    private readonly env: NodeJS.ProcessEnv,
  ) {
    this.on = join(directory, "on");
  }

  addressOf(host: string): string {
    return `10.77.0.${this.hosts.indexOf(host) + 1}`;
  }

  async open(): Promise<void> {
    const { directory, hosts, prefix } = this;
    const [program, names] = ["router", "hosts.txt"].map((name) => join(directory, name));
    await run("c++", ["-std=c++17", "-O1", join(ROOT, "bench/hosts/router.cc"), "-o", program]);
    await writeFile(
      names,
      ["127.0.0.1 localhost", ...hosts.map((host) => `${this.addressOf(host)} ${host}`), ""].join("\n"),
    );
    const enter = `hostname "$0" && mount --bind "${names}" /etc/hosts && exec bash -c "$*"`;
    await writeFile(this.on, `#!/bin/sh\nexec ip netns exec "${prefix}-$1" unshare --uts sh -c '${enter}' "$@"\n`, {
      mode: 0o755,
    });
    ip(`netns add ${prefix}-router`);
    this.router = spawn("ip", ["netns", "exec", `${prefix}-router`, program, `${DELAY_MICROSECONDS}`, ...hosts], {
      stdio: ["pipe", "pipe", "inherit"],
    });
    await once(createInterface(this.router.stdout as NodeJS.ReadableStream), "line");
    for (const host of hosts) {
      const space = `${prefix}-${host}`;
      ip(`netns add ${space}`);
      ip(`-n ${prefix}-router link set dev ${host} netns ${space}`);
      ip(`-n ${space} address add ${this.addressOf(host)}/24 dev ${host}`);
      ip(`-n ${space} link set dev ${host} name eth0 mtu 9000 up`);
      ip(`-n ${space} link set dev lo up`);
    }
  }

  /** From now on, only these hosts' packets are lost, both ways and without a sign. */
  cut(...hosts: string[]): void {
    this.router?.stdin?.write(`${hosts.map((host) => this.hosts.indexOf(host) + 1).join(" ")}\n`);
  }

  start(host: string, script: string): ChildProcess {
    return spawn(this.on, [host, script], { cwd: this.directory, env: this.env });
  }

  /** Runs a script to its end. `said` has both of its outputs. */
  async run(host: string, script: string): Promise<{ code: number | null; said: string }> {
    const child = this.start(host, script);
    let said = "";
    for (const output of [child.stdout, child.stderr]) output?.on("data", (text) => (said += text));
    const [code] = await once(child, "exit");
    return { code, said };
  }

  /** The processes on a host. Only this network has put any there. */
  processesOn(host: string): number[] {
    return (String(ip(`netns pids ${this.prefix}-${host}`)).match(/\d+/g) ?? []).map(Number);
  }

  close(): void {
    const made = String(ip("netns list")).match(new RegExp(`${this.prefix}-\\w+`, "g")) ?? [];
    for (const space of made) {
      for (const pid of this.processesOn(space.slice(this.prefix.length + 1)))
        execFileSync("sh", ["-c", `kill -9 ${pid} 2>/dev/null || true`]);
      ip(`netns delete ${space}`);
    }
  }
}
