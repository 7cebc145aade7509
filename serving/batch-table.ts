/** A scene's lists for a file of users, as a table. */
import { writeAtomically } from "../core/atomic-file.js";
import { closing } from "../core/closing.js";
import { type Progress, silent } from "../core/progress.js";
import { type Cell, writeTable } from "../loaders/tables/table-writer.js";
import { checkOutput } from "../tasks/output.js";
import type { Row } from "../tasks/rank/requests.js";
import { nothingLeft, RANKED, type RecallResult, readExcluded, readUsers } from "../tasks/recall/table.js";
import { openScenes, type SceneOptions } from "./batch.js";

export interface RecommendJob {
  /** A list of users, and one of items to leave out. */
  users: string;
  exclude?: string;
  top?: number;
  where?: string;
  /** The same for every user. */
  context?: Row;
  out: string;
}

const BATCH = 64;

/** Writes the lists that a server would give for the scene or feed `scene`. */
export async function recommendTable(
  scene: string,
  { users, exclude, out, ...request }: RecommendJob,
  { progress = silent, ...options }: SceneOptions & { progress?: Progress } = {},
): Promise<RecallResult> {
  await checkOutput(out, [users, exclude, options.config]);
  return closing(openScenes(options), async (scenes) => {
    const { graph, target, model: name, version } = await scenes.sourceOf(scene);
    const excluded = await readExcluded(graph, target.to, exclude, progress);
    const { ids, unknown } = await readUsers(graph, target.from, users, progress);
    let rows = 0;
    async function* lists(): AsyncGenerator<Cell[][]> {
      for (let first = 0; first < ids.length; first += BATCH) {
        const asked = ids.slice(first, first + BATCH).map(async (user) => {
          const { items } = await scenes.recommend({ ...request, scene, user, exclude: excluded });
          return items.map(({ id, score, channel }, at) => [user, id, score, at + 1, channel]);
        });
        // None may still be running when the models close.
        await Promise.allSettled(asked);
        const batch = (await Promise.all(asked)).flat();
        if (first === 0 && batch.length === 0) throw nothingLeft();
        rows += batch.length;
        progress.step("Recommending", first + asked.length, ids.length);
        yield batch;
      }
    }
    await writeAtomically(out, (draft) => writeTable(draft, [{ name: "user" }, { name: "item" }, ...RANKED], lists()));
    return { out, name, version, rows, unknown };
  });
}
