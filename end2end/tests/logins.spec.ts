import { expect, open, rows, signIn, test } from "../support/fixtures";

test("the Access page lists each database login with what it may do", async ({ page, site }) => {
  const login = `${site.database}_<b>`;
  await site.sql(`create role "${login}" login`);
  await site.sql("select postroom.grant_login($1, '{checkout}', '{billing}', '{}', true, null)", [login]);
  await signIn(page, "admin");

  await open(page, "/access");

  const row = rows(page).filter({ hasText: login });
  await expect(row).toContainText("Accept under checkout; consume billing; emit");
  await expect(rows(page).filter({ hasText: "as a superuser" })).toContainText("postgres");

  await site.sql(`grant select on postroom.envelope to "${login}"`);
  await page.setViewportSize({ width: 390, height: 844 });
  await page.reload();
  await expect(row.getByText("Its grants do not limit it.")).toBeVisible();
});
