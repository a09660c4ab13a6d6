import { WIDTHS, clippedFigures } from "./clipping.js";
import { HEAP, LONG_NAME, WAITS, pprof, randomSamples, seeded } from "./made_up_profiles.js";
import { expect, test } from "./support.js";
import { ViewerPage } from "./viewer_support.js";

const LARGE = `main;parse 2345678901\nmain;${LONG_NAME} 19968\nmain;reply;send_[k] 1234567\n`;
const EARLIER = "main;parse 1345678901\nmain;gone 456789012\nmain;reply;send_[k] 99\n";
const random = (kind, seed) => pprof(kind, randomSamples(kind, seeded(seed)));
const TITLES = ["--title", "checkout-service on web-0412", "--subtitle", "release 2026.12.3, ".repeat(5)];

async function expectWholeAtEveryWidth(page, viewer) {
    await viewer.search.fill("parse|main");
    await viewer.table.press("ArrowDown");
    await viewer.press("Enter");
    for (const width of WIDTHS) {
        await page.setViewportSize({ width, height: 800 });
        await viewer.canvas.scrollIntoViewIfNeeded();
        await viewer.hover(0.5, 1);
        await expect.poll(() => clippedFigures(page), `${width} px`).toEqual([]);
        expect(await viewer.status.evaluate((line) => line.scrollHeight - line.clientHeight)).toBe(0);
        expect((await viewer.names.first().boundingBox()).width).toBeGreaterThan(100);
        for (const part of [viewer.heading, page.locator(".legend")])
            await expect(part).toBeInViewport({ ratio: 1 });
    }
}

test(
    "a comparison of large counts keeps its figures, names and legend",
    { tag: "@firefox" },
    async ({ page }) => {
        const viewer = await ViewerPage.compare(page, EARLIER, LARGE, ...TITLES);
        await expect(viewer.row("parse")).toContainText("2,345,678,901");
        await expectWholeAtEveryWidth(page, viewer);
    },
);

for (const [name, open] of Object.entries({
    counts: (page) => ViewerPage.open(page, LARGE, ...TITLES),
    bytes: (page) => ViewerPage.open(page, LARGE, "--countname", "bytes"),
    heap: (page) => ViewerPage.compare(page, random(HEAP, 1), random(HEAP, 2)),
    waits: (page) => ViewerPage.open(page, random(WAITS, 1)),
    "compared waits": (page) => ViewerPage.compare(page, random(WAITS, 1), random(WAITS, 2)),
}))
    test(`no figure of ${name} is clipped`, { tag: ["@long", "@firefox"] }, async ({ page }) => {
        const viewer = await open(page);
        for (const width of WIDTHS) {
            await page.setViewportSize({ width, height: 800 });
            await expect.poll(() => clippedFigures(page), `${width} px`).toEqual([]);
        }
        await expectWholeAtEveryWidth(page, viewer);
    });

test("the check finds a figure that is clipped", { tag: ["@long", "@firefox"] }, async ({ page }) => {
    await ViewerPage.open(page, LARGE);
    await page.evaluate(() => {
        for (const cell of document.querySelectorAll(".amount"))
            cell.style = "width: 124px; overflow: hidden";
    });
    expect(await clippedFigures(page)).toContain("2,345,678,901");
});
