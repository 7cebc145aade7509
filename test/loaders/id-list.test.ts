import { createHash } from "node:crypto";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { ListMatcher } from "../../loaders/id-list.js";
import { normalizeKey } from "../../loaders/keys.js";
import { csv, folder, graphOf } from "../fixtures.js";

let graph;
beforeAll(async () => {
  const users = csv(
    "id,email,phone",
    "007,A@Example.com,+44 (0) 20 7946 0001",
    "7,a@example.com,",
    "user,c@example.com,(202) 555-0101",
    "x|1,,",
    "x|2,,",
    "'=f,,",
  );
  graph = await graphOf({ nodes: { user: { file: "u.csv", keys: ["email", "phone"] } } }, { "u.csv": users });
});

async function found(content, name = "s.csv", key = undefined) {
  const { nodes, unknown } = await new ListMatcher(graph, "user", key).match(join(folder({ [name]: content }), name));
  return [await graph.idsOf("user", nodes), unknown];
}

test.each([
  ["no header", "007\n7\n", "s.txt"],
  ["no header, a byte-order mark and Windows line ends", "\ufeff007\r\n\r\n 7 \r\n007", "s.csv"],
  ["a header", "id\n007\n7\n", "s.csv"],
  ["a title and other columns", "Seeds, March\n\nscore;User\n1,5;7\n2;007\n;\n", "s.csv"],
  ["a column named after the node type's id", "user_id\tnote\n7\ta, b\n007\t\n", "s.tsv"],
  ["trailing separators", "007,\n7,\n", "s.csv"],
  ["JSON Lines", '{"id":"007"}\n{"id":7}\n', "s.jsonl"],
])("a list with %s loses no id", async (_, content, name) => {
  expect(await found(content, name)).toEqual([["007", "7"], []]);
});

test("ids that look like a header, a separator or a formula are ids", async () => {
  expect(await found("7\nuser\n007\n")).toEqual([["007", "7", "user"], []]);
  expect(await found("x|1\nx|2\n")).toEqual([["x|1", "x|2"], []]);
  expect(await found("id\n'=f\nnobody\n")).toEqual([["=f"], ["nobody"]]);
});

test.each([
  ["a,b\n007,7\n", /row 1: there is no column "id"/],
  ["id,n\n7,1\n,2\n", /row 3: the id in column "id" is empty/],
  ["id\n7.0\n", /row 2: the id "7.0" was saved as a decimal/],
  ["", /is empty/],
])("%j is refused", async (content, message) => {
  await expect(found(content)).rejects.toThrow(message);
});

test("keys match plain or hashed, whatever their spelling, and find every account that has them", async () => {
  const hash = (text) => createHash("sha256").update(text).digest("hex");
  expect(await found(csv("Email,name", " a@EXAMPLE.com,x", ",y", "z@example.com,z"), "s.csv", "email")).toEqual([
    ["007", "7"],
    ["z@example.com"],
  ]);
  expect(await found(csv(hash("c@example.com").toUpperCase()), "s.txt", "email")).toEqual([["user"], []]);
  for (const phone of ["0044 2079460001", "442079460001", hash("+442079460001"), hash("442079460001")])
    expect(await found(csv("phone", phone), "s.csv", "phone")).toEqual([["007"], []]);
  expect(normalizeKey("phone", "(202) 555-0101")).toBe("2025550101");
});
