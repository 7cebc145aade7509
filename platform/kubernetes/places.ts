/** Where a pod finds a job's files, store and registry. What a pod could not reach is refused here. */

import { posix } from "node:path";
import { snakeCase } from "../../core/config-file.js";
import { option } from "../../core/controls.js";
import { badInput, quoted } from "../../core/errors.js";
import { isS3 } from "../../core/paths.js";
import { isRedis } from "../../storage/is-redis.js";
import { parseRedisAddress } from "../../storage/redis/address.js";
import { fromYaml } from "../../tasks/job-file.js";

/** The volume claim's place in a pod. It stands for the directory of job.yaml. */
export const DATA = "/data";

function onClaim(path: string, what: string): string {
  const inPod = posix.resolve(DATA, path);
  if (inPod === DATA || inPod.startsWith(`${DATA}/`)) return inPod;
  throw badInput(
    `${what} is outside the volume claim, where a pod finds nothing and keeps nothing.`,
    `Give a path from the claim's root, or one under ${DATA}.`,
  );
}

function checkRemote(host: string, what: string): void {
  if (/^(localhost|.*\.localhost|127\.[\d.]+|0\.0\.0\.0|::1?|\[::1?\])$/i.test(host))
    throw badInput(`${what} names ${host}, which in a pod is the pod itself.`, "Give an address within the cluster.");
}

/** The keys of a job.yaml, with its paths leading into the claim. */
export function jobInPod(job: object, file: string): Record<string, unknown> {
  const placed = Object.entries(fromYaml(job, posix.join(DATA, "job.yaml")));
  const given = Object.fromEntries(Object.entries(job));
  for (const [key, value] of placed)
    for (const path of [value].flat().map((each) => (each as { file?: string } | null)?.file ?? each))
      if (typeof path === "string" && posix.isAbsolute(path))
        onClaim(path, `${file}: ${snakeCase(key)}, ${quoted(String(given[snakeCase(key)]))},`);
  for (const broker of [given.kafka?.brokers ?? []].flat().flatMap((list) => String(list).split(",")))
    checkRemote(broker.trim().replace(/:\d+$/, ""), `${file}: kafka.brokers`);
  return Object.fromEntries(placed.map(([key, value]) => [snakeCase(key), value]));
}

export interface Addresses {
  store?: string;
  models?: string;
  params?: string;
}

/** The addresses as a manifest may hold them, and whether pods then need a password from the secret. */
export function addressesInPod(given: Addresses): Addresses & { needsPassword: boolean } {
  const placed: Addresses = {};
  const passwords = new Set<string>();
  for (const key of ["store", "models", "params"] as const) {
    const address = given[key]?.trim();
    if (address === undefined) continue;
    if (key === "models" && isS3(address)) {
      placed[key] = address;
      continue;
    }
    if (!isRedis(address, option(key)) && key !== "params") {
      placed[key] = onClaim(address, `${option(key)} ${quoted(address)}`);
      continue;
    }
    const { hosts, username, password } = parseRedisAddress(address);
    for (const { host } of hosts) checkRemote(host, option(key));
    if (password) passwords.add(password);
    placed[key] = address.replace(/\/\/.*@/s, () => (username ? `//${encodeURIComponent(username)}@` : "//"));
  }
  if (passwords.size > 1)
    throw badInput(
      "The Redis addresses have different passwords, and pods take one, GRAPHKIN_REDIS_PASSWORD, from the secret.",
      "Put whole addresses in the secret, as GRAPHKIN_STORE and GRAPHKIN_MODELS, and leave out those options.",
    );
  return { ...placed, needsPassword: passwords.size > 0 };
}
