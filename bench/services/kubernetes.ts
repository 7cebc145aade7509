/** A Kubernetes control plane on loopback. It has no scheduler and no nodes, so its pods stay pending. */
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdtemp, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { programPath } from "./programs.js";
import { freePort, HOST, Server, until } from "./server.js";

export const hasKubernetes = (): boolean => existsSync(programPath("kube-apiserver"));

export interface ControlPlane {
  /** Kubeconfigs: of someone who may do anything, and of `user`, who has only the roles that are bound to that name. */
  admin: string;
  user: string;
  stop(): Promise<void>;
}

export async function startKubernetes(parent: string): Promise<ControlPlane> {
  const directory = await mkdtemp(join(parent, "kubernetes-"));
  const [etcdPort, peerPort, apiPort, controllerPort] = await Promise.all([0, 1, 2, 3].map(freePort));
  const servers: Server[] = [];
  const start = async (program: Parameters<typeof programPath>[0], port: number, flags: object): Promise<void> => {
    const args = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
    servers.push(await new Server(port, directory, [programPath(program), ...args]).start());
  };
  const write = (name: string, text: string): Promise<string> =>
    writeFile(join(directory, name), text, { mode: 0o600 }).then(() => join(directory, name));

  const tokens = { admin: randomUUID(), user: randomUUID() };
  const signingKey = generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey.export({
    type: "sec1",
    format: "pem",
  });
  const keyFile = await write("accounts.key", String(signingKey));
  const cluster = { server: `https://${HOST}:${apiPort}`, "certificate-authority": join(directory, "apiserver.crt") };
  const kubeconfigFor = (current: string): Promise<string> =>
    write(
      `${current}.kubeconfig`,
      JSON.stringify({
        apiVersion: "v1",
        kind: "Config",
        clusters: [{ name: "local", cluster }],
        users: Object.entries(tokens).map(([name, token]) => ({ name, user: { token } })),
        contexts: Object.keys(tokens).map((name) => ({ name, context: { cluster: "local", user: name } })),
        "current-context": current,
      }),
    );

  const [etcd, peer] = [etcdPort, peerPort].map((port) => `http://${HOST}:${port}`);
  await start("etcd", etcdPort, {
    "listen-client-urls": etcd,
    "advertise-client-urls": etcd,
    "listen-peer-urls": peer,
    "initial-advertise-peer-urls": peer,
    "initial-cluster": `default=${peer}`,
  });
  await start("kube-apiserver", apiPort, {
    "etcd-servers": etcd,
    "bind-address": HOST,
    "advertise-address": HOST,
    "endpoint-reconciler-type": "none",
    "secure-port": apiPort,
    "cert-dir": directory,
    "token-auth-file": await write("tokens.csv", `${tokens.admin},admin,1,system:masters\n${tokens.user},user,2\n`),
    "authorization-mode": "RBAC",
    "service-account-issuer": cluster.server,
    "service-account-key-file": keyFile,
    "service-account-signing-key-file": keyFile,
    "service-cluster-ip-range": "10.0.0.0/24",
  });
  const [user, admin] = await Promise.all(["user", "admin"].map(kubeconfigFor));
  const { CoreV1Api, KubeConfig } = await import("@kubernetes/client-node");
  const config = new KubeConfig();
  config.loadFromFile(admin);
  const core = config.makeApiClient(CoreV1Api);
  await until("the API server", () => core.readNamespace({ name: "default" }));
  await start("kube-controller-manager", controllerPort, {
    kubeconfig: admin,
    "bind-address": HOST,
    "secure-port": controllerPort,
    "leader-elect": false,
    "kube-api-qps": 500,
    controllers: "job,cronjob,garbagecollector,resourcequota,serviceaccount",
  });
  await until("the controllers", () => core.readNamespacedServiceAccount({ name: "default", namespace: "default" }));
  return { admin, user, stop: async () => void (await Promise.all(servers.map((server) => server.stop()))) };
}
