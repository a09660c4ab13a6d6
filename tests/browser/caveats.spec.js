import { readdirSync } from "node:fs";

import { Daemon, settled } from "./daemon_support.js";
import { expect, render, test } from "./support.js";

const daemon = new Daemon();
let edges, segment;

test.beforeAll(async () => {
    edges = await daemon.startWithLosses();
    const state = `${daemon.folder}/state`;
    segment = `${state}/${readdirSync(state).find((name) => name.startsWith("00000001-"))}`;
});

test.afterAll(() => daemon.close());

async function open(page, first, end, more = "") {
    const times = `since=@${edges[0]}&until=@${edges.at(-1)}&range=${edges[first]}-${edges[end]}`;
    await page.goto(`${daemon.url}#${times}${more}`);
    await settled(page);
}

test("the timeline hatches incomplete stretches, and a selection has only its own caveat", async ({ page }) => {
    await open(page, 9, 10);
    const bands = page.locator(".band.incomplete");
    await expect(bands).toHaveText(["samples lost", "partly seen"]);
    await expect(bands.first()).toHaveCSS("background-image", /repeating-linear-gradient/);
    const [band, range] = [await bands.first().boundingBox(), await page.locator(".band.range").boundingBox()];
    expect(band.x).toBeCloseTo(range.x, 0);
    expect(band.width).toBeCloseTo(range.width, 0);
    // Both labels would stand in one place, and the warning matters more.
    await expect(bands.first()).toHaveCSS("font-size", "11px");
    await expect(page.locator(".band.range")).toHaveCSS("font-size", "0px");
    await page.mouse.move(band.x + band.width / 2, band.y + 60);
    await expect(page.locator(".chart-tip")).toContainText(/Samples were lost.*coverage1%/);
    const caveats = page.getByRole("list", { name: "Caveats" });
    await expect(caveats).toContainText("coverage is only 1%");

    await open(page, 0, 9);
    await expect(caveats).toBeHidden();
    await expect(page.locator(".band.range")).toHaveCSS("font-size", "11px");
});

test("a comparison gives the coverage of the side that is short, and no other", async ({ page }) => {
    await open(page, 16, 20, `&baseline=${edges[0]}-${edges[9]}`);
    await expect(page.getByRole("list", { name: "Caveats" })).toContainText('in "after", coverage is only 40%');
    await expect(page.locator(".quality")).toHaveText("2 notes");
    await page.locator(".quality").click();
    await expect(page.getByRole("dialog")).toContainText("13,000 samples were kept in both sides together");
    await page.keyboard.press("Escape");
    await open(page, 9, 10, `&baseline=${edges[0]}-${edges[9]}`);
    await expect(page.locator(".quality")).toHaveText("39.57% lost overall, 1 note");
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
