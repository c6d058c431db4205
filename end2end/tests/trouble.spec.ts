import { asSuperuser, PASSWORD } from "../support/cluster";
import { expect, link, open, signIn, test } from "../support/fixtures";

test.use({ statementTimeout: "3s", expectedComplaints: /status of (401|503|504)/ });

test("nothing yet, no match, a time-out and a lost database are four screens", async ({ site, page }) => {
  const heading = (name: string) => page.getByRole("heading", { name });
  await signIn(page, "admin");
  await expect(heading("Nothing here yet")).toBeVisible();
  await site.sql(await page.locator("#first-message").innerText());
  await expect(link(page, "acme")).toBeVisible();

  await page.goto("/inbox?state=dead");
  await expect(heading("No match")).toBeVisible();

  await site.whileLocked("postroom.envelope", async () => {
    await page.goto("/search?q=order-1001");
    await expect(heading("The query timed out")).toBeVisible();
  });

  await asSuperuser(`alter database ${site.database} allow_connections false`);
  await asSuperuser(`select pg_terminate_backend(pid, 10000) from pg_stat_activity where datname = '${site.database}'`);
  await link(page, "Try again").click();
  await expect(heading("The database is unreachable")).toBeVisible();

  await asSuperuser(`alter database ${site.database} allow_connections true`);
  await link(page, "Try again").click();
  await expect(link(page, "order-1001")).toBeVisible();
});

test("an open page says so when its session ends, and sign-in returns to it", async ({ page, context }) => {
  await signIn(page, "acme");
  await open(page, "/inbox?state=dead");
  await context.clearCookies();
  await expect(page.locator(".freshness")).toContainText("Signed out");

  await page.reload();
  await page.getByLabel("Email").fill("acme@example.test");
  await page.getByLabel("Password").fill(PASSWORD);
  await page.keyboard.press("Enter");
  await expect(page).toHaveURL("/inbox?state=dead");
});
