/** A scene's kept lists as a table of impressions, with the feedback on each. */

import { writeAtomically } from "../core/atomic-file.js";
import { badInput, choices, GraphkinError, quoted } from "../core/errors.js";
import { formatTime } from "../core/time.js";
import type { Graph } from "../graph-store/graph.js";
import { Erasures } from "../loaders/erasure/erasures.js";
import { type Cell, type OutputColumn, writeTable } from "../loaders/tables/table-writer.js";
import { readServedLists, type ServedList } from "../storage/served/lists.js";
import { checkOutput } from "./output.js";
import { cellText } from "./rank/requests.js";

const MAX_COLUMNS = 2000;
const FIXED: OutputColumn[] = [
  ...["request", "user", "item"].map((name) => ({ name })),
  { name: "time", type: "timestamptz" },
  { name: "variant" },
  { name: "position", type: "integer" },
  { name: "channel" },
  { name: "click", type: "integer" },
];

const cellOf = (value: unknown): Cell => (typeof value === "number" ? value : cellText(value));

/** The other events, and the keys of the context. Of two columns with one name, the earlier is kept. */
async function columnsOf(store: string, scene: string): Promise<Record<"events" | "context", OutputColumn[]>> {
  const scenes = new Set<string>();
  const events = new Set<string>();
  const isNumeric = new Map<string, boolean>();
  for await (const page of readServedLists(store))
    for (const list of page) {
      scenes.add(list.scene);
      if (list.scene !== scene) continue;
      for (const { event } of list.events) events.add(event);
      for (const [key, value] of Object.entries(list.context ?? {}))
        isNumeric.set(key, isNumeric.get(key) !== false && (value === null || typeof value === "number"));
      if (events.size + isNumeric.size > MAX_COLUMNS)
        throw badInput(
          `The lists of ${scene} have over ${MAX_COLUMNS} different events and keys of the context.`,
          "Send what varies as a value, and not as a name.",
        );
    }
  if (!scenes.has(scene))
    throw new GraphkinError(
      "not-found",
      `No list of the scene ${quoted(scene)} is kept.`,
      `A feed keeps them, and so does a scene with \`samples: true\`.${scenes.size > 0 ? ` ${choices(scene, [...scenes])}` : ""}`,
    );
  const isFree = (name: string): boolean => !FIXED.some((column) => column.name === name);
  const keys = [...isNumeric.keys()].filter((key) => isFree(key) && !events.has(key));
  return {
    events: [...events]
      .filter(isFree)
      .sort()
      .map((name) => ({ name, type: "double" })),
    context: keys.sort().map((name) => ({ name, type: isNumeric.get(name) ? "double" : undefined })),
  };
}

/** One row for each item of each list, in no order. Whoever has been erased is left out, even before a pass has got to them. */
export async function servedTable(
  graph: Graph,
  scene: string,
  out: string,
): Promise<{ out: string; lists: number; rows: number }> {
  await checkOutput(out);
  const { address } = graph.store;
  const { events, context } = await columnsOf(address, scene);
  const erasures = await Erasures.read(graph);
  const counts = { lists: 0, rows: 0 };
  const rowsOf = (list: ServedList): Cell[][] => {
    const { request, user, types, variant = null, first } = list;
    if (list.scene !== scene || (!erasures.isEmpty && erasures.hasId(types.user, user))) return [];
    counts.lists++;
    const time = formatTime(list.time);
    const given = new Map(Object.entries(list.context ?? {}));
    const shared = context.map(({ name }) => cellOf(given.get(name)));
    return list.items.flatMap(({ id, channel }, at) => {
      if (id === "" || (!erasures.isEmpty && erasures.hasId(types.item, id))) return [];
      counts.rows++;
      const followed = list.events.filter(({ item }) => item === id);
      const values = events.map(({ name }) => followed.find(({ event }) => event === name)?.value ?? 0);
      const click = Number(followed.some(({ isClick }) => isClick));
      return [[request, user, id, time, variant, first + at, channel, click, ...values, ...shared]];
    });
  };
  async function* rows(): AsyncGenerator<Cell[][]> {
    for await (const page of readServedLists(address)) yield page.flatMap(rowsOf);
  }
  await writeAtomically(out, (draft) => writeTable(draft, [...FIXED, ...events, ...context], rows()));
  return { out, ...counts };
}
