import { execFileSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

import { test as base, expect } from "@playwright/test";

export const build = process.env.SMOLDER_BUILD ?? fileURLToPath(new URL("../../build", import.meta.url));

/** Runs `smolder render` on `input`, and returns the URL of the output. `name` picks the format. */
export function render(name, input, ...flags) {
    const path = base.info().outputPath(name);
    mkdirSync(dirname(path), { recursive: true });
    execFileSync(`${build}/bin/smolder`, ["render", "-o", path, ...flags], { input, stdio: "pipe" });
    return pathToFileURL(path).href;
}

/** As Playwright's own, but a script error on the page fails the test. */
export const test = base.extend({
    page: async ({ page }, use) => {
        const errors = [];
        page.on("pageerror", (error) => errors.push(error.message));
        await use(page);
        expect(errors).toEqual([]);
    },
});

export { expect };
