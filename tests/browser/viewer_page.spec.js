import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { fileURLToPath, pathToFileURL } from "node:url";

import { build, expect, render, test } from "./support.js";
import { SERVER, ViewerPage } from "./viewer_support.js";

test("the table sorts, and is linked to the graph both ways", async ({ page }) => {
    const viewer = await ViewerPage.open(page, SERVER);
    await expect(viewer.names).toHaveText(["copy", "send", "walk", "scan", "main", "parse", "reply"]);
    await expect(viewer.row("walk").getByRole("gridcell")).toHaveText(["15 15.00%", "15 15.00%", "walk", ""]);
    await viewer.button("Total").click();
    await expect(viewer.names.first()).toHaveText("main");
    await viewer.button("Function").click();
    await viewer.button("Function").click();
    await expect(viewer.names).toHaveText(["walk", "send", "scan", "reply", "parse", "main", "copy"]);

    const [copy, scan] = [await viewer.color(0.2, 3), await viewer.color(0.38, 3)];
    await viewer.row("scan").hover();
    expect(await viewer.color(0.2, 3)).not.toEqual(copy);
    expect(await viewer.color(0.38, 3)).toEqual(scan);

    await viewer.click(0.2, 2);
    await expect(viewer.names).toHaveText(["scan", "parse", "main", "copy"]);
    await expect(viewer.row("parse")).toHaveAttribute("aria-selected", "true");
    await expect(viewer.row("copy")).toContainText("30 30.00%");
    await viewer.row("scan").dblclick();
    await viewer.expectFrame(0.05, 3, "scan");

    const { x, y, height } = await viewer.table.boundingBox();
    await page.mouse.move(x + 300, y - 2);
    await page.mouse.down();
    await page.mouse.move(x + 300, y + 100);
    await page.mouse.up();
    expect((await viewer.table.boundingBox()).height, "the border drags").toBeLessThan(height - 90);
});

test("callers and callees", async ({ page }) => {
    const viewer = await ViewerPage.open(page, SERVER);
    await viewer.click(0.2, 3);
    await expect(viewer.callsOf("Callers")).toHaveText(["30 66.67% parse", "15 33.33% reply"]);
    await expect(viewer.callsOf("Callees")).toHaveCount(0);
    await viewer.callsOf("Callers").last().click();
    await expect(viewer.callsOf("Callees")).toHaveText(["25 62.50% send", "15 37.50% copy"]);
    await viewer.button("Zoom to it").click();
    await viewer.expectFrame(0.05, 2, "reply");
    await viewer.press("0");
    await viewer.row("walk").click();
    await expect(viewer.callsOf("Callers")).toHaveText(["15 100.00% main", "15 100.00% walk"]);
    await viewer.press("r");
    await viewer.row("parse").dblclick();
    await expect(viewer.status).toContainText("parse Total 30 samples");
});

test("the keyboard reaches everything", async ({ page }) => {
    const viewer = await ViewerPage.open(page, SERVER);
    await viewer.press("ArrowUp", "ArrowUp", "ArrowUp", "ArrowRight", "ArrowUp");
    await expect(viewer.status).toContainText("send");
    await viewer.press("ArrowLeft", "Space");
    await expect(viewer.calls.getByRole("heading").first()).toHaveText("copy");
    await viewer.press("Enter", "Backspace");
    await expect(viewer.status).toContainText("reply Total");
    await viewer.press("Escape");
    await expect(viewer.button("Reset zoom")).toBeDisabled();

    await viewer.locate(0, 0);
    await viewer.press("/", "c", "o", "p", "y", "Enter");
    await expect(viewer.status).toContainText("copy Total 30 samples");
    await viewer.press("n");
    await expect(viewer.status).toContainText("copy Total 15 samples");
    await viewer.press("i", "ArrowDown", "ArrowDown", "Escape");
    await expect(viewer.status).toContainText("main Total");
    await expect(viewer.search).toHaveValue("");

    await viewer.press("Tab");
    await expect(viewer.table).toBeFocused();
    await viewer.press("ArrowDown", "ArrowDown", "Enter");
    await expect(viewer.status).toContainText("send");
    await viewer.press("?");
    await expect(page.getByRole("dialog", { name: "Help" })).toContainText("Zoom out one step");
    await viewer.press("Escape");
    await expect(page.getByRole("dialog")).toHaveCount(0);
    await expect(viewer.button("Reset zoom")).toBeEnabled();
    await viewer.press("t");
    await expect(viewer.table).toBeHidden();
    await viewer.press("t");
    await expect(viewer.table).toBeVisible();
});

test("the theme follows the system until it is chosen", async ({ page }) => {
    const viewer = await ViewerPage.open(page, SERVER);
    const root = page.locator(".smolder-viewer");
    await expect(root).toHaveCSS("background-color", "rgb(255, 255, 255)");
    const light = await viewer.color(0.5, 1);
    await page.emulateMedia({ colorScheme: "dark" });
    await expect(root).toHaveCSS("background-color", "rgb(22, 23, 27)");
    expect(await viewer.color(0.5, 1)).not.toEqual(light);
    await viewer.button("Light").click();
    await page.reload();
    await expect(root).toHaveCSS("background-color", "rgb(255, 255, 255)");
});

test("the URL holds the state, even for another profile", async ({ page }) => {
    const viewer = await ViewerPage.open(page, SERVER);
    await viewer.press("i");
    await viewer.click(0.6, 2);
    await viewer.search.fill("se&d|send");
    await viewer.button("Total").click();
    const { hash } = new URL(page.url());
    await page.goto(render("other.html", `main;accept 100\n${SERVER}`) + hash);
    await expect(viewer.matched).toHaveText("Matched 12.50%, 62.50% of zoom");
    await expect(viewer.button("Icicle")).toHaveAttribute("aria-pressed", "true");
    await expect(viewer.calls.getByRole("heading").first()).toHaveText("reply");
    await expect(page.locator("[aria-sort]")).toHaveText("Total");

    await page.evaluate(
        () => (location.hash = "zoom=%ff.-.-1&value=none&sort=-&function=x&twin=-1&view=3&search=("),
    );
    await expect(viewer.matched).toHaveText("No match");
    await viewer.expectFrame(0.2, 2, "accept");
});

test("hostile names stay text, and nothing is fetched", async ({ page }) => {
    const names = [
        "</script><script>document.title='taken'</script>",
        "<!--<script>",
        '<img src=missing.png onerror="document.title=1">',
        "__proto__",
        "\\u0041 &amp ${x} \u2028 😀",
    ];
    const requests = [];
    page.on("request", (request) => requests.push(request.url()));
    const input = Buffer.concat([
        Buffer.from(`${names.join(";")};bad`),
        Buffer.from([0xff]),
        Buffer.from(" 1\n"),
    ]);
    const flags = ["--title", names[0], "--countname", names[2], "--full-names"];
    const viewer = await ViewerPage.open(page, input, ...flags);
    const shown = [...names, "bad\ufffd"].map((name) => name.replace("\u2028", "\ufffd"));
    expect((await viewer.names.allTextContents()).sort()).toEqual(shown.sort());
    await viewer.expectFrame(0.5, 3, names[2]);
    await viewer.click(0.5, 3);
    await expect(viewer.callsOf("Callers")).toContainText([names[1]]);
    await expect(page).toHaveTitle(`${names[0]} · Smolder`);
    await expect(page.locator("img")).toHaveCount(0);
    expect(requests).toEqual([page.url().split("#")[0]]);
});

test("a view with no samples says so", async ({ page }) => {
    const viewer = await ViewerPage.open(page, SERVER, "--focus", "absent");
    await expect(page.getByText("No samples pass the filters")).toBeVisible();
    await viewer.press("ArrowUp", "Enter", "r", "n", "Backspace", "v", "q");
    await expect(viewer.rows).toHaveCount(0);
});

test("a recording shows its values and its quality, and agrees with the JSON table", async ({
    page,
}, info) => {
    const [html, json] = [info.outputPath("run.html"), info.outputPath("run.json")];
    const loop = "i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done";
    execFileSync(
        `${build}/bin/smolder`,
        ["record", "-F", "999", "-o", html, "-o", json, "--", "sh", "-c", loop],
        { stdio: "pipe" },
    );
    const { functions, quality } = JSON.parse(readFileSync(json, "utf8"));
    await page.goto(pathToFileURL(html).href);
    const viewer = new ViewerPage(page);
    const cells = viewer.row(functions[0].function).first().getByRole("gridcell");
    const counts = [functions[0].self, functions[0].total].map(
        (count) => `${count.toLocaleString("en-US")} `,
    );
    await expect(cells).toContainText(counts);
    await viewer.press("v");
    await expect(page.getByLabel("Value")).toHaveValue("cpu");
    await expect(cells.first()).toContainText(/\d m?s /);
    await viewer.press("q");
    const report = page.getByRole("dialog", { name: "Quality" });
    await expect(report).toContainText(`${quality.nameless.toLocaleString("en-US")} nameless`);
    for (const note of quality.notes) await expect(report).toContainText(note.remedy ?? note.cause);
});

test("another page can mount it with data that it fetches", async ({ page }) => {
    const part = (input, pattern) =>
        readFileSync(fileURLToPath(render("part.html", input)), "utf8").match(pattern)[1];
    const data = /id="profile">(.*?)<\/script>/s;
    const files = {
        "/": `<link rel="stylesheet" href="/viewer.css"><input aria-label="Own"><div id="host" style="height: 600px"></div>`,
        "/viewer.css": part(SERVER, /<style>(.*?)<\/style>/s),
        "/viewer.js": part(SERVER, /type="module">(.*)mountPage\(\);/s),
        "/first.json": part(SERVER, data),
        "/second.json": part("main;reply;compress 7\nmain;other 3\n", data),
    };
    const types = { css: "text/css", js: "text/javascript", json: "application/json" };
    await page.route("**/*", (route) => {
        const { pathname } = new URL(route.request().url());
        return route.fulfill({
            body: files[pathname],
            contentType: types[pathname.split(".")[1]] ?? "text/html",
        });
    });
    await page.goto("http://smolder.test/#since=10m");
    await page.evaluate(async () => {
        const { mountViewer } = await import("/viewer.js");
        window.viewer = mountViewer(
            document.getElementById("host"),
            await (await fetch("/first.json")).json(),
        );
    });
    const viewer = new ViewerPage(page);
    await page.getByLabel("Own").pressSequentially("ir");
    await viewer.click(0.6, 2);
    expect(page.url()).toMatch(/#since=10m&zoom=[\w.]+&function=reply$/);
    await page.evaluate(async () => window.viewer.setData(await (await fetch("/second.json")).json()));
    await viewer.expectFrame(0.01, 3, "compress Total 7 samples (70.00%)");
    await page.evaluate(() => window.viewer.destroy());
    await viewer.press("i");
    await expect(page.locator("#host")).toBeEmpty();
    expect(page.url()).not.toContain("icicle");
});
