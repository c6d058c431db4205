import { button, confirm, expect, link, rows, signIn, test } from "../support/fixtures";

test("the slowest tenant is first, and its page charts each queue", async ({ site, page }) => {
  await site.acceptMany("pay-", 3, ["acme", "globex"]);
  await site.until("COMPLETED", 6);
  await site.accept("stuck", { tenant: "globex", consumer: "reports" });

  await signIn(page, "admin");
  await expect(rows(page)).toContainText(["globex", "acme"]);
  await link(page, "globex").click();
  const chart = (queue: string) =>
    page.getByRole("table", { name: "Traffic by queue" }).getByRole("link", { name: queue });
  await chart("billing").click();
  await expect(page.getByRole("img", { name: "Consumer billing: 3 accepted, 3 completed, 0 failed" })).toBeVisible();
  await link(page, "Last week").click();
  await expect(page).toHaveURL(/window=week/);
  await chart("reports").click();
  await expect(page.getByRole("img", { name: "Consumer reports: 1 accepted, 0 completed, 0 failed" })).toBeVisible();

  await link(page, "Health").click();
  await expect(page.getByText("No worker serves the consumer reports.")).toBeVisible();
  await expect(page.getByText(/checks failing. See .*Every backlog has a worker/)).toBeVisible();
});

test("on a phone, a tenant's page keeps each queue's status and wait", async ({ site, page }) => {
  await site.accept("later", { type: "throttled" });
  await site.until("RETRYABLE", 1);
  await page.setViewportSize({ width: 375, height: 800 });

  await signIn(page, "acme");

  const queue = rows(page).filter({ hasText: "billing" }).first();
  await expect(queue.getByText("Failing")).toBeInViewport({ ratio: 1 });
  await expect(queue.getByRole("cell", { name: /^\d+ (s|min)$/ })).toBeInViewport({ ratio: 1 });
});

test("every waiting message says why", async ({ site, page }) => {
  await site.accept("head", { type: "poison", key: "cart-7" });
  const reasons: [string, RegExp][] = [
    [await site.accept("next", { key: "cart-7" }), /behind.*head/i],
    [await site.accept("later", { type: "throttled" }), /Backing off until/],
    [await site.accept("lonely", { consumer: "reports" }), /no .*worker/i],
  ];
  await site.until("DEAD", 1);

  await signIn(page, "acme");
  for (const [address, why] of reasons) {
    await page.goto(address);
    await expect(page.locator(".callout", { hasText: "Why is this waiting?" })).toContainText(why);
  }
});

test("a pause has a reason and a banner, and never stops accept", async ({ site, page }) => {
  await site.accept("before");
  await site.until("COMPLETED", 1);
  await signIn(page, "acme");

  await button(page, "Pause acme").click();
  await page.getByRole("dialog").getByLabel("Ends").selectOption("After 1 hour");
  await confirm(page, "Pause acme", "Moving their ledger");
  await expect(page.locator(".banners")).toContainText(
    /Paused: acme. By acme@example.test.*until.*Moving their ledger/,
  );

  await page.goto(await site.accept("during"));
  await expect(page.getByText(/Paused by acme@example.test until .*: Moving their ledger/)).toBeVisible();
  expect(await site.effects("during")).toBe(0);
  await button(page, "Resume acme").click();
  await expect(page.locator(".timeline")).toContainText("Completed");
});

test("a consumer is paused for all tenants from its list, with nothing dead", async ({ site, page }) => {
  await site.accept("pay-1");
  await signIn(page, "admin");
  await page.goto("/inbox");
  await page.getByLabel("Consumer").selectOption("billing");
  await button(page, "Filter").click();

  await button(page, "Pause billing in all tenants").click();
  await confirm(page, "Pause billing in all tenants", "The bank is down");
  await expect(page.locator(".banners")).toContainText("Paused: billing in all tenants.");
});
