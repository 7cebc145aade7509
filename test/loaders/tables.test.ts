import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { strFromU8, strToU8, unzipSync, zipSync } from "fflate";
import { describe, expect, test, vi } from "vitest";
import { neighborsOf } from "../../graph-store/queries.js";
import { readHead } from "../../loaders/tables/csv-head.js";
import { findLayout } from "../../loaders/tables/csv-layout.js";
import { readRecords } from "../../loaders/tables/csv-records.js";
import { readIdTable } from "../../loaders/tables/id-table.js";
import { Source } from "../../loaders/tables/source.js";
import { Table } from "../../loaders/tables/table.js";
import { Workspace } from "../../loaders/tables/workspace.js";
import { CLI, cli, csv, failure, folder, reading } from "../fixtures.js";
import { load, loadIn, parquetFolder, workbook } from "./table-fixtures.js";

const users = (file, options = {}) => ({ nodes: { user: { file, ...options } } });
const follows = (file, options = {}, user = {}) => ({
  nodes: { user },
  edges: { follow: { from: "user", to: "user", file, ...options } },
});
const refusal = async (loading) => (await failure(loading)).message;
const ends = ({ all }) => all.follow.map(([src, dst]) => `${src}>${dst}`);

async function loadParquet(description, queries) {
  return loadIn(await parquetFolder(queries, { "graph.yaml": description }));
}

test("DuckDB's reading of a file is that of the careful reader", async () => {
  const cell = fc.constantFrom(
    ...["1", "x", "yz", "7", "", "", " p", "'=f", '"q"', '"a""b"', '"m\nn"', '5" d', "#", "é"],
  );
  const file = fc.record({
    separator: fc.constantFrom(",", "\t", ";", "::"),
    lineEnd: fc.constantFrom("\n", "\r\n"),
    top: fc.constantFrom("", "", "\ufeff", "Title\n", "# one\n# two\n", "Title\n\n"),
    header: fc.constantFrom("id|b|c", '"id"|"b"|"c"', "# id|b|c"),
    rows: fc.array(
      fc.oneof({ weight: 9, arbitrary: fc.tuple(cell, cell, cell) }, fc.constantFrom([], ["id", "b", "c"], ["s", "t"])),
      {
        maxLength: 3,
      },
    ),
    isEnded: fc.boolean(),
  });
  const directory = folder();
  let direct = 0;
  let files = 0;
  await Workspace.use((workspace) =>
    fc.assert(
      fc.asyncProperty(file, async ({ separator, lineEnd, top, header, rows, isEnded }) => {
        const path = join(directory, `${files++}.csv`);
        const lines = [header.split("|"), ["1", "2", "3"], ...rows].map((row) => row.join(separator));
        writeFileSync(path, `${top}${lines.join("\n")}${isEnded ? "\n" : ""}`.replaceAll("\n", lineEnd));
        const careful = async () => {
          const layout = findLayout(path, await readHead(path), ["id", "b", "c"]);
          const all = [];
          for await (const batch of readRecords(path, layout)) all.push(...batch.map(({ cells }) => cells));
          return all;
        };
        const quick = async () => {
          const table = await Table.open(workspace, path, ".", [{ name: "id" }, { name: "b" }, { name: "c" }]);
          direct += Number(table.files[0].source === path);
          return (await table.rows(`from ${table.sql()}`)).map((row) => row.map((each) => each ?? ""));
        };
        expect(await quick().catch(String)).toEqual(await careful().catch(String));
      }),
      { numRuns: 200 },
    ),
  );
  expect(direct).toBeGreaterThan(20);
});

describe("a separator, a header or an encoding can be named", () => {
  test.each([
    ["a~~b\nb~~c\n", { separator: "~~", header: ["src", "dst"] }],
    ["dst,src\nb,a\nc,b\n", { header: ["src", "dst"] }],
    ["a   b\n  b\tc \n", { separator: " ", header: false, src: 1, dst: 2 }],
    [gzipSync("% a comment\na b\n% another\nb c\n"), { file: "f.txt.gz", header: false, src: 1, dst: 2 }],
    [Buffer.from("\ufeffsrc\tdst\r\na\tb\r\nb\tc\r\n", "utf16le"), { encoding: "utf-16le" }],
    [Buffer.from('{"src":"a","dst":"b"}\n{"src":"b","dst":"c"}', "utf16le"), { file: "f.jsonl", encoding: "utf-16le" }],
    ["From Id,To Id\na,b\nb,c\n", { src: "from_id", dst: "toId" }],
    ["a,b\na,b\nb,c\n", { src: "a", dst: "b" }],
    ["src,dst\na,b\nsrc,dst\nb,c\n", {}],
  ])("case %#", async (content, options) => {
    expect(ends(await load(follows("f.txt", options), { [options.file ?? "f.txt"]: content }))).toEqual(["a>b", "b>c"]);
  });

  test.each([
    ["10,20\n20,30\n", {}, /row 1: this seems to be data.*Set `header:` to false/],
    ["a,b\n", { header: ["src", "x", "dst"] }, /has 2 columns, and `header:` names 3/],
    ["src,dst\n", { encoding: "ansi" }, /encoding: expected an encoding such as windows-1252/],
  ])("%j with %j is refused", async (content, options, message) => {
    expect(await refusal(load(follows("f.csv", options), { "f.csv": content }))).toMatch(message);
  });
});

test.each([[['"Weird" Name', "plain"]], [['12" single', '"Heroes', 'Live"', '"Low"']]])(
  "a TSV's plain quotes are read as they stand: %j",
  async (names) => {
    const file = csv("name\tid", ...names.map((name, at) => `${name}\t${at}`));
    const { all } = await load(users("u.tsv", { features: { name: "text" } }), { "u.tsv": file });
    expect(all.user.map(([, name]) => name)).toEqual(names);
  },
);

test("rows that leave off their last cells are read, and counted", async () => {
  const { all, notices } = await load(users("u.csv", { features: { age: "number", city: "category" } }), {
    "u.csv": csv("id,age,city", "a,1,Rome", "b,2", "c"),
  });
  expect(all.user).toEqual([
    ["a", 1, "Rome"],
    ["b", 2, null],
    ["c", null, null],
  ]);
  expect(notices).toEqual(["u.csv: 2 rows leave off their last cells, which count as empty. The first is row 3."]);
});

describe("ids that two files spell differently", () => {
  const files = (listed, pairs) => ({ "u.csv": csv("id", ...listed), "f.csv": csv("src,dst", ...pairs) });
  const linked = (options) => follows("f.csv", options, { file: "u.csv" });

  test.each([
    [["00001", "00002"], "1,2", '"1" where .*u.csv has "00001"'],
    [["AB", "CD"], "ab,cd", '"ab" where .*u.csv has "AB"'],
    [["a", "b"], 'a," b"', '" b" where .*u.csv has "b"'],
  ])("%j and %s are refused, with an example of each", async (listed, pair, example) => {
    expect(await refusal(load(linked(), files(listed, [pair])))).toMatch(
      new RegExp(`f.csv, column.*it has ${example}`),
    );
    expect((await load(linked({ verbatim: true }), files(listed, [pair]))).edges.follow).toBe(1);
  });

  test("are refused between two files of edges", async () => {
    const { nodes, edges } = follows("f.csv");
    const both = { nodes, edges: { ...edges, block: { ...edges.follow, file: "b.csv" } } };
    expect(await refusal(load(both, { "f.csv": "src,dst\n01,02\n", "b.csv": "src,dst\n1,2\n" }))).toMatch(
      /"1" where .*"01"/,
    );
  });

  test("get a notice where most match", async () => {
    const { notices } = await load(linked(), files(["a", "b", "c"], ["a,b", "b,c", "C,a"]));
    expect(notices[0]).toMatch(/^f.csv, column "src": 1 id became .* it has "C" where u.csv has "c"/);
  });
});

describe("a spelling of no value is no node", () => {
  test.each([
    ["a,\\N", /row 3: the id in column "dst" is \\N, which means that it is missing.*`where: dst != null`/],
    ["2,NULL", /row 3: the id in column "dst" is NULL/],
  ])("%s is refused, with a remedy that works", async (row, message) => {
    const files = { "f.csv": csv("src,dst", "1,2", row) };
    expect(await refusal(load(follows("f.csv"), files))).toMatch(message);
    expect(ends(await load(follows("f.csv", { where: "dst != null" }), files))).toEqual(["1>2"]);
  });

  test("but among words, null is a word", async () => {
    expect(ends(await load(follows("f.csv"), { "f.csv": csv("src,dst", "void,null", "nil,none") }))).toHaveLength(2);
  });
});

describe("typed ids", () => {
  test("are read exactly", async () => {
    const query = "select 9007199254740991::double as src, 12345678901234567890123::decimal(38, 9) as dst";
    expect(ends(await loadParquet(follows("f.parquet"), { "f.parquet": query }))).toEqual([
      "9007199254740991>12345678901234567890123",
    ]);
  });

  test.each(["9007199254740993::double", "1.5e18::double", "16777217::float"])(
    "are refused as %s, which has lost digits",
    async (id) => {
      const loading = loadParquet(follows("f.parquet"), { "f.parquet": `select 1 as src, ${id} as dst` });
      expect(await refusal(loading)).toMatch(/row 1: the id .* was saved as a decimal number/);
    },
  );

  test("may be nested in JSON, and filtered on", async () => {
    const file = csv('{"by":{"user":{"id":1.0},"age":30},"dst":2}', '{"by":{"user":{"id":3},"age":9},"dst":2}');
    const description = follows("f.jsonl", { src: "by.user.id", where: "by_age > 18" });
    expect(ends(await load(description, { "f.jsonl": file }))).toEqual(["1>2"]);
  });
});

test("a partition is a column of text files too, and can be filtered on", async () => {
  const files = {
    "f/dt=2026-01-05/city=S%C3%A3o Paulo/000000_0": "src,dst\na,b\n",
    "f/dt=2026-01-05/city=__HIVE_DEFAULT_PARTITION__/000000_0": "src, dst\nb, c\n",
    "f/dt=2026-01-06/city=Rome/000000_0": "src,dst\nc,d\n",
    "f/dt=2026-01-06/city=Rome/000001_0": "",
  };
  const { all } = await load(follows("f", { where: 'dt < "2026-01-06"', features: { city: "category" } }), files);
  expect(all.follow).toEqual([
    ["a", "b", 1, { city: "São Paulo" }],
    ["b", "c", 1, { city: null }],
  ]);
  expect(await refusal(load(follows("f"), { ...files, "f/_delta_log/0.json": "{}" }))).toMatch(/Delta Lake/);
});

test.each([
  [
    ['"$1,003.50"', "$2", "-$3", "$-4"],
    [1003.5, 2, -3, -4],
  ],
  [
    ['"1.003,50 €"', '"2\u00a0€"', "−3 €"],
    [1003.5, 2, -3],
  ],
  [
    ["USD 12", "3.5 USD"],
    [12, 3.5],
  ],
  [
    ["15%", '"12,3 %"', "1"],
    [0.15, 0.123, 1],
  ],
  [["$1", "$2", "€3"], /row 4: n is "€3", and other amounts in its column are in \$/],
  [['"$1,003"'], /row 2: n is "\$1,003", which is ambiguous/],
  [["1", "$5%"], /row 3: n is "\$5%", which is not a number/],
])("the numbers %j are %s", async (cells, expected) => {
  const loading = load(users("u.csv", { features: { n: "number" } }), {
    "u.csv": csv("id,n", ...cells.map((cell, at) => [at, cell])),
  });
  if (expected instanceof RegExp) expect(await refusal(loading)).toMatch(expected);
  else expect((await loading).all.user.map(([, value]) => value)).toEqual(expected);
});

test("a table of 1,000 columns and 50 rows takes little memory", () => {
  const names = Array.from({ length: 1000 }, (_, at) => `x${at}`);
  const rows = Array.from({ length: 50 }, (_, row) => [row, ...names.map((_, at) => `${at % 2 ? "$" : ""}${row}.5`)]);
  const directory = folder({
    "u.csv": csv(["id", ...names], ...rows),
    "graph.yaml": users("u.csv", { features: Object.fromEntries(names.map((name) => [name, "number"])) }),
    "peak.cjs": 'process.on("exit", () => console.error(process.resourceUsage().maxRSS));',
  });
  const { status, stderr } = spawnSync(process.execPath, ["-r", "./peak.cjs", CLI, "load"], { cwd: directory });
  expect(status).toBe(0);
  expect(Number(stderr) / 1024).toBeLessThan(500);
});

describe("a filter on a time", () => {
  const files = { "f.csv": csv("src,dst,at,seen", "a,b,2026-01-04,31/12/2025", "b,c,2026-01-05,13/01/2026") };
  test.each([
    'at < "2026-01-05"',
    '"2026-01-05T00:00:00Z" > at',
    "at < 1767571200",
    "at <= 1767571199999",
    "at < 20260105",
    'at == "2026-01-04"',
    'at != "2026-01-05" && at != null',
    'seen < "2026-01-05"',
  ])("%s", async (where) => {
    expect(ends(await load(follows("f.csv", { time: "at", where }), files))).toEqual(["a>b"]);
  });

  test.each([
    ['at < "05/01/2026"', /"05\/01\/2026" is not a time. Write it like 2026-01-05/],
    ['at in ["2026-01-04"]', /holds times. Compare it with a date/],
  ])("%s is refused", async (where, message) => {
    expect(await refusal(load(follows("f.csv", { time: "at", where }), files))).toMatch(message);
  });
});

test("a text is whole for display and filters", async () => {
  const { store } = await load(follows("f.csv", {}, { file: "u.csv", features: { title: "text" } }), {
    "u.csv": csv("id,title", 'b,"Lion King, The"', "c,Lion"),
    "f.csv": csv("src,dst", "a,b", "a,c"),
  });
  const where = 'title == "Lion King, The" && title.contains("King")';
  expect(await reading(store, (graph) => neighborsOf(graph, "user:a", { edge: "follow", where }))).toEqual([
    { id: "b", weight: 1 },
  ]);
});

describe("a workbook", () => {
  const idsIn = async (sheets) => {
    const path = join(folder({ "s.xlsx": await workbook(sheets) }), "s.xlsx");
    const rows = [];
    for await (const batch of readIdTable(path, { names: ["id"], knowsAny: async () => false }))
      rows.push(...batch.rows);
    return rows.map(({ row, id }) => [row, id]);
  };

  test("lists ids, with or without a header, in the rows that a spreadsheet shows", async () => {
    expect(await idsIn({ Notes: [["See the next sheet"]], List: [[], ["ID"], [123456789012], [], ["007"]] })).toEqual([
      [3, "123456789012"],
      [5, "007"],
    ]);
    expect(await idsIn({ List: [[7]], Empty: [[]] })).toEqual([[1, "7"]]);
  });

  test("never loses a sheet", async () => {
    const sheet = (id) => [["id"], [id]];
    const sheets = { One: sheet("a"), Two: sheet("b") };
    expect(await refusal(idsIn(sheets))).toMatch(/several sheets: "One", "Two"/);
    const files = { "u.xlsx": await workbook(sheets) };
    expect(await refusal(load(users("u.xlsx"), files))).toMatch(/several sheets.*`sheet:`/);
    expect((await load(users("u.xlsx", { sheet: "Two" }), files)).all.user).toEqual([["b"]]);
  });

  /** A sheet of ids and ages, whose last row is this XML. */
  const ending = async (cells) => {
    const parts = unzipSync(
      await workbook({
        List: [
          ["id", "age"],
          ["ann", 31],
        ],
      }),
    );
    const name = "xl/worksheets/sheet1.xml";
    parts[name] = strToU8(strFromU8(parts[name]).replace("</sheetData>", `<row r="3">${cells}</row></sheetData>`));
    return Buffer.from(zipSync(parts));
  };
  const aged = (file, options) => users(file, { features: { age: "number" }, ...options });
  const BOB = '<c r="A3" t="inlineStr"><is><t>bob</t></is></c>';

  test.each([
    [`${BOB}<c r="B3" t="e"><f>1/0</f><v>#DIV/0!</v></c>`, "bob,#DIV/0!", /row 3: age is "#DIV\/0!"/],
    ['<c r="A3" t="e"><v>#REF!</v></c><c r="B3"><v>5</v></c>', "#REF!,5", /row 3: the id .* is #REF!, which means/],
  ])("reads an error as a CSV does: %#", async (cells, row, problem) => {
    expect(await refusal(load(aged("u.xlsx"), { "u.xlsx": await ending(cells) }))).toMatch(problem);
    expect(await refusal(load(aged("u.csv"), { "u.csv": csv("id,age", "ann,31", row) }))).toMatch(problem);
  });

  test("gives a formula's result, and refuses one that has none", async () => {
    const ageOf = async (cell) => {
      const files = { "u.xlsx": await ending(BOB + cell) };
      return (await load(aged("u.xlsx", { missing: ["#N/A"] }), files)).all.user[1][1];
    };
    expect(await ageOf('<c r="B3"><f>B2+1</f><v>32</v></c>')).toBe(32);
    expect(await ageOf('<c r="B3" t="e"><f>NA()</f><v>#N/A</v></c>')).toBeNull();
    expect(await ageOf('<c r="B3" t="str"><f>""</f><v></v></c>')).toBeNull();
    expect(await refusal(ageOf('<c r="B3"><f>B2+1</f><v /></c>'))).toMatch(/formula in B3 has never been calculated/);
  });

  test("that has rounded a long id is refused", async () => {
    const files = { "u.xlsx": await workbook({ List: [["id"], [1.23456789012345e17]] }) };
    expect(await refusal(load(users("u.xlsx"), files))).toMatch(/row 2: the id "1.23456789012345E\+17"/);
  });
});

test("a table's distinct ids are found within the least memory, however many there are", async () => {
  vi.stubEnv("GRAPHKIN_MEMORY", "512MB");
  const ids = "select (hash(i) % 40000000)::varchar as id from range(24000000) t(i)";
  const count = await Workspace.use((workspace) => workspace.count(`(select distinct id from (${ids}))`)).finally(() =>
    vi.unstubAllEnvs(),
  );
  // 1 − exp(−0.6) of the possible ids are drawn.
  expect(count / 40e6).toBeCloseTo(0.4512, 3);
}, 120_000);

test("long vectors load in as much of the budget as their row groups need, and past it are refused with a remedy", async () => {
  const directory = folder({ "graph.yaml": JSON.stringify(users("u.parquet", { features: { x: "vector" } })) });
  const rows = "select i as id, list_transform(range(128), lambda j: random()::float) as x from range(250000) t(i)";
  await Workspace.use((workspace) => workspace.run(`copy (${rows}) to '${join(directory, "u.parquet")}'`));
  const loaded = cli(directory, ["load", "graph.yaml", "--memory", "1GB"]);
  expect(loaded.stdout).toMatch(/250,000 user/);
  const refused = cli(directory, ["load", "graph.yaml", "--memory", "520MB"]);
  expect(refused.stderr).toMatch(/The rows of u.parquet do not fit in the memory budget. Give the job more memory/);
});

test("where no vector is held, running out of memory is not blamed on the size of the rows", () =>
  Workspace.use(async (workspace) => {
    const directory = folder({ "u.csv": 'id,x\n1,"[1,2]"\n' });
    const open = (column, kind) => Source.open(workspace, directory, undefined, { file: "u.csv" }, [{ column, kind }]);
    const exhaust = () => Promise.reject(new Error("Out of Memory Error: failed to allocate"));
    const [ids, vectors] = [await open("id", "id"), await open("x", "vector")];
    await expect(ids.holdingRows(exhaust)).rejects.toThrow(/Reading .*u.csv takes more than the memory budget/);
    await expect(vectors.reading(exhaust)).rejects.toThrow(/Reading .*u.csv takes more than the memory budget/);
    await expect(vectors.holdingRows(exhaust)).rejects.toThrow(/The rows of .*u.csv do not fit/);
  }));

test.each(['"","",""', '"",,', ',"",""'])("the empty row %s is left out, as one without quotes is", async (row) => {
  const files = { "f.csv": `"src","dst","note"\n"ann","bo","say ""hi"""\n${row}\n"bo","cy",""\n${row}\n` };
  const { store, ...clean } = await load(follows("f.csv"), { "f.csv": "src,dst\nann,bo\nbo,cy\n" });
  expect(await load(follows("f.csv"), files)).toMatchObject(clean);
});
