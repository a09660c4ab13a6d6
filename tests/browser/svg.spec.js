import { expect, render, test } from "./support.js";

const STACKS = `app;main;parse;a_function_with_a_long_name 20
app;main;parse;read;sys_read_[k] 180
app;main;work;work;Hash 500
app;main;work 100
app;other 200
`;

const frame = (page, name) => page.locator(`[data-name="${name}"]`).first();
const widthOf = async (page, name) => Number(await frame(page, name).locator("rect").getAttribute("width"));

async function search(page, term, start = () => page.click("#search")) {
    page.once("dialog", (dialog) => dialog.accept(term));
    await start();
}

test("hovering shows a frame's details", async ({ page }) => {
    await page.goto(render("graph.svg", STACKS));
    await frame(page, "sys_read").hover();
    await expect(page.locator("#details")).toHaveText("Function: sys_read (180 samples, 18.00%) in [kernel]");
    await page.hover("#title");
    await expect(page.locator("#details")).toHaveText("");
});

test("a click zooms, and reset restores every frame", async ({ page }) => {
    await page.goto(render("graph.svg", STACKS));
    const shapes = () => page.$$eval("#frames rect", (boxes) => boxes.map((box) =>
        [Math.round(box.getBBox().x), Math.round(box.getBBox().width), box.nextSibling.textContent]));
    const before = await shapes();
    await expect(page.locator("#unzoom")).toBeHidden();

    await frame(page, "parse").click();
    expect(await widthOf(page, "parse")).toBeCloseTo(1180);
    expect(await widthOf(page, "read")).toBeCloseTo(1062);
    expect(await widthOf(page, "main")).toBeCloseTo(1180);
    await expect(frame(page, "work")).toBeHidden();
    await expect(frame(page, "other")).toBeHidden();
    await expect(frame(page, "a_function_with_a_long_name").locator("text")).toHaveText("a_function_wit..");

    await page.click("#unzoom");
    expect(await shapes()).toEqual(before);
    await expect(page.locator("#unzoom")).toBeHidden();
});

test("search counts nested matches once, and can ignore case", async ({ page }) => {
    await page.goto(render("graph.svg", STACKS));
    await search(page, "^(work|read)$");
    await expect(page.locator("#matched")).toHaveText("Matched: 78%");
    await expect(frame(page, "read").locator("rect")).toHaveCSS("fill", "rgb(230, 0, 230)");
    await expect(page.locator(".match")).toHaveCount(3);
    await frame(page, "parse").click();
    await expect(page.locator("#matched")).toHaveText("Matched: 78% (90% of the zoom)");
    await page.click("#search");
    await expect(page.locator(".match")).toHaveCount(0);

    await page.keyboard.press("Escape");
    await search(page, "hash", () => page.keyboard.press("Control+f"));
    await expect(page.locator("#matched")).toHaveText("Matched: 0%");
    await page.click("#ignorecase");
    await expect(page.locator("#matched")).toHaveText("Matched: 50%");
});

test("search counts frames that are too narrow to draw", async ({ page }) => {
    const callers = (count) => Array.from({ length: count }, (_, i) => `main;caller${i};nééd 1\n`).join("");
    await page.goto(render("few.svg", `${callers(1000)}main;big 3000\n`, "--minwidth", "5") + "?s=nééd");
    await expect(frame(page, "nééd")).toHaveCount(0);
    await expect(page.locator("#matched")).toHaveText("Matched: 25%");

    await page.goto(render("many.svg", `${callers(20000)}main;nééd 20000\n`) + "?s=nééd");
    await expect(page.locator("#matched")).toHaveText("Matched: at least 50%");
});

test("names that hold markup stay text", async ({ page }) => {
    const name = `]]></title><script>document.title="ran"</script>operator("`;
    await page.goto(render("graph.svg", `main;${name} 1\nmain;other 1\n`, "--title", name));
    await page.locator("#frames > g").nth(2).click();
    await expect(page.locator("#frames > g").nth(2).locator("text")).toHaveText(name);
    await expect(page.locator("script")).toHaveCount(1);
    await search(page, "operator(");
    await expect(page.locator("#matched")).toContainText("Matched: 50%");
});

test("vanished code in a differential graph can be zoomed into", async ({ page }) => {
    await page.goto(render("graph.svg", "main;kept 50 100\nmain;gone 25 0\n"));
    await frame(page, "vanished").click();
    expect(await widthOf(page, "gone")).toBeCloseTo(1180);
    await expect(frame(page, "kept")).toBeHidden();
});

test("a tall graph opens at its root, with its controls and details in view", async ({ page }) => {
    await page.goto(render("graph.svg", `${STACKS}app;${"deep;".repeat(200)}tip 5\n`));
    for (const part of [frame(page, "all"), page.locator("#search")]) await expect(part).toBeInViewport();
    await page.evaluate(() => scrollTo(0, 0));
    await frame(page, "tip").hover();
    await expect(page.locator("#details")).toContainText("tip (5 samples");
    await expect(page.locator("#details")).toBeInViewport();
});
