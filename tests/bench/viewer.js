// Main-thread CPU time of the HTML viewer on profiles of a million nodes: node tests/bench/viewer.js
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { fileURLToPath, pathToFileURL } from "node:url";

import { chromium } from "@playwright/test";

const build = process.env.SMOLDER_BUILD ?? fileURLToPath(new URL("../../build", import.meta.url));

/** Stacks of 20 frames among 20,000 functions, which share less the deeper they go. */
function branching() {
    let seed = 1;
    const random = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
    const frame = (_, depth) => `function_${depth}_${random(depth < 6 ? 3 : 1430)}`;
    return Array.from(
        { length: 72_000 },
        () => `${Array.from({ length: 20 }, frame).join(";")} ${1 + random(50)}\n`,
    );
}

/** The worst case: one caller of a million distinct functions. */
function flat() {
    return Array.from({ length: 1_000_000 }, (_, i) => `main;function_${i} ${1 + ((i * 7919) % 50)}\n`);
}

async function measure(browser, path) {
    const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, reducedMotion: "reduce" });
    const session = await page.context().newCDPSession(page);
    await session.send("Performance.enable", { timeDomain: "threadTicks" });
    const actions = {
        open: () => page.goto(pathToFileURL(path).href, { timeout: 120_000 }),
        zoom: async () => {
            const box = await page.locator("canvas").boundingBox();
            await page.mouse.click(box.x + box.width / 2, box.y + box.height - 45);
        },
        reset: () => page.keyboard.press("0"),
        search: () =>
            page
                .getByRole("searchbox")
                .fill("_1.*7$")
                .then(() => page.keyboard.press("Tab")),
        clear: () => page.keyboard.press("Escape"),
        reverse: () => page.keyboard.press("r"),
    };
    const results = { "file (MB)": +(statSync(path).size / 1e6).toFixed(1) };
    let spent = 0;
    for (const [name, action] of Object.entries(actions)) {
        await action();
        await page.evaluate(
            "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))",
        );
        const { metrics } = await session.send("Performance.getMetrics");
        const total = metrics.find((metric) => metric.name === "TaskDuration").value;
        results[`${name} (ms)`] = Math.round((total - spent) * 1000);
        spent = total;
    }
    results.nodes = await page.evaluate("JSON.parse(document.getElementById('profile').textContent).nodes");
    await page.close();
    return results;
}

const folder = mkdtempSync(`${tmpdir()}/viewer-bench-`);
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium" });
try {
    const results = {};
    for (const shape of [branching, flat]) {
        const path = `${folder}/${shape.name}.html`;
        execFileSync(`${build}/bin/smolder`, ["render", "-o", path], {
            input: shape().join(""),
            stdio: "pipe",
        });
        results[shape.name] = await measure(browser, path);
    }
    console.table(results);
} finally {
    await browser.close();
    rmSync(folder, { recursive: true });
}
