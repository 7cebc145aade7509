/** The README's cluster: three Redis hosts, each with a primary and another's replica; a broker; and two workers. */
import { mkdir, readFile, symlink, writeFile } from "node:fs/promises";
import { delimiter, join } from "node:path";
import { Random } from "../../core/random.js";
import { COMMAND, ROOT } from "../places.js";
import { JAVA_OPTIONS, KAFKA_CLASSPATH } from "../services/kafka.js";
import { until } from "../services/server.js";
import { Network } from "./network.js";

const REDIS = ["redis1", "redis2", "redis3"];
export const USERS = 20_000;
export const TOKENS = { GRAPHKIN_READ_TOKEN: "r".repeat(32), GRAPHKIN_ADMIN_TOKEN: "a".repeat(32) };

export interface Site {
  network: Network;
  /** The README's line that has these words, after the one that sets its variables. */
  readme(words: string): string;
  /** Runs a command on the host `client`, with those variables, and returns what it printed. */
  ask(command: string): Promise<string>;
}

/** A synthetic graph, in four parts. Users of one community, `id % 10`, are mostly friends of each other. */
export async function writeGraph(directory: string, degree: number): Promise<void> {
  const random = new Random("hosts", degree);
  const friendOf = (user: number): number =>
    10 * random.below(USERS / 10) + (random.below(4) ? user % 10 : random.below(10));
  await mkdir(join(directory, "friends"), { recursive: true });
  for (let part = 0; part < 4; part++) {
    const rows = Array.from({ length: (USERS * degree) / 4 }, (_, at) => `${at % USERS},${friendOf(at % USERS)}\n`);
    await writeFile(join(directory, "friends", `${part}.csv`), `src,dst\n${rows.join("")}`);
  }
}

async function writeFiles(directory: string): Promise<void> {
  const files = {
    "graph.yaml":
      "{ nodes: { user: {} }, edges: { friend: { from: user, to: user, undirected: true, file: friends } } }",
    "job.yaml":
      "{ task: lookalike, name: shoes, seeds: seeds.csv, model: sage, hidden: 16, fanout: [5, 3], rounds: 8 }",
    "seeds.csv": ["id", ...Array.from({ length: 500 }, (_, at) => 10 * at)].join("\n"),
    hosts: "worker1 slots=1\nworker2 slots=1\n",
  };
  for (const [name, text] of Object.entries(files)) await writeFile(join(directory, name), text);
  await mkdir(join(directory, "bin"));
  await writeFile(join(directory, "bin/graphkin"), `#!/bin/sh\nexec node "${COMMAND}" "$@"\n`, {
    mode: 0o755,
  });
  await symlink(process.execPath, join(directory, "bin/node"));
}

async function startRedis({ network, ask }: Site): Promise<void> {
  const servers = [6379, 6380].flatMap((port) => REDIS.map((host) => ({ host, port })));
  for (const { host, port } of servers) {
    const files = `--cluster-config-file ${host}-${port}.conf --dbfilename ${host}-${port}.rdb --logfile ${host}-${port}.log`;
    const cluster = "--cluster-enabled yes --cluster-node-timeout 5000 --repl-diskless-sync-delay 0";
    network.start(host, `exec redis-server --port ${port} --protected-mode no --save "" ${files} ${cluster}`);
    await until(host, () => ask(`redis-cli -h ${host} -p ${port} ping`));
  }
  const addresses = servers.map(({ host, port }) => `${network.addressOf(host)}:${port}`);
  await ask(`redis-cli --cluster create ${addresses.join(" ")} --cluster-replicas 1 --cluster-yes`);
  for (const { host, port } of servers)
    await until("the cluster", async () => {
      const said = await ask(
        `redis-cli -h ${host} -p ${port} cluster info; redis-cli -h ${host} -p ${port} info replication`,
      );
      return said.includes("cluster_state:ok") && /master_link_status:up|state=online/.test(said);
    });
}

async function startKafka({ network, ask }: Site, directory: string): Promise<void> {
  const settings = [
    "process.roles=broker,controller",
    "node.id=1",
    "controller.quorum.voters=1@localhost:9093",
    "controller.listener.names=CONTROLLER",
    "listeners=PLAINTEXT://kafka:9092,CONTROLLER://localhost:9093",
    "log.dirs=kafka-data",
    "offsets.topic.replication.factor=1",
    "offsets.topic.num.partitions=2",
    "num.partitions=4",
  ];
  await writeFile(join(directory, "kafka.properties"), settings.join("\n"));
  const java = `java ${JAVA_OPTIONS.join(" ")} -cp '${KAFKA_CLASSPATH}'`;
  const format = `${java} kafka.tools.StorageTool format -t graphkin-local-broker0 -c kafka.properties`;
  network.start("kafka", `{ ${format} && exec ${java} kafka.Kafka kafka.properties; } >kafka.log 2>&1`);
  await until("Kafka", () => ask("echo >/dev/tcp/kafka/9092 && echo open"), 180);
}

export async function withSite(directory: string, work: (site: Site) => Promise<void>): Promise<void> {
  const lines =
    /^export GRAPHKIN_STORE=[^`]*/m.exec(await readFile(join(ROOT, "README.md"), "utf8"))?.[0].split("\n") ?? [];
  const network = new Network(directory, ["client", ...REDIS, "kafka", "worker1", "worker2"], {
    ...TOKENS,
    PATH: [join(directory, "bin"), process.env.PATH].join(delimiter),
    HOME: process.env.HOME,
    GRAPHKIN_THREADS: "1",
    GRAPHKIN_CHECKPOINT_INTERVAL: "1s",
    OMPI_ALLOW_RUN_AS_ROOT: "1",
    OMPI_ALLOW_RUN_AS_ROOT_CONFIRM: "1",
    OMPI_MCA_plm_rsh_agent: join(directory, "on"),
    // The hosts share this machine's cores.
    OMPI_MCA_hwloc_base_binding_policy: "none",
    OMPI_MCA_mpi_yield_when_idle: "1",
  });
  const settings = lines.filter((line) => line.startsWith("export ")).join("\n");
  const site: Site = {
    network,
    readme: (words) => `${settings}\nexec ${lines.find((line) => line.includes(words))}`,
    async ask(command) {
      const { code, said } = await network.run("client", `${settings}\n${command}`);
      if (code !== 0) throw new Error(`${command} ended with ${code}: ${said}`);
      return said;
    },
  };
  for (const signal of ["SIGINT", "SIGTERM"])
    process.once(signal, () => {
      network.close();
      process.exit(1);
    });
  try {
    await writeFiles(directory);
    await network.open();
    await Promise.all([startRedis(site), startKafka(site, directory)]);
    await work(site);
  } finally {
    network.close();
  }
}
