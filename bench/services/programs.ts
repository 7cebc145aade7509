/** Programs from conda-forge, for tests. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { run } from "../command.js";
import { CACHE } from "../places.js";

const PREFIX = join(CACHE, "programs");
/** Each program's package. */
const PACKAGES = {
  "valkey-server": "valkey-server",
  kvrocks: "kvrocks",
  grpcurl: "grpcurl",
  weed: "seaweedfs",
  etcd: "etcd",
  "kube-apiserver": "kubernetes-server",
  "kube-controller-manager": "kubernetes-server",
};

export const programPath = (name: keyof typeof PACKAGES): string => join(PREFIX, "bin", name);

/** It needs micromamba. */
export async function installPrograms(): Promise<void> {
  if (Object.keys(PACKAGES).every((name) => existsSync(join(PREFIX, "bin", name)))) return;
  const packages = new Set(Object.values(PACKAGES));
  await run("micromamba", [
    existsSync(PREFIX) ? "install" : "create",
    "-q",
    "-y",
    "-p",
    PREFIX,
    "-c",
    "conda-forge",
    ...packages,
  ]);
}
