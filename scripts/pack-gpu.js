// Packs what a bare x64 Linux machine with a GPU driver needs for `bench:gpu`, Node included, into one archive.
// There, with no network:  tar -xf graphkin-gpu.tar.xz && graphkin-gpu/run
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, realpathSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";

const LIMIT = 64 * 2 ** 20;
const stage = join("build", "graphkin-gpu");
const archive = `${stage}.tar.xz`;

const UNUSED = [
  /\.(map|ts|md|cts|mts|tsbuildinfo)$/,
  /\/(prebuilds|webgpu\/dist)\/(?!linux-x64)/,
  /@tensorflow\/[^/]+\/(src|dist\/(?![^/]*\.node\.js$))/,
  /node_modules\/(@aws|@smithy|@fastify|@grpc|fastify|grpc-|ioredis|kafkajs|usearch|pino|prom-client|protobufjs|.*lz4)/,
  /musl|node_modules\/lmdb\/dependencies|\/@types\//,
];

// A driver's libraries may be installed without the file that tells Vulkan of them, as in many containers.
const RUN = `#!/bin/sh
cd "$(dirname "$0")"
if [ -z "$VK_ICD_FILENAMES" ] && ! ls /usr/share/vulkan/icd.d/nvidia* /etc/vulkan/icd.d/nvidia* >/dev/null 2>&1; then
  export VK_ADD_DRIVER_FILES="$PWD/nvidia_icd.json"
fi
export LD_LIBRARY_PATH="\${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$PWD/lib"
exec ./node dist/bench/gpu.js "$@"
`;

rmSync(stage, { recursive: true, force: true });
mkdirSync(join(stage, "lib"), { recursive: true });
const dependencies = execFileSync("npm", ["ls", "--omit=dev", "--all", "--parseable"], { encoding: "utf8" })
  .trim()
  .split("\n")
  .slice(1);
const own = ["package.json", "dist", "bench/speed/pyg_side.py", "build/graphkin-linux-x64.node"];
for (const path of [...own, ...dependencies.map((each) => relative(".", each))]) {
  cpSync(path, join(stage, path), {
    recursive: true,
    filter: (source) => !UNUSED.some((pattern) => pattern.test(source)),
  });
}
cpSync(realpathSync(process.execPath), join(stage, "node"));
// Some builds of Node, such as conda-forge's, keep most of it in libraries. Only the C library must be the machine's own.
for (const [, name, path] of execFileSync("ldd", [process.execPath], { encoding: "utf8" }).matchAll(/(\S+) => (\S+)/g))
  if (!/^lib(c|m|dl|rt|pthread)\.so/.test(name)) cpSync(realpathSync(path), join(stage, "lib", name));
// Dawn needs Vulkan's loader, and NVIDIA's driver needs EGL. A machine that is set up for CUDA alone lacks both.
const installed = execFileSync("ldconfig", ["-p"], { encoding: "utf8" }).split("\n");
for (const name of ["libvulkan.so.1", "libEGL.so.1", "libGLdispatch.so.0"]) {
  const path = installed.find((line) => line.endsWith(`/${name}`))?.split("=> ")[1];
  if (!path) throw new Error(`Install ${name} first: on Debian, libvulkan1 and libegl1.`);
  cpSync(realpathSync(path), join(stage, "lib", name));
}
writeFileSync(
  join(stage, "nvidia_icd.json"),
  JSON.stringify({ file_format_version: "1.0.0", ICD: { library_path: "libGLX_nvidia.so.0", api_version: "1.3.0" } }),
);
writeFileSync(join(stage, "run"), RUN, { mode: 0o755 });
execFileSync("strip", [join(stage, "node"), join(stage, "node_modules/@duckdb/node-bindings-linux-x64/libduckdb.so")]);
execFileSync("tar", ["-C", "build", "-cJf", archive, "graphkin-gpu"], {
  env: { ...process.env, XZ_OPT: "-T0 --x86 --lzma2=preset=6" },
});
// The archive is only of use if what is in it starts.
execFileSync("./node", ["-e", 'import("./dist/cli/context.js")'], {
  cwd: stage,
  env: { LD_LIBRARY_PATH: "lib" },
});
rmSync(stage, { recursive: true });

const { size } = statSync(archive);
console.log(`${archive}: ${(size / 2 ** 20).toFixed(1)} MiB`);
if (size > LIMIT) throw new Error("The archive is over 64 MiB.");
