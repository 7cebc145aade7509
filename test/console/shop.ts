import { join } from "node:path";
import { loadGraph, saveModel, trainClassifier } from "../../index.js";
import { csv, FRIEND, folder, reading } from "../fixtures.js";

export const TOKENS = { read: "r".repeat(16), admin: "a".repeat(16) };
/** An id that is also markup, and has the characters that an address gives meaning to. */
export const ODD_ID = "<img src=x onerror=document.title=1> a/b:c#d%";

const USERS = Array.from({ length: 60 }, (_, at) => `u${at}`);

/** Where a server with no graph and no model would look for them. */
export function emptySite(directory = folder()) {
  const [store, models, data] = ["store", "models", "data"].map((name) => join(directory, ".graphkin", name));
  return { directory, store, models, data };
}

/** Sixty users in a ring who each bought the item `hat`, a minute apart, and one more friend of u0. */
export async function shopSite() {
  const site = emptySite(
    folder({
      "graph.yaml": {
        nodes: {
          user: { file: "users.csv", features: { age: "number", city: "category" }, keys: { email: "email" } },
          item: {},
        },
        edges: { friend: FRIEND, buy: { from: "user", to: "item", file: "buys.csv", weight: "price", time: "at" } },
      },
      "users.csv": csv("id,age,city,email", ...USERS.map((id, at) => [id, 20 + at, "Lima", `${id}@example.com`]), [
        ODD_ID,
        "",
        "<b>Cork</b>",
        "",
      ]),
      "friends.csv": csv("src,dst", ...USERS.map((id, at) => [id, USERS[(at + 1) % 60]]), ["u0", ODD_ID]),
      "buys.csv": csv(
        "src,dst,price,at",
        ...USERS.map((id, at) => [id, "hat", at + 1, 1.7e9 + 60 * at]),
        "u5,u1,3,1700000000",
      ),
      "labels.csv": csv("id,label", ...USERS.map((id, at) => [id, at < 30 ? "<b>young</b>" : "old"])),
    }),
  );
  await loadGraph(join(site.directory, "graph.yaml"), site);
  return site;
}

/** Saves one small classifier as that many versions of each name. */
export function saveVersions({ directory, store, models }, counts) {
  return reading(store, async (graph) => {
    const model = await trainClassifier(graph, {
      node: "user",
      labels: join(directory, "labels.csv"),
      model: "sage",
      hidden: 4,
    });
    for (const [name, count] of Object.entries(counts))
      for (let at = 0; at < count; at++) await saveModel(model, name, { models });
    await model.close();
  });
}
