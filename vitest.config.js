import { dirname, join, relative, resolve } from "node:path";
import { defineConfig } from "vitest/config";

const root = import.meta.dirname;

/** Tests import the build, as its commands and threads do. Node loads and runs that faster than Vite does the source. */
const built = {
  name: "built",
  enforce: "pre",
  resolveId(source, importer) {
    if (!source.startsWith("../")) return;
    const path = relative(root, resolve(dirname(importer), source));
    if (!/^(test|dist)[\\/]/.test(path)) return join(root, "dist", path);
  },
};

/** `npm run test:quick`: some tests of each layer, none of which needs a server, a browser or MPI. */
const QUICK = [
  "{core,gnn,sampling}/*",
  "features/{encoder,extractors,profile}",
  "tensor/operators",
  "training/{checkpoint,learners,saved-format,trainer}",
  "graph-store/{codecs,graph}",
  "loaders/{apply,bad-input,cell-values,people}",
  "tasks/{label-kind,outside,recall-parts,relevance,report}",
  "tasks/rank/{joiner,xgboost}",
  "serving/{files,rules}",
];

export default defineConfig(({ mode }) => ({
  plugins: [built],
  test: {
    include: (mode === "quick" ? QUICK : ["**/*"]).map((files) => `test/${files}.test.ts`),
    server: { deps: { external: [/\/dist\//] } },
    // Many tests wait on servers, so two cores take three files. Kernels that also had threads would only spin.
    maxWorkers: 3,
    env: {
      GRAPHKIN_THREADS: "1",
      AWS_EC2_METADATA_DISABLED: "true",
      NODE_COMPILE_CACHE: join(root, "node_modules/.cache/compiled"),
    },
    setupFiles: ["test/setup.ts"],
    testTimeout: 180_000,
    hookTimeout: 180_000,
  },
}));
