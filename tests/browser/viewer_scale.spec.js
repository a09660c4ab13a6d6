import { expect, test } from "./support.js";
import { ViewerPage } from "./viewer_support.js";

test("a million nodes open, zoom, reverse and search", async ({ page }) => {
    const lines = [];
    for (let i = 0; i < 100_000; i++) {
        const tail = Array.from({ length: 9 }, (_, depth) => `f${(i * 7 + depth * 131) % 1000}`);
        lines.push(`main;g${i % 10};h${i % 100};job${i};${tail.join(";")} 1\n`);
    }
    const viewer = await ViewerPage.open(page, lines.join(""));
    await viewer.click(0.35, 2);
    await viewer.click(0.05, 3);
    await expect(viewer.status).toContainText("h13 Total 1,000 samples");
    await viewer.press("0", "r");
    await viewer.search.fill("^job\\d*7$");
    await expect(viewer.matched).toHaveText("Matched 10.00%");
    await viewer.press("Escape");

    await expect(viewer.table).toHaveAttribute("aria-rowcount", "101112");
    expect(await viewer.rows.count()).toBeLessThan(20);
    await viewer.button("Function").click();
    await viewer.table.evaluate((table) => (table.scrollTop = table.scrollHeight));
    await expect(viewer.row("main")).toBeInViewport();
});

test("a stack 20,000 frames deep needs no recursion", async ({ page }) => {
    const stack = Array.from({ length: 20_000 }, (_, depth) => `level${depth}`).join(";");
    const viewer = await ViewerPage.open(page, `${stack} 3\nlevel0;other 1\n`);
    await viewer.row("level19999").dblclick();
    await page.reload();
    await viewer.press("ArrowDown");
    await expect(viewer.status).toContainText("level19998 Total 3 samples");
    await viewer.expectFrame(0.5, 3, /level199\d\d/);
    await viewer.press("r");
    await viewer.expectFrame(0.5, 3, "level19997");
    await page.mouse.wheel(0, -360);
    await expect
        .poll(() => viewer.hover(0.5, 3).then(() => viewer.tooltip.textContent()))
        .toContain("level19977");
    await viewer.search.fill("^level5000$");
    await viewer.press("Enter");
    await expect(viewer.status).toContainText("level5000 Total 3 samples");
});
