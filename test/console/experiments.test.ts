import { beforeAll, expect, test } from "vitest";
import { Random } from "../../core/random.js";
import { DAY } from "../../core/time.js";
import { definitionShape } from "../../platform/experiments/definition.js";
import { Experiments } from "../../platform/experiments/experiments.js";
import { prepareRooms } from "../platform/experiments/site.js";
import { servingSite } from "../serving/site.js";
import { checkPage, MARKUP, openConsole, tabTo } from "./browser.js";

const LONG = "friends_of_friends_with_the_second_ranker_and_a_long_name";
const FILTER = 'id != "r1"';

let [site, url, client, post] = [];

beforeAll(async () => {
  site = await prepareRooms();
  const scenes = Object.fromEntries(
    ["home", MARKUP].map((name) => [name, { recall: { model: "rooms", where: FILTER } }]),
  );
  ({ url, client, post } = await servingSite(site, { config: { scenes } }));
});

/** Synthetic traffic from four days ago. `chances` has each variant's click rate; users of one that it lacks are lost. */
async function addTraffic(scene, users, chances) {
  const experiments = await Experiments.open(site.store, async (_, arrivals) =>
    arrivals.map(({ user }) => user % 10 > 0),
  );
  const [random, start] = [new Random(scene), Date.now() - 4 * DAY];
  const variants = [
    { name: "control" },
    { name: scene === "home" ? "friends" : LONG, recall: { model: "rooms", channel: "friends" } },
    { name: "popular", ranker: null },
  ];
  const definition = definitionShape.parse({ name: scene === "home" ? "channels" : "leaky", scene, variants });
  await experiments.start({ ...definition, history: "visit" }, { time: start, salt: `salt${users}` });
  for (let number = 0; number < users; number++) {
    const [user, placement] = [String(number), experiments.place(scene, String(number))];
    const chance = chances[placement.variant.name];
    for (let day = 0; chance && (day === 0 || (day < 3 && random.uniform() < 0.4)); day++) {
      const request = experiments.expose(placement, user, "id", ["r1", "r2", "r3", "r4", "r5"], start + day * DAY);
      if (random.uniform() > 5 * chance) continue;
      for (const [event, value] of Object.entries({ click: 1, watch: random.below(300) }))
        experiments.addFeedback({ request, user, item: "r1", event, value });
    }
  }
  await experiments.close();
}

test("by keyboard, an experiment is started from the form, and is stopped and deleted only once confirmed", async (context) => {
  const page = await openConsole(context, url, "experiments");
  const { keyboard } = page;
  const press = async (name, key = "Enter") => {
    await tabTo(page.getByRole("button", { name, exact: true }));
    await keyboard.press(key);
  };
  const type = (locator, text) => tabTo(locator).then(() => keyboard.type(text));
  await page.getByText("No experiments yet").waitFor();
  await checkPage(page, "experiments-empty");
  await press("New experiment");
  const second = page.getByRole("group", { name: "Variant 1" });
  await type(page.getByLabel("Experiment's name"), "by-hand");
  await type(second.getByLabel("Weight"), "3");
  await type(second.getByLabel("Recall"), "rooms");
  expect(await second.getByLabel("Filter on items").inputValue()).toBe(FILTER);
  await type(second.getByLabel("Candidates"), "7");
  await type(second.getByLabel("popularity"), " ");
  await type(page.getByLabel("Rates"), "click!");
  await press("Start the experiment");
  await page.getByRole("alert").getByText("expected rate:EVENT").waitFor();
  await checkPage(page, "experiments-form");
  await type(page.getByLabel("Rates"), "click, like");
  await type(page.getByLabel("Decided by"), "Watch");
  await press("Start the experiment");
  await page.getByText("It is too early to tell").waitFor();
  await checkPage(page, "experiments-started");
  expect((await post("experiments/list", {})).body.experiments).toMatchObject([
    {
      variants: [
        { weight: 1 },
        { weight: 3, recall: [{ model: "rooms", channel: "popularity", where: FILTER, top: 7 }] },
      ],
      metrics: ["mean:watch", "rate:click", "rate:like", "retention"],
    },
  ]);

  await press("Stop");
  await page.getByRole("dialog").waitFor();
  await keyboard.press("Escape");
  expect((await client.recommend({ scene: "home", user: "u1" })).experiment).toBe("by-hand");
  await press("Stop");
  await press("Stop the experiment");
  await page.getByText("It was stopped too early").waitFor();
  expect((await client.recommend({ scene: "home", user: "u1" })).experiment).toBe("");
  await press("Delete");
  await press("Delete the experiment");
  await page.getByText("No experiments yet").waitFor();
});

test("a change shows only once its buttons answer again, and a question does not outlive its page", async (context) => {
  await post("experiments/start", { name: "slow", scene: "home", variants: [{ name: "a" }, { name: "b" }] });
  const page = await openConsole(context, url, "experiments");
  await page.getByRole("link", { name: "slow" }).click();
  const refreshed = () =>
    page.waitForResponse(async (reply) => reply.url().endsWith("/show") && "stopped" in (await reply.json()));
  let busy;
  await page.route("**/v1/experiments/stop", async (route) => {
    const [response] = await Promise.all([route.fetch(), refreshed()]);
    await page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))");
    busy = await page.locator("[aria-disabled=true]").allInnerTexts();
    await route.fulfill({ response });
  });
  await page.getByRole("button", { name: "Stop" }).click();
  await page.getByRole("button", { name: "Stop the experiment" }).click();
  await page.getByText("It was stopped too early").waitFor();
  expect(busy).toEqual(["Stop"]);
  await page.keyboard.press("Enter");
  await page.getByRole("button", { name: "Delete the experiment" }).waitFor();
  await page.goBack();
  await page.getByRole("dialog").waitFor({ state: "detached" });
  expect((await post("experiments/remove", { name: "slow" })).status).toBe(200);
});

test("results give the verdict and the intervals for each group, and flag a skewed split", async (context) => {
  await addTraffic("home", 2400, { control: 0.08, friends: 0.13, popular: 0.075 });
  await addTraffic(MARKUP, 400, { control: 0.05, [LONG]: 0.15 });
  const page = await openConsole(context, url, "experiments");
  await page.getByRole("cell", { name: MARKUP }).waitFor();
  await checkPage(page, "experiments-list");
  await page.getByRole("link", { name: "channels" }).click();
  await page.getByText(/^friends beats control on click rate: \+/).waitFor();
  const plots = page.getByRole("img", { name: /lift over control\. friends: .* to .*\. popular: / });
  expect(await plots.count()).toBe(3);
  await checkPage(page, "experiments-full");
  await tabTo(page.getByRole("tab", { name: "All users" }));
  await page.keyboard.press("ArrowRight");
  await page.reload();
  await page.getByText("Users with no visit edge").waitFor();
  expect(await plots.count()).toBe(0);
  await page.goto(`${url}/#/experiments/leaky`);
  await page.getByRole("alert").getByText("The split is skewed").waitFor();
  expect(await page.getByText("Winner", { exact: true }).count()).toBe(0);
  await checkPage(page, "experiments-skewed");
  for (const width of [1280, 375]) {
    await page.setViewportSize({ width, height: 800 });
    const spilling = (all) =>
      all
        .filter((each) =>
          !each.closest("svg")
            ? each.scrollWidth > each.clientWidth
            : each.getBoundingClientRect().right > each.closest("svg").getBoundingClientRect().right,
        )
        .map((each) => each.textContent);
    await expect
      .poll(() => page.locator("td, .scroll, svg .name").evaluateAll(spilling), { timeout: 30_000 })
      .toEqual([]);
  }
});

test("it says that it is loading, and why it failed", async (context) => {
  let release;
  const held = new Promise((resolve) => (release = resolve));
  const before = (page) => page.route("**/v1/experiments/show", (route) => held.then(() => route.continue()));
  const page = await openConsole(context, url, "experiments/missing", { before });
  await page.getByRole("heading", { name: "missing" }).waitFor();
  await page.getByText("Loading…").waitFor();
  await checkPage(page, "experiments-loading");
  release();
  await page.getByRole("alert").getByText('There is no experiment "missing"').waitFor();
  await checkPage(page, "experiments-failing");
});
