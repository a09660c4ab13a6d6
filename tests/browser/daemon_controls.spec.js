import { mkdirSync, writeFileSync } from "node:fs";

import { WIDTHS, clippedFigures } from "./clipping.js";
import { Daemon, axisPoint, dragOver, linkValue, settled, shownSamples } from "./daemon_support.js";
import { expect, test } from "./support.js";

// Six hours of 16 CPUs, from before waits and counters, on a host whose clocks went back at 01:00 UTC.
const END = Math.floor(Date.now() / 86_400_000 - 1) * 86_400 + 4 * 3600;
const daemon = new Daemon();
let host;

test.use({ timezoneId: "Asia/Tokyo" });

test.beforeAll(async () => {
    await daemon.open();
    daemon.workload.kill("SIGSTOP");
    host = daemon.makeUpHistory(16, 0.25, END);
    const day = Math.floor((END * 1000 - Date.UTC(new Date(END * 1000).getUTCFullYear())) / 86_400_000);
    daemon.zone = `CET-1CEST,${(day + 180) % 365},${day}/3`;
    await daemon.start();
});

test.afterAll(() => daemon.close());

async function open(page, more = "") {
    await page.goto(`${daemon.url}#since=@${host.start}&until=@${host.end}${more}`);
    await settled(page);
}

async function addFilter(page, text) {
    await page.getByLabel("Filter", { exact: true }).fill(text);
    await page.keyboard.press("Enter");
    await settled(page);
}

test("a name in the key narrows a filter, and keeps its colour", async ({ page }) => {
    const color = () =>
        page
            .locator(".layer", { hasText: "redis" })
            .locator(".swatch")
            .evaluate(({ style }) => style.background);
    await open(page);
    const before = await color();
    await addFilter(page, "re");
    await expect(page.locator(".layer")).toHaveText(["postgres", "redis-server"]);
    await page.locator(".layer", { hasText: "redis" }).click();
    await expect(page.locator(".layer")).toHaveText(["redis-server"]);
    await expect(page.locator(".chip")).toHaveText(["comm=redis-server ×"]);
    await page.reload();
    await settled(page);
    expect(await color()).toBe(before);
});

test("a filter takes a list of CPUs, and says when nothing matches", { tag: "@long" }, async ({ page }) => {
    await open(page, "&by=cpu");
    await addFilter(page, "cpu = 0-1,3");
    await expect(page.locator(".layer")).toHaveText(["0", "1", "3"]);
    await addFilter(page, "comm=\u202eabsent");
    await expect(page.locator(".remark")).toHaveText("Nothing matches the filters.");
    await expect(page.locator(".chip").last()).toHaveText("comm=\\u202eabsent ×");
});

test("all times are the host's, and name its zone", async ({ page }) => {
    await open(page, `&range=${END - 3.5 * 3600}-${END - 2.5 * 3600}`);
    await expect(page.locator(".zone")).toHaveText("CEST/CET");
    await expect(page.locator(".selection .description")).toContainText("02:30:00 CEST to 02:30:00 CET");

    const day = new Date(END * 1000).toISOString().slice(0, 10);
    await page.getByLabel("Since").fill(`${day} 04:00`);
    await page.getByLabel("Until").fill(`${day} 04:30`);
    await page.keyboard.press("Enter");
    await expect(page.locator(".selection .description")).toContainText(`${day} 04:00:00 to 04:30:00 CET`);
    await dragOver(page, 0.001, 0.499);
    await expect(page.locator(".selection .description")).toContainText(`${day} 04:00:00 to 04:15:00 CET`);
    await expect(page.getByLabel("Since")).toHaveValue(`${day} 04:00:00`);
    await expect(page.locator("main .description")).toContainText("04:00:00");
});

test("a new selection drops the zoom, and Back restores both", { tag: "@long" }, async ({ page }) => {
    await open(page, `&range=${host.start}-${host.start + 600}`);
    await page.locator("main .row", { hasText: "nginx" }).first().dblclick();
    const zoom = await linkValue(page, "zoom");
    expect(zoom).toBeTruthy();
    await dragOver(page, 0.69, 0.75);
    await settled(page);
    expect(await linkValue(page, "zoom")).toBeNull();
    await expect(page.locator("main .row", { hasText: "ksoftirqd" }).first()).toBeVisible();
    await page.goBack();
    await settled(page);
    expect(await linkValue(page, "zoom")).toBe(zoom);
    await expect(page.locator("main .row", { hasText: "postgres" })).toHaveCount(0);
});

test("the keyboard selects, compares and downloads", { tag: "@firefox" }, async ({ page }) => {
    const press = async (...keys) => {
        for (const key of keys) await page.keyboard.press(key);
    };
    await open(page);
    // A slow answer must not take the focus off the timeline.
    await page.route("**/v1/timeline*", () => {});
    await page.getByRole("button", { name: "Hottest" }).focus();
    await press("Tab", "ArrowLeft", "Shift+ArrowLeft", "Shift+ArrowLeft", "Enter");
    expect(await linkValue(page, "range")).toBe(`${host.end - 240}-${host.end - 60}`);
    await press("Home", "Shift+PageDown", "Shift+Enter");
    expect(await linkValue(page, "baseline")).toBe(`${host.start}-${host.start + 660}`);
    await settled(page);
    await expect(page.getByLabel("Report")).toBeVisible();

    const formats = [];
    page.on("request", (request) => formats.push(new URL(request.url()).searchParams.get("format")));
    await page.getByLabel("Download").focus();
    await press("ArrowDown", "ArrowDown", "End", "p", "ArrowDown");
    await expect(page.getByLabel("Download")).toHaveValue("folded");
    await press("Enter");
    await expect.poll(() => formats.filter(Boolean)).toEqual(["folded"]);
    await expect(page.getByLabel("Download")).toHaveValue("");
});

test(
    "an incident appears while times are pinned, and opens without its profile",
    { tag: "@long" },
    async ({ page }) => {
        await page.clock.install();
        await open(page);
        await expect(page.getByLabel("Incidents (0)")).toBeDisabled();
        const name = new Date(host.storm[0] * 1000).toISOString().replace(/[-:]|\.000/g, "");
        mkdirSync(`${daemon.folder}/state/incidents`, { recursive: true });
        writeFileSync(`${daemon.folder}/state/incidents/${name}.txt`, "A storm\n\nIts report.\n");
        await page.clock.fastForward(6000);
        await page.getByLabel("Incidents (1)").selectOption({ index: 1 });
        await expect(page.getByLabel("Report")).toContainText("Its report.");
        await expect(page.locator(".notice")).toContainText("has a report, but its profile was not kept");
        await dragOver(page, 0.6, 0.9);
        await settled(page);
        await expect(page.locator("main")).toContainText("ksoftirqd");
        await expect(page.locator(".notice")).toBeHidden();
        expect(await (await daemon.get("v1/incident?name=20200101T000000Z&format=svg")).text()).toContain(
            "no incident",
        );
    },
);

test(
    "a hung daemon is reported, its old graph goes, and the page recovers",
    { tag: "@long" },
    async ({ page }) => {
        await page.clock.install();
        await open(page, `&range=${host.start}-${host.start + 600}`);
        const before = await shownSamples(page);
        daemon.process.kill("SIGSTOP");
        try {
            await dragOver(page, 0.69, 0.75);
            await expect(page.locator("main .smolder-viewer")).toBeHidden();
            // First it is late, and then the page gives the request up.
            for (const wait of [5000, 20_000]) {
                await page.clock.fastForward(wait);
                await expect(page.locator(".notice")).toHaveText(/^smolderd does not answer/);
            }
            await expect(page.locator("main .smolder-viewer")).toHaveCount(0);
        } finally {
            daemon.process.kill("SIGCONT");
        }
        await page.clock.fastForward(6000);
        await expect(page.locator(".notice")).toBeHidden();
        await settled(page);
        expect(await shownSamples(page)).toBeGreaterThan(before);
    },
);

test("no figure or control is cut off at any width", { tag: ["@long", "@firefox"] }, async ({ page }) => {
    await open(page, `&range=${host.storm.join("-")}&baseline=${host.start}-${host.start + 600}`);
    for (const width of WIDTHS) {
        await page.setViewportSize({ width, height: 900 });
        for (const share of [0.1, 0.5, 0.72, 0.99]) {
            const { x, y } = await axisPoint(page, share);
            await page.mouse.move(x, y);
            await expect(page.locator(".chart-tip")).toContainText("total");
            expect(await clippedFigures(page), `${width} px`).toEqual([]);
        }
        const overflowing = await page
            .locator("html, .timeline input")
            .evaluateAll((all) =>
                all.filter((one) => one.scrollWidth > one.clientWidth).map((one) => one.outerHTML),
            );
        expect(overflowing, `${width} px`).toEqual([]);
    }
});

test(
    "history without waits or counters says so, and does not read as zero",
    { tag: "@long" },
    async ({ page }) => {
        await open(page);
        await page.getByLabel("Metric").selectOption("throttled");
        await expect(page.locator(".remark")).toContainText("History has no counters for these times");
        await settled(page);
        await page.getByLabel("Metric").selectOption("wait");
        await expect(page.locator(".remark")).toContainText("History has no waits for these times");
        await expect(page.locator(".notice")).toContainText("waits");
        await expect(page.locator("main .smolder-viewer")).toHaveCount(0);
        await page.getByRole("button", { name: "CPU", exact: true }).click();
        await settled(page);
        await expect(page.locator(".notice")).toBeHidden();
    },
);
