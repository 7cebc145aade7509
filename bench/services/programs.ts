/** Programs from conda-forge, for tests. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { run } from "../command.js";
import { CACHE } from "../places.js";

const PREFIX = join(CACHE, "programs");
const PROGRAMS = ["valkey-server", "kvrocks", "grpcurl"] as const;

export const programPath = (name: (typeof PROGRAMS)[number]): string => join(PREFIX, "bin", name);

/** It needs micromamba. */
export async function installPrograms(): Promise<void> {
  if (!PROGRAMS.map(programPath).every(existsSync))
    await run("micromamba", ["create", "-q", "-y", "-p", PREFIX, "-c", "conda-forge", ...PROGRAMS]);
}
