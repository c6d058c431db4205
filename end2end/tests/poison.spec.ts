import { readFile } from "node:fs/promises";

import { button, confirm, expect, link, open, signIn, state, test } from "../support/fixtures";

const PAYLOAD = '{"id":9007199254740993,"price":1.10,"note":"</code></pre><img src=x>"}';

test.use({ permissions: ["clipboard-read", "clipboard-write"] });

test("a poison message opens with its digits, and its discard can be undone", async ({ site, page }) => {
  const address = await site.accept("bad-1", { type: "poison", payload: PAYLOAD, key: "cart-7" });
  await site.accept("good-2", { key: "cart-7" });
  await site.until("DEAD", 1);
  await signIn(page, "acme");
  await open(page, address);

  const laidOut = '{\n  "id": 9007199254740993,\n  "price": 1.10,\n  "note": "</code></pre><img src=x>"\n}';
  expect(await page.locator("#payload").textContent()).toBe(laidOut);
  await button(page, "Copy payload").click();
  await expect.poll(() => page.evaluate(() => navigator.clipboard.readText())).toBe(laidOut);
  const download = page.waitForEvent("download");
  await link(page, "Download").click();
  expect(await readFile(await (await download).path(), "utf8")).toBe(PAYLOAD);

  await expect(link(page, "1 waiting behind it")).toBeVisible();
  await button(page, "Discard").click();
  await confirm(page, "Discard 1 in acme", "The sender's test");
  await expect(state(page)).toHaveText("Discarded");
  await expect.poll(() => site.effects("good-2")).toBe(1);

  await button(page, "Requeue").click();
  await expect(state(page)).toHaveText("Dead");
  await expect(page.locator(".timeline li")).toContainText([
    "failed",
    "The sender's test",
    "Requeued",
    "failed",
    "Dead",
  ]);
});

test("a viewer sees the story, with no payload, error text or buttons", async ({ site, page }) => {
  const address = await site.accept("bad-1", { type: "poison", payload: PAYLOAD });
  await site.until("DEAD", 1);
  await signIn(page, "viewer");
  await page.goto(address);

  await expect(page.locator(".timeline")).toContainText("Attempt 1 failed");
  await expect(page.locator("main")).not.toContainText(/9007199254740993|cannot decode bad-1/);
  await expect(page.getByRole("button", { name: /Requeue|Discard/ })).toHaveCount(0);
});

test("attempts that failed alike share an entry, which opens to each error", async ({ site, page }) => {
  const address = await site.accept("pay-1", { type: "flaky" });
  await site.until("COMPLETED", 1);
  await signIn(page, "acme");
  await page.goto(address);

  const errors = page.locator(".timeline .error:visible");
  await expect(errors).toContainText(["attempt 3 timed out"]);
  await expect(errors).toHaveCount(1);
  await page.getByText("2 earlier attempts with the same cause").click();
  await expect(errors).toContainText(["attempt 3 timed out", "attempt 1 timed out", "attempt 2 timed out"]);
});
