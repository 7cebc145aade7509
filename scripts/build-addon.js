// Compiles every .cc file in a folder named `native` into one addon, with the system's C++ compiler (or CXX), and prints
// its path. Node-API's headers come from a package, so nothing is downloaded. A .simd.cc file is compiled once for each
// instruction set. Objects are kept in the user's cache by their content, so a change costs only the files that it reaches.
//
//   --optional     a failure is a notice, since the portable operators still work
//   --mpi          builds the addon that workers talk through instead, with mpicxx, for this machine's MPI
//   --sanitize     builds build/sanitized.node with AddressSanitizer and UndefinedBehaviorSanitizer
//   --arch NAME    x64 or arm64, where CXX is a cross compiler
//   --out FILE     where to put it. By default, in build/, or in the cache if the package cannot be written to
import { execFile, spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { availableParallelism, homedir, tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs, promisify } from "node:util";
import headers from "node-api-headers";
import { globSync } from "tinyglobby";

const flag = { type: "boolean" };
const text = { type: "string" };
const { values } = parseArgs({ options: { optional: flag, mpi: flag, sanitize: flag, arch: text, out: text } });
const { optional, mpi, sanitize, arch = process.arch, out } = values;
const root = join(fileURLToPath(import.meta.url), "../..");
const compiler = mpi ? "mpicxx" : (process.env.CXX ?? "c++");
const UNUSED_DAYS = 30;

const FLAGS = [
  ..."-std=c++17 -fPIC -pthread -fvisibility=hidden -fno-math-errno -Wall -DNAPI_VERSION=8".split(" "),
  ...(sanitize ? ["-O1", "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"] : ["-O3"]),
];
// The pool's threads outlive a worker thread that loaded the addon, so it must never be unloaded.
const LINKING = process.platform === "darwin" ? ["-undefined", "dynamic_lookup"] : ["-Wl,-z,nodelete"];
const INSTRUCTION_SETS = {
  x64: [
    ["-DISA=baseline", "-DLANES=4"],
    ["-DISA=avx2", "-DLANES=8", "-mavx2", "-mfma"],
    ["-DISA=avx512", "-DLANES=16", "-mavx512f", "-mfma"],
  ],
}[arch] ?? [["-DISA=baseline", "-DLANES=4"]];

const digestOf = (parts) => createHash("sha256").update(JSON.stringify(parts)).digest("hex");
const run = (args) => promisify(execFile)(compiler, args, { cwd: root });

/** The text of a source, and of each of the project's headers that it reaches. */
function textsOf(path, found = new Map()) {
  if (found.has(path)) return found;
  found.set(path, fs.readFileSync(join(root, path), "utf8"));
  for (const [, name] of found.get(path).matchAll(/^#include "(.+)"/gm)) textsOf(join(dirname(path), name), found);
  return found;
}

function unitsOf(path) {
  const texts = [...textsOf(path)];
  // Only the kernels fuse a product with a sum. Elsewhere, arithmetic must give the bits that JavaScript's does.
  const variants = path.endsWith(".simd.cc")
    ? INSTRUCTION_SETS.map((set) => [...set, "-ffp-contract=fast"])
    : [["-ffp-contract=off", ...(mpi ? ["-DOMPI_SKIP_MPICXX"] : [])]];
  return variants.map((own) => ({ args: [...FLAGS, ...own, "-c", path], texts }));
}

function isWritable(folder) {
  try {
    fs.mkdirSync(folder, { recursive: true });
    fs.accessSync(folder, fs.constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

/** Other builds may be making the same file, and other processes using it. */
async function makeFile(path, args) {
  const partial = `${path}.${process.pid}`;
  try {
    process.stderr.write((await run([...args, "-o", partial])).stderr);
    fs.renameSync(partial, path);
  } finally {
    fs.rmSync(partial, { force: true });
  }
}

async function compile(units, folder) {
  const version = (await run(["--version"])).stdout;
  const paths = units.map((unit) => join(folder, `${digestOf([version, arch, unit])}.o`));
  const queue = units.entries();
  const work = async () => {
    for (const [at, { args }] of queue) {
      if (fs.existsSync(paths[at])) fs.utimesSync(paths[at], new Date(), new Date());
      else await makeFile(paths[at], [`-I${headers.include_dir}`, ...args]);
    }
  };
  const results = await Promise.allSettled(Array.from({ length: availableParallelism() }, work));
  for (const { status, reason } of results) if (status === "rejected") throw reason;
  return paths;
}

function dropUnused(folder) {
  for (const path of globSync("*.o", { cwd: folder, absolute: true })) {
    const used = fs.statSync(path, { throwIfNoEntry: false })?.mtimeMs;
    if (used < Date.now() - UNUSED_DAYS * 86_400_000) fs.rmSync(path, { force: true });
  }
}

// A packed binary may come from a machine with a newer C++ library than this one has.
const loads = (path) =>
  sanitize ||
  arch !== process.arch ||
  spawnSync(process.execPath, ["-e", "require(process.argv[1])", path]).status === 0;

const stampOf = (path) => `${path}.sha256`;

const isBuilt = (path, digest) =>
  [path, stampOf(path)].every(fs.existsSync) && fs.readFileSync(stampOf(path), "utf8") === digest && loads(path);

async function build() {
  const sources = mpi
    ? ["training/distributed/mpi.cc", "core/native/exports.cc"]
    : globSync(["*/native/*.cc", "*/*/native/*.cc"], { cwd: root, ignore: ["node_modules/**", "test/**"] }).sort();
  const units = sources.flatMap(unitsOf);
  const digest = digestOf([compiler, LINKING, units]);
  const name = sanitize ? "sanitized.node" : `${mpi ? "mpi" : "graphkin"}-${process.platform}-${arch}.node`;
  const usual = out ? resolve(out) : join(root, "build", name);
  if (isBuilt(usual, digest)) return usual;

  const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "graphkin", "addon");
  const target = out || isWritable(dirname(usual)) ? usual : join(cache, `${digest.slice(0, 16)}-${name}`);
  if (target !== usual && isBuilt(target, digest)) return target;
  fs.mkdirSync(dirname(target), { recursive: true });
  // MPI's headers are the system's, and can change while the source does not.
  const isKept = !mpi && isWritable(cache);
  const objects = isKept ? cache : fs.mkdtempSync(join(tmpdir(), "graphkin-"));
  try {
    await makeFile(target, [...FLAGS, "-shared", ...LINKING, ...(await compile(units, objects))]);
    fs.writeFileSync(stampOf(target), digest);
    return target;
  } catch (error) {
    // An addon from other sources must not be loaded.
    fs.rmSync(target, { force: true });
    throw error;
  } finally {
    if (isKept) dropUnused(objects);
    else fs.rmSync(objects, { recursive: true });
  }
}

await build().then(
  (path) => optional || console.log(path),
  (error) => {
    const problem = mpi
      ? "Graphkin's addon for MPI was not built with mpicxx."
      : "Graphkin's CPU kernels were not built, so training will be slow, and a store is read into memory. They need g++ or clang++.";
    console.error(`${problem}\n${error.message}`);
    if (!optional) process.exitCode = 1;
  },
);
