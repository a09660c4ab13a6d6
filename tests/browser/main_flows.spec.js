/* What most users do, in each browser and at each width. */
import { WIDTHS, clippedFigures } from "./clipping.js";
import { Daemon, dragOver } from "./daemon_support.js";
import { expect, render, scratch, test } from "./support.js";
import { SERVER, ViewerPage } from "./viewer_support.js";

const EVERYWHERE = { tag: ["@long", "@firefox"] };

async function expectWhole(page, name) {
    await expect.poll(() => clippedFigures(page)).toEqual([]);
    // In Firefox a screenshot adds a style sheet, which the daemon's page forbids.
    if (test.info().project.name === "chromium") await page.screenshot({ path: scratch(`${name}.png`) });
}

for (const width of WIDTHS) {
    test(`the viewer zooms, searches and lists callers at ${width} px`, EVERYWHERE, async ({ page }) => {
        await page.setViewportSize({ width, height: 800 });
        const viewer = await ViewerPage.open(page, SERVER);
        await viewer.click(0.6, 2);
        await viewer.expectFrame(0.9, 3, "send [kernel] Total 25 samples (25.00%)");
        await viewer.search.fill("COPY");
        await expect(viewer.matched).toHaveText("Matched 45.00%, 37.50% of zoom");
        await viewer.press("Enter");
        await expect(viewer.status).toContainText("copy Total 15 samples");
        await expectWhole(page, "zoomed");
        await page.evaluate(() => history.back());
        await expect(viewer.matched).toHaveText("Matched 45.00%");
        await viewer.press("r", "i", "d");
        await viewer.expectFrame(0.1, 1, "copy Total 45 samples");
        await viewer.row("copy").click();
        await expect(viewer.callsOf("Callers")).toHaveText(["30 66.67% parse", "15 33.33% reply"]);
        await expectWhole(page, "callers");
        await viewer.press("?");
        await expectWhole(page, "help");
    });

    test(`an SVG zooms, searches and gives details at ${width} px`, EVERYWHERE, async ({ page }) => {
        await page.setViewportSize({ width, height: 800 });
        const flags = [
            "--width",
            String(width),
            "--factor",
            "1e6",
            "--subtitle",
            "build 20261230, ".repeat(9),
        ];
        await page.goto(`${render("graph.svg", SERVER, ...flags)}?s=COPY`);
        await expect(page.locator("#matched")).toHaveText("Matched: 45%");
        await page.locator("[data-name=reply]").click();
        await expect(page.locator("#matched")).toHaveText("Matched: 45% (37.5% of the zoom)");
        await expect(page.locator("[data-name=parse]")).toBeHidden();
        await page.locator("[data-name=send]").hover();
        await expect(page.locator("#details")).toContainText("25,000,000 samples, 25.00%");
        await expect.poll(() => clippedFigures(page, "#frames")).toEqual([]);
        await page.keyboard.press("Escape");
        await page.keyboard.press("Escape");
        await expect(page.locator("[data-name=parse]")).toBeVisible();
    });
}

test.describe("the daemon's page", EVERYWHERE, () => {
    const daemon = new Daemon();
    let edges;

    test.beforeAll(async () => {
        edges = await daemon.startWithLosses();
    });

    test.afterAll(() => daemon.close());

    async function drag(page, from, to) {
        await page.locator(".chart").scrollIntoViewIfNeeded();
        await dragOver(page, from, to);
        await expect(page.locator("[aria-busy=true]")).toHaveCount(0);
    }

    for (const width of WIDTHS)
        test(`selects and compares ranges at ${width} px`, async ({ page }) => {
            await page.setViewportSize({ width, height: 800 });
            await page.goto(`${daemon.url}#since=@${edges[0]}&until=@${edges.at(-1)}`);
            const viewer = new ViewerPage(page);
            await expect(viewer.heading).toContainText("22,064 samples");
            await drag(page, 0.6, 0.9);
            await expect(page.locator(".band.range")).toBeVisible();
            await expect(viewer.heading).toContainText(/^\d{1,2},000 samples/);
            await expectWhole(page, "range");
            await page.keyboard.down("Shift");
            await drag(page, 0.1, 0.25);
            await page.keyboard.up("Shift");
            await expect(page.getByLabel("Report")).not.toBeEmpty();
            await expect(viewer.heading).toContainText("→");
            await viewer.search.fill("steady");
            await expect(viewer.matched).toHaveText("Matched 100.00%, 100.00% before");
            await expectWhole(page, "comparison");
        });
});
