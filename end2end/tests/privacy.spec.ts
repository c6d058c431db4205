import { readFile } from "node:fs/promises";

import { button, confirm, expect, link, open, signIn, state, test } from "../support/fixtures";

test("a tenant's retention is set, and it is exported, erased by name and restored", async ({ site, page }) => {
  await site.acceptMany("pay", 3, ["acme"]);
  await site.until("COMPLETED", 3);
  await signIn(page, "admin");
  await open(page, "/?tenant=acme");
  await link(page, "Privacy").click();
  const dialog = page.getByRole("dialog");

  await button(page, "Change").click();
  await dialog.getByLabel("Purge payloads after").fill("6m");
  await confirm(page, "Save for acme", "Their contract");
  await expect(dialog.getByRole("alert")).toContainText("ambiguous");
  await dialog.getByLabel("Purge payloads after").fill("6 months");
  await confirm(page, "Save for acme", "Their contract");
  await expect(page.getByRole("definition").filter({ hasText: "6 months" })).toBeVisible();

  const [download] = await Promise.all([page.waitForEvent("download"), link(page, "Export").click()]);
  const exported = await readFile(await download.path(), "utf8");
  expect(exported.match(/"record":"message"/g)).toHaveLength(3);

  await button(page, "Erase").click();
  await dialog.getByLabel("Type the tenant's name").fill("globex");
  await confirm(page, "Erase 3 messages in acme", "They have left");
  await expect(dialog.getByRole("alert")).toContainText("nothing was erased");
  await dialog.getByLabel("Type the tenant's name").fill("acme");
  await confirm(page, "Erase 3 messages in acme", "They have left");

  await expect(page.getByRole("heading", { name: "Erased", exact: true })).toBeVisible();
  expect(await site.sql("select from postroom.envelope where tenant = 'acme'")).toEqual([]);
  await open(page, "/?tenant=acme");
  await link(page, "See the erasure").click();
  await button(page, "Restore").click();
  await confirm(page, "Restore acme", "They are back");
  await expect(page.getByText("acme takes messages again.")).toBeVisible();
});

test("a dead message is purged from its page, which says that it is discarded too", async ({ site, page }) => {
  await site.breakHandler();
  const address = await site.accept("pay-1");
  await site.until("DEAD", 1);
  await signIn(page, "admin");
  await open(page, address);

  await link(page, "Export or purge").click();
  await button(page, "Purge").click();
  await expect(page.getByRole("dialog")).toContainText("It discards 1 message");
  await confirm(page, "Purge 1 in acme", "On request");

  await expect(state(page)).toHaveText("Discarded");
  await expect(page.getByText("The payload was purged.")).toBeVisible();
});
