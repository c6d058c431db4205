import { button, expect, hydrated, link, rows, signIn, test } from "../support/fixtures";

test("a pasted id leads to one timeline, from arrival to the delivery of its event", async ({ site, page }) => {
  const order = { type: "order.placed", payload: '{"sku":"mug","quantity":1}' };
  await site.accept("evt_42", order);
  await site.accept("evt_42", order);
  await site.accept("evt_42", { ...order, payload: '{"sku":"mug","quantity":12}' });
  await site.accept("evt_42", { tenant: "globex" });
  await site.until("COMPLETED", 3);

  await signIn(page, "admin");
  await hydrated(page);
  await page.keyboard.press("/");
  await page.keyboard.insertText("evt_41");
  await page.keyboard.press("Enter");
  await expect(page.locator(".empty")).toContainText("No record");
  await hydrated(page);
  await page.keyboard.press("/");
  await page.keyboard.insertText(" evt_42 ");
  await page.keyboard.press("Enter");
  await expect(rows(page).filter({ hasText: "globex" })).toHaveCount(1);
  await link(rows(page).filter({ hasText: "acme" }), "evt_42").click();

  const timeline = page.locator(".timeline");
  for (const moment of [
    "Accepted from shop",
    "1 duplicate",
    "Conflict",
    "Completed",
    "Emitted invoice.issued",
    "Delivered at",
  ]) {
    await expect(timeline).toContainText(moment);
  }
  // A poll leaves payloads out, and must not take the diff with it.
  await site.accept("evt_42", order);
  await expect(timeline).toContainText("2 duplicates");
  await expect(timeline.locator("del")).toHaveText(/"quantity": 1$/);
  await expect(timeline.locator("ins")).toHaveText(/"quantity": 12$/);
});

test("no record says how far back records go, and payloads can be searched", async ({ site, page }) => {
  await site.accept("evt_1", { payload: '{"coupon":"SPRING-24"}' });
  await site.accept("evt_2");

  await signIn(page, "acme");
  await page.goto("/search?q=SPRING-24");
  await expect(page.locator(".empty")).toContainText(/No record.*Records go back to \d{4}-/);

  await link(page, "Search inside payloads").click();
  await expect(page.getByRole("combobox", { name: "Tenant" })).toHaveValue("acme");
  await button(page, "Search").click();
  await expect(page.locator(".callout")).toContainText("1 found in 2 payloads");
  await expect(rows(page)).toContainText(["evt_1"]);
});
