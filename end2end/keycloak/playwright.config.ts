import { defineConfig } from "@playwright/test";

import usual from "../playwright.config";

export default defineConfig(usual, {
  testDir: ".",
  globalSetup: "../support/cluster.ts",
  outputDir: "../test-results",
  timeout: 900_000,
});
