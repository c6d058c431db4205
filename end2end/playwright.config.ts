import { defineConfig } from "@playwright/test";

import { chromium } from "./support/programs";

export default defineConfig({
  testDir: "tests",
  globalSetup: "./support/cluster.ts",
  fullyParallel: true,
  workers: 2,
  forbidOnly: true,
  reporter: "list",
  timeout: 180_000,
  expect: { timeout: 30_000 },
  use: {
    viewport: { width: 1440, height: 900 },
    timezoneId: "Asia/Tokyo",
    actionTimeout: 30_000,
    screenshot: "only-on-failure",
    launchOptions: { executablePath: chromium() },
  },
});
