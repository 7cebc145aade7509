import { once } from "node:events";
import { createServer } from "node:http";
import { beforeAll, expect, test } from "vitest";
import { until } from "../../bench/services/server.js";
import { servingSite } from "../serving/site.js";
import { checkPage, newPage, openConsole, tabTo } from "./browser.js";
import { emptySite, ODD_ID, saveVersions, shopSite, TOKENS } from "./shop.js";

let site;
let url;
let post;

beforeAll(async () => {
  site = await shopSite();
  await saveVersions(site, { ages: 23, spare: 1 });
  ({ url, post } = await servingSite(site, { data: site.data }));
});

const named = (page, role, name) => page.getByRole(role, { name, exact: true });
const press = async (locator) => {
  await tabTo(locator);
  await locator.page().keyboard.press("Enter");
};
const modelNames = async () => (await post("models/list", {})).body.models.map(({ name }) => name);

test.for([
  ["Graph", "graph/overview", "There is no graph yet", "#/load"],
  ["Models", "models/list", "There are no models yet", "#/jobs"],
])(
  "%s says that it is loading, why it failed, and what to do when there is nothing",
  async ([title, call, nothing, next], context) => {
    const [empty, route] = [emptySite(), title.toLowerCase()];
    const server = await servingSite(empty, { data: empty.data });
    let [release, isFailing] = [undefined, true];
    const held = new Promise((resolve) => {
      release = resolve;
    });
    const before = (page) =>
      page.route(`**/v1/${call}`, (each) => held.then(() => (isFailing ? each.abort() : each.continue())));
    const page = await openConsole(context, server.url, route, { before });
    await named(page, "heading", title).waitFor();
    await checkPage(page, `${route}-loading`);
    release();
    await page.getByText("The server does not answer").waitFor();
    await checkPage(page, `${route}-failing`);
    isFailing = false;
    await page.getByText(nothing).waitFor();
    await checkPage(page, `${route}-empty`);
    expect(await page.locator("main a").getAttribute("href")).toBe(next);
  },
);

test("the keyboard finds a node and walks to its neighbours, whose markup stays text", async (context) => {
  const page = await openConsole(context, url);
  await page.getByRole("img", { name: /Edges of friend.*2–3, 98.4%/ }).waitFor();
  expect(await page.getByRole("img", { name: /The node types/ }).getAttribute("aria-label")).toContain(
    "buy links user to item",
  );
  expect(await page.locator(".stats .value").allInnerTexts()).toEqual(["63", "122", expect.stringMatching(/B$/), "–"]);
  await checkPage(page, "graph-full");
  await tabTo(page.getByLabel("Find a node"));
  await page.keyboard.type("u1\n");
  await press(named(page, "link", "user:u1"));
  await page.getByRole("img", { name: "A drawing of 4 nodes" }).waitFor();
  await press(named(page, "link", "u0"));
  await press(named(page, "link", ODD_ID));
  await page.getByText("<b>Cork</b>").waitFor();
  await page.getByRole("img", { name: "A drawing of 6 nodes" }).waitFor();
  expect([await page.innerText("h1"), await page.locator("main :is(img, b)").count()]).toEqual([`user ${ODD_ID}`, 0]);
  await checkPage(page, "graph-node");
  await page.goBack();
  await tabTo(named(page, "tab", "friend · 3"));
  await page.keyboard.press("ArrowRight");
  await press(named(page, "link", "hat"));
  await press(named(page, "button", "Next page of neighbours"));
  await named(page, "link", "u47").waitFor();
  await page.getByText("13–24 of 60").waitFor();
});

/** Runs in the page: the middle of the orange pixels in a picture, if it has any. */
async function orangeSpot(png) {
  const image = Object.assign(new Image(), { src: `data:image/png;base64,${png}` });
  await image.decode();
  const { width, height } = image;
  const pen = new OffscreenCanvas(width, height).getContext("2d");
  pen.drawImage(image, 0, 0);
  const { data } = pen.getImageData(0, 0, width, height);
  const spots = [];
  for (let at = 0; at < width * height; at++)
    if (data[4 * at] === 0xd9 && data[4 * at + 2] === 0x0d) spots.push([at % width, at / width]);
  const [x, y] = [0, 1].map((axis) => spots.reduce((sum, spot) => sum + spot[axis], 0) / spots.length);
  return spots.length > 0 && { x, y };
}

test("a click on a drawn node opens it, and adds its neighbours", async (context) => {
  const page = await openConsole(context, url, "graph/user/u0");
  const canvas = page.getByRole("img", { name: "A drawing of 5 nodes" });
  const position = await until("the item", async () =>
    page.evaluate(orangeSpot, (await canvas.screenshot()).toString("base64")),
  );
  await canvas.click({ position });
  await named(page, "heading", "item hat").waitFor();
  await page.getByRole("img", { name: "A drawing of 16 nodes" }).waitFor();
});

test("the keyboard promotes, rolls back, unloads and deletes, and is asked first", async (context) => {
  const page = await openConsole(context, url, "models");
  await page.getByText("Serving version 23").waitFor();
  await checkPage(page, "models-full");
  await press(named(page, "link", "ages"));
  await press(named(page, "button", "Promote version 22"));
  await page.getByText("Serving version 22").waitFor();
  await checkPage(page, "models-versions");
  await named(page, "button", "Roll back").press("Enter");
  await page.getByText("Serving version 23").waitFor();
  await press(named(page, "button", "Unload"));
  await press(named(page.getByRole("dialog"), "button", "Unload"));
  await page.getByText("Unloaded").waitFor();
  await page.keyboard.press("Enter");
  await page.getByText("Serving version 23").waitFor();
  await named(page, "button", "Next page of Versions").press("Enter");
  await named(page, "link", "Version 1").press("Enter");
  await page.frameLocator("iframe[sandbox='']").getByText("<b>young</b>").first().waitFor();
  await checkPage(page, "models-report");
  await named(page, "tab", "Metrics").click();
  await named(page, "table", "Metrics").waitFor();

  await page.goto(`${url}/#/models/spare`);
  await press(named(page, "button", "Delete model"));
  await page.getByRole("dialog", { name: "Delete spare?" }).waitFor();
  await checkPage(page, "models-delete");
  await page.keyboard.press("Enter");
  await page.getByRole("dialog").waitFor({ state: "detached" });
  expect(await modelNames()).toEqual(["ages", "spare"]);
  await page.keyboard.press("Enter");
  await press(named(page.getByRole("dialog"), "button", "Delete"));
  await named(page, "heading", "Models").waitFor();
  expect(await modelNames()).toEqual(["ages"]);
});

test("a server with tokens asks for one, and the read token has no button that changes anything", async (context) => {
  const guarded = await servingSite(site, { tokens: TOKENS, data: site.data });
  const page = await openConsole(context, guarded.url, "models/ages");
  await tabTo(page.getByLabel("Token"));
  await page.keyboard.type("wrong\n");
  await page.getByText("The token is not valid").waitFor();
  await checkPage(page, "sign-in");
  await tabTo(page.getByLabel("Token"));
  await page.keyboard.type(`${TOKENS.read}\n`);
  await named(page, "link", "Version 23").waitFor();
  expect(await page.locator("main button:enabled").allInnerTexts()).toEqual(["Previous", "Next"]);
  await named(page, "button", "Sign out").click();
  await page.getByLabel("Token").waitFor();
  expect(await page.evaluate("sessionStorage.length + localStorage.length")).toBe(0);
});

test("another site's page can neither call the API nor frame the console", async (context) => {
  const other = createServer((_, response) =>
    response.setHeader("content-type", "text/html").end(`<iframe src="${url}"></iframe>`),
  ).listen(0, "127.0.0.1");
  context.onTestFinished(() => void other.close());
  await once(other, "listening");
  const page = await newPage(context);
  await page.goto(`http://127.0.0.1:${other.address().port}`);
  expect(await page.frames()[1].title()).not.toMatch(/Graphkin/);
  const outcomes = await page.evaluate((address) => {
    const body = JSON.stringify({ model: "ages", force: true });
    const tries = [
      { body, headers: { "content-type": "application/json" } },
      { body },
      { body, mode: "no-cors" },
      { body: new Blob([body]), mode: "no-cors", referrerPolicy: "no-referrer" },
    ];
    return Promise.all(
      tries.map((each) =>
        fetch(address, { method: "POST", ...each }).then(
          ({ type }) => type,
          () => "blocked",
        ),
      ),
    );
  }, `${url}/v1/models/delete`);
  expect(outcomes).toEqual(["blocked", "blocked", "opaque", "opaque"]);
  const refusal = page.waitForResponse("**/v1/models/delete");
  await page.setContent(
    `<form method="post" enctype="text/plain" action="${url}/v1/models/delete"><button>Go</button></form>`,
  );
  await page.click("button");
  expect((await refusal).status()).toBe(403);
  expect(await modelNames()).toContain("ages");
});
