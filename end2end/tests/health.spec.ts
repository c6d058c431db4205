import { button, confirm, expect, open, signIn, test } from "../support/fixtures";

test("a consumer is renamed from Health, and a refusal keeps the form", async ({ site, page }) => {
  await site.accept("pay-1");
  await site.until("COMPLETED", 1);
  await signIn(page, "admin");
  await open(page, "/health");
  const names = page.getByRole("table", { name: "Consumers and sources" });

  await button(names.getByRole("row", { name: /^billing/ }), "Rename").click();
  await page.getByRole("dialog").getByLabel("New name").fill("billing");
  await confirm(page, "Rename in all tenants", "It does more now");
  await expect(page.getByRole("dialog").getByRole("alert")).toContainText("The new name must differ");
  await page.getByRole("dialog").getByLabel("New name").fill("payments");
  await confirm(page, "Rename in all tenants", "It does more now");

  await expect(names).toContainText("payments");
  await expect.poll(() => site.sql("select queue from postroom.envelope")).toEqual([{ queue: "payments" }]);
});

test("an unrouted webhook shows its value, and routing again says what became of it", async ({ site, page }) => {
  await site.deliver("app", "ping", Buffer.from('{"account":"_reserved"}'));
  await signIn(page, "admin");
  await open(page, "/health");
  await expect(page.getByRole("table", { name: "Unrouted deliveries" })).toContainText("_reserved");

  await button(page, "Route again").click();
  await confirm(page, "Route all", "Mapped now");

  await expect(page.getByText("Accepted: 0. Still unrouted: 1.")).toBeVisible();
});
