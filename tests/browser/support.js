import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

import { test as base, expect } from "@playwright/test";

export const build = process.env.SMOLDER_BUILD ?? fileURLToPath(new URL("../../build", import.meta.url));

/** A path in the test's own folder. */
export function scratch(name) {
    const path = base.info().outputPath(name);
    mkdirSync(dirname(path), { recursive: true });
    return path;
}

export function smolder(words, input = "") {
    execFileSync(`${build}/bin/smolder`, words, { input, stdio: "pipe" });
}

/** Runs `smolder render` on `input`, and returns the URL of the output. `name` picks the format. */
export function render(name, input, ...flags) {
    smolder(["render", "-o", scratch(name), ...flags], input);
    return pathToFileURL(scratch(name)).href;
}

/** As render(), for `smolder diff`. */
export function compare(name, before, after, ...flags) {
    writeFileSync(scratch("before"), before);
    writeFileSync(scratch("after"), after);
    smolder(["diff", scratch("before"), scratch("after"), "-o", scratch(name), ...flags]);
    return pathToFileURL(scratch(name)).href;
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
