import { test as base, expect, type Locator, type Page } from "@playwright/test";

import { OPERATORS, PASSWORD } from "./cluster";
import { Site } from "./site";

export { expect };

interface Fixtures {
  site: Site;
  statementTimeout: string;
  /** A file beside this one. */
  configFile: string;
  /** Complaints that a test provokes, such as the one that Chromium logs for a 404. */
  expectedComplaints: RegExp | undefined;
  quietConsole: void;
}

/** Every test has a site of its own, and fails if anything reaches the browser's console as an error. */
export const test = base.extend<Fixtures>({
  statementTimeout: ["15s", { option: true }],
  configFile: ["postroom.toml", { option: true }],
  expectedComplaints: [undefined, { option: true }],

  site: async ({ statementTimeout, configFile }, use) => {
    const site = new Site();
    try {
      await site.start(statementTimeout, configFile);
      await use(site);
    } finally {
      await site.stop();
    }
  },

  baseURL: ({ site }, use) => use(site.url),

  quietConsole: [
    async ({ context, expectedComplaints }, use) => {
      const complaints: string[] = [];
      context.on("weberror", (error) => complaints.push(error.error().message));
      context.on("console", (message) => {
        if (message.type() === "error" || message.text().includes("island")) complaints.push(message.text());
      });
      await use();
      expect(complaints.filter((complaint) => !expectedComplaints?.test(complaint))).toEqual([]);
    },
    { auto: true },
  ],
});

export async function signIn(page: Page, who: keyof typeof OPERATORS): Promise<void> {
  await signInWith(page, OPERATORS[who][0], PASSWORD);
}

export async function signInWith(page: Page, email: string, password: string): Promise<void> {
  await page.goto("/sign-in");
  await page.getByLabel("Email").fill(email);
  await page.getByLabel("Password").fill(password);
  await button(page, "Sign in").click();
  await expect(button(page, "Sign out")).toBeVisible();
}

/** Waits until the islands are listening. */
export async function hydrated(page: Page): Promise<void> {
  await expect(page.locator("button.keys")).toBeEnabled();
}

export async function open(page: Page, address: string): Promise<void> {
  await page.goto(address);
  await hydrated(page);
}

export function button(within: Page | Locator, name: string): Locator {
  return within.getByRole("button", { name, exact: true });
}

export function link(within: Page | Locator, name: string): Locator {
  return within.getByRole("link", { name, exact: true });
}

export function rows(page: Page): Locator {
  return page.locator("tbody tr");
}

/** The state beside a message's or a run's title. */
export function state(page: Page): Locator {
  return page.locator(".heading .badge");
}

/** Gives the open dialog its reason, and confirms it. */
export async function confirm(page: Page, label: string, reason: string): Promise<void> {
  const dialog = page.getByRole("dialog");
  await dialog.getByLabel("Reason").fill(reason);
  await button(dialog, label).click();
}
