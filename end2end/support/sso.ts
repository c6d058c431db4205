// What the tests of every identity provider share.

import type { Locator, Page } from "@playwright/test";

import { link } from "./fixtures";
import type { Site } from "./site";

/** As in sso.toml. */
export const CLIENT = { id: "postroom", secret: "the secret of the tests: 100% + more" };

export function signInButton(page: Page): Locator {
  return link(page, "Sign in with Example");
}

/** Moves the session, and the browser's note of its end, an hour into the past. */
export async function letAnHourPass(site: Site, page: Page): Promise<void> {
  await site.sql("update postroom.session set expires_at = expires_at - interval '1 hour'");
  const cookies = (await page.context().cookies(site.url)).filter(({ name }) => name === "postroom-renewal");
  await page.context().addCookies(cookies.map((cookie) => ({ ...cookie, value: String(Number(cookie.value) - 3600) })));
}
