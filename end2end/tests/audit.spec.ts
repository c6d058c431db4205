import { readFile } from "node:fs/promises";

import { OPERATORS } from "../support/cluster";
import { button, confirm, expect, link, open, rows, signIn, state, test } from "../support/fixtures";

test("who replayed what, and why, outlasts the operator's removal", async ({ site, page }) => {
  const original = await site.accept("pay-1");
  await signIn(page, "acme");
  await page.goto(original);
  for (const reason of ["Lost in the warehouse", "Lost again"]) {
    await button(page, "Replay").click();
    await expect(page.getByText("The business effect will happen again.")).toBeVisible();
    await confirm(page, "Replay 1 in acme", reason);
    await expect(page.locator(".tree")).toContainText(reason);
    await expect(state(page)).toHaveText("Completed");
  }

  await signIn(page, "admin");
  await link(page, "Access").click();
  await link(page, "Manage acme@example.test").click();
  await button(page, "Remove").click();
  await button(page.getByRole("dialog"), "Remove").click();
  await expect(page.getByText("acme@example.test is removed.")).toBeVisible();

  await page.goto(original);
  await expect(page.locator(".tree li")).toHaveText([
    /^Original/,
    /^Replay.*Completed.*by acme@example.test.*Lost in the warehouse/,
    /^Replay of a replay.*Completed.*by acme@example.test.*Lost again/,
  ]);

  await link(page, "Audit").click();
  await page.getByLabel("Actor").fill("acme@example.test");
  await page.getByLabel("Action").selectOption("Replayed");
  await button(page, "Filter").click();
  await expect(rows(page)).toHaveText([/pay-1.*Lost again.*console/, /pay-1.*Lost in the warehouse.*console/]);

  for (const [label, lines] of [
    ["Export CSV", 3],
    ["Export JSON Lines", 2],
  ] as const) {
    const download = page.waitForEvent("download");
    await button(page, label).click();
    const exported = await readFile(await (await download).path(), "utf8");
    expect(exported.trim().split("\n")).toHaveLength(lines);
    expect(exported).toContain("Lost in the warehouse");
  }
});

test("a check is accepted on record, and the audit finds it by a pasted address", async ({ site, page }) => {
  await site.accept("stuck", { tenant: "acme", consumer: "reports" });
  await signIn(page, "admin");
  await link(page, "Health").click();
  const check = page.locator(".checks li", { hasText: "Every backlog has a worker" });
  await button(check, "Accept").click();
  await confirm(page, "Accept", "Reports run at night");
  await expect(check.locator(".badge")).toHaveText("Accepted");
  await button(check, "Revoke acceptance").click();
  await expect(check.locator(".badge")).toHaveText("Failing");

  await link(page, "Audit").click();
  await page.getByLabel("Actor").fill(`${OPERATORS.admin[0].toUpperCase()} `);
  await page.keyboard.press("Enter");
  await expect(page).toHaveURL(/\/audit\?.*actor=/);
  await expect(rows(page)).toContainText(["Revoked an acceptance", "Reports run at night"]);
});

test("j passes rows that have no link, and an export follows filters that are only typed", async ({ site, page }) => {
  const message = await site.accept("pay-1");
  await signIn(page, "admin");
  await page.goto(message);
  await button(page, "Sign out").click();
  await signIn(page, "admin");
  await page.goto(message);
  await open(page, "/audit");
  await expect(rows(page).nth(1)).toContainText("Signed in");

  for (const row of [0, 1, 2, 3]) {
    await page.keyboard.press("j");
    await expect(rows(page).nth(row)).toHaveAttribute("data-cursor");
  }

  await page.getByLabel("Action").selectOption("Viewed a payload");
  const download = page.waitForEvent("download");
  await button(page, "Export CSV").click();
  const exported = await readFile(await (await download).path(), "utf8");
  expect(exported).toMatch(/^\ufeffat,.*\r\n(.*view_payload.*\r\n){2}$/);
});
