import { expect, test } from "./support.js";
import { SERVER, ViewerPage } from "./viewer_support.js";

const MATCH_COLOR = [240, 106, 224, 255];

test("frames are as wide as their counts, and a click zooms", async ({ page }) => {
    const viewer = await ViewerPage.open(page, SERVER);
    await viewer.expectFrame(0.99, 1, "main Total 100 samples (100.00%) Self 5 samples (5.00%)");
    await viewer.expectFrame(0.39, 2, "parse Total 40 samples");
    await viewer.expectFrame(0.41, 2, "reply Total 40 samples");
    expect((await viewer.color(0.97, 2))[3]).toBe(0);
    const [red, , blue] = await viewer.color(0.7, 3);
    expect(blue, "kernel frames are blue").toBeGreaterThan(red);

    await viewer.click(0.6, 2);
    await viewer.expectFrame(
        0.01,
        3,
        "copy Total 15 samples (15.00%) Self 15 samples (15.00%) Of zoom 37.50%",
    );
    await viewer.expectFrame(0.99, 3, "send");
    await page.goBack();
    await expect(viewer.button("Reset zoom")).toBeDisabled();
    await viewer.expectFrame(0.01, 2, "parse");
    await page.goForward();
    await viewer.button("Reset zoom").click();
    await viewer.expectFrame(0.9, 2, "walk");
});

test("icicle, reversed and widest-first views", async ({ page }) => {
    const viewer = await ViewerPage.open(page, SERVER);
    await viewer.button("Icicle").click();
    await viewer.expectFrame(0.1, 3, "copy Total 30 samples");
    await viewer.button("Reversed").click();
    await viewer.expectFrame(0.1, 1, "copy Total 45 samples");
    await viewer.expectFrame(0.1, 2, "parse Total 30 samples");
    await viewer.expectFrame(0.4, 2, "reply Total 15 samples");
    await viewer.expectFrame(0.47, 1, "main Total 5 samples");
    await viewer.button("Widest first").click();
    await viewer.expectFrame(0.47, 1, "send");
    await viewer.click(0.4, 2);
    await expect(viewer.names).toHaveText(["copy", "main", "reply"]);
});

test("drawing flags set the first view", async ({ page }) => {
    const flags = [
        "--inverted",
        "--reverse",
        "--title=Leaks",
        "--countname=bytes",
        "--factor=1024",
        "--colors=mem",
    ];
    const viewer = await ViewerPage.open(page, SERVER, ...flags);
    await expect(page).toHaveTitle("Leaks · Smolder");
    await expect(viewer.button("Icicle")).toHaveAttribute("aria-pressed", "true");
    await viewer.expectFrame(0.1, 1, "copy Total 45 KiB (45.00%) Exactly 46,080 bytes");
    const [red, green] = await viewer.color(0.2, 2);
    expect(green).toBeGreaterThan(red + 100);
});

test("a flame chart keeps the input's order", async ({ page }) => {
    const viewer = await ViewerPage.open(page, "main;z 10\nmain 10\nmain;a 10\nmain;z 20\n", "--flamechart");
    await viewer.expectFrame(0.1, 2, "z Total 10 samples");
    expect((await viewer.color(0.3, 2))[3]).toBe(0);
    await viewer.expectFrame(0.5, 2, "a Total 10 samples");
    await viewer.click(0.9, 2);
    await page.reload();
    await viewer.expectFrame(0.1, 2, "z Total 20 samples");
});

test("search lights frames, and counts each stack once", async ({ page }) => {
    const viewer = await ViewerPage.open(page, `${SERVER}main;operator[](int*) 100\n`);
    await viewer.search.fill("^(COPY|parse|walk)$");
    await expect(viewer.matched).toHaveText("Matched 27.50%");
    await viewer.button("ic").click();
    await expect(viewer.matched).toHaveText("Matched 35.00%");
    await expect(viewer.names).toHaveText(["copy", "walk", "parse"]);
    expect(await viewer.color(0.6, 2)).toEqual(MATCH_COLOR);
    expect(await viewer.color(0.8, 2)).not.toEqual(MATCH_COLOR);
    await viewer.click(0.8, 2);
    await expect(viewer.matched).toHaveText("Matched 35.00%, 37.50% of zoom");
    await viewer.button("Reset zoom").click();
    await viewer.button("Aa").click();
    await expect(viewer.matched).toHaveText("Matched 27.50%");
    for (const pasted of ["operator[](int*)", "operator["]) {
        await viewer.search.fill(pasted);
        await expect(viewer.matched).toHaveText("Matched 50.00%");
    }
    await viewer.search.fill("COPY");
    await expect(viewer.matched).toHaveText("No match");
    await viewer.button("Aa").click();
    await expect(viewer.matched).toHaveText("Matched 22.50%");
});

test("frames too narrow to draw still show and match", async ({ page }) => {
    const narrow = Array.from({ length: 5000 }, (_, i) => `main;tiny${i};needle 1\n`).join("");
    const viewer = await ViewerPage.open(page, `main;wide 15000\n${narrow}`);
    await viewer.expectFrame(0.1, 2, "The widest of 5,000 narrow frames");
    await viewer.search.fill("needle");
    await expect(viewer.matched).toHaveText("Matched 25.00%");
    expect(await viewer.color(0.2, 2)).toEqual(MATCH_COLOR);
});

test("a comparison is red and blue, and shows what vanished", async ({ page }) => {
    const input = "main;grew 10 50\nmain;same 20 20\nmain;shrank 45 30\nmain;gone;leaf 25 0\n";
    const viewer = await ViewerPage.open(page, input);
    const tint = async (share, row) => {
        const [red, , blue] = await viewer.color(share, row);
        return Math.sign(red - blue);
    };
    expect([await tint(0.2, 2), await tint(0.5, 2), await tint(0.7, 2), await tint(0.9, 3)]).toEqual([
        1, 0, -1, -1,
    ]);
    await viewer.expectFrame(0.2, 2, "Before 10 samples Change +40.00% Self change +40.00%");
    await viewer.expectFrame(0.9, 0, "vanished");
    await viewer.expectFrame(0.9, 3, "leaf Vanished 25 samples (−25.00%)");
    await expect(viewer.names).toHaveText(["grew", "leaf", "shrank", "gone", "main", "same"]);
    await viewer.search.fill("gone|grew");
    await expect(viewer.matched).toHaveText("Matched 50.00%, 35.00% before");
    await viewer.press("Escape", "r");
    await viewer.expectFrame(0.9, 1, "leaf Vanished 25 samples");
    expect([await tint(0.2, 1), await tint(0.7, 1)]).toEqual([1, -1]);
    await viewer.click(0.9, 0);
    await expect(viewer.names).toHaveText(["leaf", "gone", "main"]);
    await viewer.press("r");
    await page.getByLabel("Value").selectOption("before");
    await viewer.expectFrame(0.1, 2, "gone Total 25 samples");

    await ViewerPage.open(page, input, "--negate");
    expect([await tint(0.2, 2), await tint(0.7, 2)]).toEqual([-1, 1]);
});

test("a scaled baseline shows no decimals that were never counted", async ({ page }) => {
    const viewer = await ViewerPage.open(page, "main;grew 22.631 90\nmain;gone 0.0371 0\n");
    await viewer.expectFrame(0.5, 2, "Before about 23 samples");
});

test("fractions and huge counts survive", async ({ page }) => {
    const viewer = await ViewerPage.open(page, "huge 9007199254740000\nlarge 5000000000\nfraction 0.125\n");
    await expect(viewer.rows).toContainText(["9,007,199,254,740,000", "5,000,000,000", "0.125"]);
    await viewer.row("fraction").dblclick();
    await viewer.expectFrame(0.5, 1, "fraction Total 0.125 samples");
});
