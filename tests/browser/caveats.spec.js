import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { fileURLToPath } from "node:url";

import { Daemon } from "./daemon_support.js";
import { expect, render, test } from "./support.js";

// Its history is calm, but for a stall in window 9 and brief threads in windows 16 to 19.
const daemon = new Daemon();
let edges, segment;

test.beforeAll(async () => {
    await daemon.open();
    const state = `${daemon.folder}/state`;
    const cwd = fileURLToPath(new URL("..", import.meta.url));
    edges = JSON.parse(execFileSync("/usr/bin/python3", ["-Bm", "support.made_up_history", state], { cwd }));
    segment = `${state}/${readdirSync(state)[0]}`;
    await daemon.start();
    daemon.workload.kill("SIGSTOP");
});

test.afterAll(() => {
    daemon.workload.kill("SIGCONT");
    return daemon.close();
});

async function open(page, first, end) {
    await page.goto(`${daemon.url}#since=@${edges[0]}&until=@${edges.at(-1)}&range=${edges[first]}-${edges[end]}`);
    await expect(page.locator("main .smolder-viewer")).toBeVisible();
    await expect(page.locator("[aria-busy=true]")).toHaveCount(0);
}

test("the timeline hatches incomplete stretches, and a selection has only its own caveat", async ({ page }) => {
    await open(page, 9, 10);
    const bands = page.locator(".band.incomplete");
    await expect(bands).toHaveText(["samples lost", "partly seen"]);
    await expect(bands.first()).toHaveCSS("background-image", /repeating-linear-gradient/);
    const [band, range] = [await bands.first().boundingBox(), await page.locator(".band.range").boundingBox()];
    expect(band.x).toBeCloseTo(range.x, 0);
    expect(band.width).toBeCloseTo(range.width, 0);
    await page.mouse.move(band.x + band.width / 2, band.y + 60);
    await expect(page.locator(".chart-tip")).toContainText(/Samples were lost.*coverage1%/);
    const caveats = page.getByRole("list", { name: "Caveats" });
    await expect(caveats).toContainText("coverage is only 1%");

    await open(page, 0, 9);
    await expect(caveats).toBeHidden();
});

test("the viewer and the SVG show a file's caveat without a click", async ({ page }) => {
    await page.goto(render("stall.html", "", segment));
    await expect(page.getByRole("list", { name: "Caveats" })).toContainText(/coverage is only .*Try this/);
    await page.goto(render("stall.svg", "", segment, "--width", "500"));
    const lines = await page.locator(".caveat").all();
    expect(lines.length).toBeGreaterThan(1);
    for (const line of lines) {
        await expect(line).toBeInViewport({ ratio: 1 });
        expect((await line.boundingBox()).width).toBeLessThan(500);
    }
});
