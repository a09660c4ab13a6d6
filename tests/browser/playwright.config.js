import { defineConfig } from "@playwright/test";

import { build } from "./support.js";

// Tests tagged @long need SMOLDER_LONG. With it, those tagged @firefox run in Firefox as well.
const isLong = Boolean(process.env.SMOLDER_LONG);

const chromium = {
    name: "chromium",
    grepInvert: isLong ? [] : /@long/,
    use: { launchOptions: { executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium" } },
};

// This channel drives an unpatched Firefox, through WebDriver BiDi.
const firefox = {
    name: "firefox",
    grep: /@firefox/,
    use: {
        browserName: "firefox",
        channel: "moz-firefox",
        launchOptions: { executablePath: process.env.FIREFOX ?? "/usr/bin/firefox-esr" },
    },
};

export default defineConfig({
    outputDir: `${build}/browser-results`,
    workers: 2,
    timeout: 90_000,
    expect: { timeout: 20_000 },
    forbidOnly: true,
    reporter: process.env.PLAYWRIGHT_JUNIT_OUTPUT_FILE ? [["dot"], ["junit"]] : "list",
    use: { viewport: { width: 1280, height: 800 } },
    projects: isLong ? [chromium, firefox] : [chromium],
});
