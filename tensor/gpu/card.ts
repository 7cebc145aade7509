/** Gives each of the workers on one host a card of its own, in turn. */
import { existsSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { addonPath } from "../../core/addon.js";
import { GraphkinError } from "../../core/errors.js";
import { TemporaryFolder } from "../../core/temporary-folder.js";

const LAYER = "VK_LAYER_GRAPHKIN_card";

/** This worker's place among those on its host, as Open MPI or MPICH tells it, unless it is the only one. */
function localRank(): number | undefined {
  const { env } = process;
  const size = Number(env.OMPI_COMM_WORLD_LOCAL_SIZE ?? env.MPI_LOCALNRANKS ?? 1);
  return size > 1 ? Number(env.OMPI_COMM_WORLD_LOCAL_RANK ?? env.MPI_LOCALRANKID) : undefined;
}

/** Runs `request` while Vulkan shows only this worker's card, through the layer of tensor/native/card-layer.cc. */
export async function onWorkersCard<T>(request: () => Promise<T>): Promise<T> {
  const rank = localRank();
  if (rank === undefined) return request();
  if (!existsSync(addonPath()))
    throw new GraphkinError(
      "unavailable",
      "Without the native addon, the workers on this host would all take the same GPU.",
      "Install g++ or clang++, then run `npm rebuild`.",
    );
  const layer = {
    name: LAYER,
    type: "GLOBAL",
    library_path: resolve(addonPath()),
    api_version: "1.3.0",
    implementation_version: "1",
    description: "Shows one card",
    functions: { vkGetInstanceProcAddr: "GraphkinCardLayer" },
  };
  return TemporaryFolder.use(async (directory) => {
    Object.assign(process.env, { VK_LAYER_PATH: directory, VK_INSTANCE_LAYERS: LAYER, GRAPHKIN_CARD: String(rank) });
    await writeFile(join(directory, "card.json"), JSON.stringify({ file_format_version: "1.0.0", layer }));
    return request();
  });
}

/** CUDA reads this when it starts. A list that the launcher or the user has given is divided in the same way. */
export function showWorkersCudaCard(): void {
  const rank = localRank();
  if (rank === undefined) return;
  const listed = process.env.CUDA_VISIBLE_DEVICES?.split(",");
  process.env.CUDA_VISIBLE_DEVICES = listed ? listed[rank % listed.length] : String(rank);
}
