import { existsSync } from "node:fs";
import { join } from "node:path";
import { createEnvironment } from "../command.js";
import { log } from "../figures.js";
import { CACHE } from "../places.js";

const PACKAGES = [
  "python=3.11",
  "pytorch=2.7.*=cpu*",
  "pytorch_geometric",
  "pytorch_sparse",
  "pyg-lib=0.4.0",
  "grpcio-tools",
  "faiss-cpu",
  "pandas",
  "scikit-learn",
  "py-xgboost=*=cpu*",
];

/** A Python that has PyG, pyg-lib, gRPC, Faiss and XGBoost: `GRAPHKIN_PYTHON`, or else one that micromamba installs from conda-forge. */
export async function pygPython(): Promise<string> {
  if (process.env.GRAPHKIN_PYTHON) return process.env.GRAPHKIN_PYTHON;
  const prefix = join(CACHE, "pyg");
  const python = join(prefix, "bin", "python");
  if (existsSync(python)) return python;
  log(`Installing PyG into ${prefix}`);
  await createEnvironment(prefix, PACKAGES).catch((cause: unknown) => {
    throw new Error(
      "PyG could not be installed. Install micromamba, or set GRAPHKIN_PYTHON to a Python that has torch_geometric, torch_sparse, pyg_lib, grpc_tools, faiss, pandas, sklearn and xgboost.",
      { cause },
    );
  });
  return python;
}
