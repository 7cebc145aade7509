import { join } from "node:path";
import { expect, test } from "vitest";
import { folder } from "../fixtures.js";
import { servingSite } from "../serving/site.js";
import { checkPage, openConsole, tabTo } from "./browser.js";

const tokens = { read: "r".repeat(16), admin: "a".repeat(16) };

test("a server with tokens asks for one, by keyboard", async (context) => {
  const directory = folder();
  const { url } = await servingSite({ store: join(directory, "store"), models: join(directory, "models") }, { tokens });
  const page = await openConsole(context, url);
  await tabTo(page.getByLabel("Token"));
  await checkPage(page, "sign-in");
  await page.keyboard.type(`${tokens.read}\n`);
  await page.getByText("Read only").waitFor();
  expect(await page.innerText("h1")).toBe("Graph");
});
