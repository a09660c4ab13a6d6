import { expect, test } from "./support.js";
import { SERVER, ViewerPage } from "./viewer_support.js";

const BOTH = { tag: "@firefox" };

test("Back undoes a zoom and nothing else, but a new link sets everything", BOTH, async ({ page }) => {
    const viewer = await ViewerPage.open(page, "main;parse 10 60\nmain;reply 30 40\n");
    await viewer.click(0.2, 2);
    await viewer.search.fill("reply");
    await viewer.button("Dark").click();
    await page.getByLabel("Value").selectOption("after");
    await page.goBack();
    await expect(viewer.button("Reset zoom")).toBeDisabled();
    await expect(viewer.matched).toHaveText("Matched 40.00%");
    expect(new URL(page.url()).hash).toBe("#value=after&search=reply&theme=dark");
    await viewer.search.fill("parse");
    await page.goForward();
    await expect(viewer.matched).toHaveText("Matched 60.00%, 100.00% of zoom");
    await expect(viewer.button("Light")).toBeVisible();

    await page.evaluate(() => (location.hash = "view=icicle"));
    await expect(viewer.search).toHaveValue("");
    await expect(page.getByLabel("Value")).toHaveValue("change");
});

test("Enter and n reach matches that are deep, narrow or outside the zoom", BOTH, async ({ page }) => {
    const input = `main;a;${"down;".repeat(300)}needle_deep 4000
main;b;c 5999
main;z;needle_thin;${"in;".repeat(99)}tip 1
`;
    const viewer = await ViewerPage.open(page, input);
    const expectShown = async (name) => {
        await expect(viewer.status).toContainText(`${name} Total`);
        await expect.poll(() => viewer.hasCursorInView()).toBe(true);
    };
    await viewer.click(0.7, 2);
    await viewer.search.fill("needle");
    await viewer.press("Enter");
    await expectShown("needle_thin");
    for (const [key, name] of [
        ["n", "needle_deep"],
        ["N", "needle_thin"],
        ["N", "needle_deep"],
    ]) {
        await viewer.press(key);
        await expectShown(name);
    }
    await viewer.press("r", "n");
    await expectShown("needle_deep");
    await viewer.press("n");
    await expectShown("needle_thin");
});

test("keys stay in their list, and focus shows", { tag: ["@long", "@firefox"] }, async ({ page }) => {
    const viewer = await ViewerPage.open(page, SERVER);
    await viewer.row("copy").click();
    await viewer.press("Space", "ArrowRight");
    await expect(viewer.row("copy")).toHaveAttribute("aria-selected", "true");
    await expect(viewer.table).toBeFocused();

    await viewer.callsOf("Callers").first().focus();
    await viewer.press("ArrowDown", "ArrowLeft");
    await expect(viewer.callsOf("Callers").last()).toBeFocused();
    await viewer.press("Enter", "ArrowDown", "ArrowDown");
    await expect(viewer.callsOf("Callees").first()).toBeFocused();
    await expect(viewer.callsOf("Callees").first()).toContainText("send");

    const graph = page.getByRole("application");
    await expect(graph).toHaveCSS("outline-style", "none");
    await viewer.table.focus();
    await viewer.press("Shift+Tab");
    await expect(graph).toBeFocused();
    await expect(graph).toHaveCSS("outline-style", "solid");
});
