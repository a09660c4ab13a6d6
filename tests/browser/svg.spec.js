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
    await search(page, "^(hash|other)$", () => page.keyboard.press("Control+f"));
    await expect(page.locator("#matched")).toHaveText("Matched: 20%");
    await page.click("#ignorecase");
    await expect(page.locator("#matched")).toHaveText("Matched: 70%");
});

test("search counts frames that are too narrow to draw", async ({ page }) => {
    const callers = (count) => Array.from({ length: count }, (_, i) => `main;caller${i};nééd 1\n`).join("");
    await page.goto(render("few.svg", `${callers(1000)}main;big 3000\n`, "--minwidth", "5") + "?s=nééd");
    await expect(frame(page, "nééd")).toHaveCount(0);
    await expect(page.locator("#matched")).toHaveText("Matched: 25%");

    await page.goto(render("many.svg", `${callers(20000)}main;nééd 20000\n`) + "?s=nééd");
    await expect(page.locator("#matched")).toHaveText("Matched: 100%");
});

test("a term is also tried as plain text, and then without case", async ({ page }) => {
    const names = ["Table::operator[]", "foo(int)", "Compress", "Map<int, long>::at"];
    const url = render("graph.svg", names.map((name, i) => `main;${name} ${i + 1}\n`).join(""));
    const shares = { "Table::operator[]": 10, "foo(int)": 20, compress: 30, "Map<…>::at": 40, "int, long": 40 };
    await page.goto(url);
    for (const [term, share] of Object.entries({ ...shares, "FOO(int)": 20, all: 0, absent: 0 })) {
        await search(page, term, () => page.keyboard.press("/"));
        await expect(page.locator("#matched"), term).toHaveText(`Matched: ${share}%`);
    }
});

test("a search of 30,000 narrow stacks gives their share", async ({ page }) => {
    const stacks = Array.from({ length: 30000 }, (_, i) => `main;caller${i};${i % 4 ? "hit" : "miss"}${i} 1\n`);
    await page.goto(render("graph.svg", stacks.join("")) + "?s=caller");
    await expect(page.locator("#matched")).toHaveText("Matched: 100%");
    await search(page, "hit", () => page.keyboard.press("/"));
    await frame(page, "main").click();
    await expect(page.locator("#matched")).toHaveText("Matched: 75% (75% of the zoom)");
});

test("too many narrow stacks are sampled, and drawn ones stay exact", { tag: "@long" }, async ({ page }) => {
    const line = (_, i) => `main;${"long_".repeat(10)}${i};${i % 4 ? "hit" : "miss"} 1\n`;
    const stacks = Array.from({ length: 60000 }, line).join("");
    await page.goto(render("graph.svg", `${stacks}other 15000\n`) + "?s=main");
    await expect(page.locator("#matched")).toHaveText("Matched: about 80%");
    await search(page, "hit", () => page.keyboard.press("/"));
    const [, share] = (await page.textContent("#matched")).match(/^Matched: about ([\d.]+)%$/);
    expect(Math.abs(share - 60)).toBeLessThan(2);
});

test("a flame chart's zoom is only that stretch of time", { tag: "@long" }, async ({ page }) => {
    const stacks = "main;step;read 10\nmain;step;write 30\nmain;idle 20\nmain;step;read 40\n";
    await page.goto(render("chart.svg", stacks, "--flamechart") + "?s=read");
    await frame(page, "step").click();
    await expect(page.locator("#matched")).toHaveText("Matched: 50% (25% of the zoom)");
});

const MAP = `std::_Hashtable<${"std::pair<int const, std::vector<char>>, ".repeat(30)}int>`;

test("template arguments are left out, and a narrow box drops the scope first", { tag: "@long" }, async ({ page }) => {
    const stacks = `main;${MAP}::_M_find 10\nmain;${MAP}::_M_insert_unique_node 6\nmain;rest 84\n`;
    await page.goto(render("graph.svg", stacks));
    const labels = () => page.locator("[data-label] text").allTextContents();
    expect(await labels()).toEqual([".._M_find", "_M_inse.."]);
    await frame(page, "main").click();
    expect(await labels()).toEqual([".._M_find", "_M_inse.."]);
    await page.locator("[data-label]").first().click();
    expect((await labels())[0]).toBe("std::_Hashtable<…>::_M_find");
    await expect(page.locator("#details")).toHaveText("Function: std::_Hashtable<…>::_M_find (10 samples, 10.00%)");
});

for (const width of [390, 1200])
    test(`the details and the subtitle fit in ${width} pixels`, { tag: "@long" }, async ({ page }) => {
        const subtitle = "a subtitle that goes on ".repeat(20).trim();
        const flags = ["--full-names", "--width", width, "--subtitle", subtitle];
        await page.goto(render("graph.svg", `main;${MAP}::find 1234567\n`, ...flags));
        await page.locator("#frames > g").last().hover();
        await expect(page.locator("#details")).toHaveText(/^Function: std.*\.\..*::find \(1,234,567 samples, 100.00%\)$/);
        expect((await page.locator("#header .quiet").allTextContents()).join(" ")).toBe(subtitle);
        const edges = await page.$$eval("#details, #header text", (texts) =>
            texts.flatMap((text) => [text.getBBox().x, text.getBBox().x + text.getBBox().width]));
        expect(edges.filter((x) => x < 0 || x > width)).toEqual([]);
    });

test("U+202E is shown, and reorders nothing", { tag: "@long" }, async ({ page }) => {
    await page.goto(render("graph.svg", "main;abc\u202edef 12\n", "--title", "x\u202ey"));
    await page.locator("#frames > g").last().hover();
    await expect(page.locator("#details")).toHaveText("Function: abc\\u202edef (12 samples, 100.00%)");
    expect(await page.textContent("svg")).not.toContain("\u202e");
});

test("a comparison tells what vanished from its callers, and searches both sides", async ({ page }) => {
    await page.goto(render("graph.svg", "main;kept 50 100\nmain;gone 30 0\nmain;lost 20 0\n") + "?s=gone");
    await expect(page.locator("#matched")).toHaveText("Matched: 0% (30% before)");
    await expect(page.locator(".match")).toHaveCount(1);
    await frame(page, "gone").hover();
    await expect(page.locator("#details")).toHaveText("Function: gone (30 samples before, none now; -30.00%)");
    const caller = page.locator("[data-vanished][data-name=main]");
    await caller.click();
    await expect(page.locator("#details")).toHaveText(
        "Function: main (only callees vanished: 50 samples before; -50.00%)");
    await expect(page.locator("#matched")).toHaveText("Matched: 0% (30% before, 60% of the zoom)");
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
