import { defineConfig } from "@playwright/test";

import { build } from "./support.js";

export default defineConfig({
    outputDir: `${build}/browser-results`,
    workers: 2,
    timeout: 90_000,
    expect: { timeout: 20_000 },
    forbidOnly: true,
    reporter: process.env.PLAYWRIGHT_JUNIT_OUTPUT_FILE ? [["dot"], ["junit"]] : "list",
    use: {
        viewport: { width: 1280, height: 800 },
        launchOptions: { executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium" },
    },
});
