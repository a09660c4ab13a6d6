import { execFileSync } from "node:child_process";
import { readdirSync, renameSync } from "node:fs";

import { WIDTHS, clippedFigures } from "./clipping.js";
import { Daemon, axisPoint, download, dragOver, linkValue, settled, shownSamples } from "./daemon_support.js";
import { build, expect, test } from "./support.js";

const daemon = new Daemon();
let host;

test.describe("a week of 256 CPUs", { tag: "@long" }, () => {
    test.beforeAll(async () => {
        await daemon.open();
        daemon.workload.kill("SIGSTOP");
        host = daemon.makeUpHistory(256, 7, Math.floor(Date.now() / 1000) - 600);
        await daemon.start("--retain", "8d");
    });

    test.afterAll(() => daemon.close());

    async function open(page) {
        await page.goto(`${daemon.url}#since=@${host.start}&until=@${host.end}`);
        await settled(page);
    }

    const shareOf = (time) => (time - host.start) / (host.end - host.start);

    test("every sample is drawn, and a selection adds up", async ({ page }) => {
        await open(page);
        expect(await shownSamples(page)).toBe(host.samples);
        await expect(page.locator(".band.gap")).toHaveCount(1);
        for (const width of WIDTHS) {
            await page.setViewportSize({ width, height: 1000 });
            await expect
                .poll(() => page.locator(".chart canvas").evaluate((canvas) => canvas.width))
                .toBe(width);
            expect(await clippedFigures(page), `${width} px`).toEqual([]);
            await page.screenshot({ path: test.info().outputPath(`week-${width}.png`), fullPage: true });
        }
        await dragOver(page, 0.25, 0.4);
        await settled(page);
        const counts = String(await download(page, "folded")).match(/\d+$/gm);
        expect(counts.reduce((sum, count) => sum + Number(count), 0)).toBe(await shownSamples(page));
    });

    test("the one hot CPU can be pointed at and picked", async ({ page }) => {
        await open(page);
        await page.getByLabel("Heat map").selectOption("softirq");
        await expect(page.locator("header").first()).toContainText(`Hottest: CPU ${host.hotCpu}, up to 99%`);
        const { x, y } = await axisPoint(page, shareOf((host.storm[0] + host.storm[1]) / 2));
        const pixels = await page.locator(".chart canvas").evaluate((canvas, x) => {
            const { data } = canvas.getContext("2d").getImageData(x, 0, 1, canvas.height);
            return Array.from({ length: canvas.height }, (_, row) => data[4 * row + 3]);
        }, x);
        const hotRow = y - 60 + pixels.findLastIndex((alpha) => alpha > 200);
        await page.mouse.move(x, hotRow + 2);
        await expect(page.locator(".chart-tip")).toContainText(`CPU ${host.hotCpu}1.00in softirqs0.99`);
        await page.screenshot({ path: test.info().outputPath("hot-cpu.png") });
        await page.mouse.click(30, hotRow + 1);
        await expect(page.locator(".chip")).toHaveText([`cpu=${host.hotCpu} ×`]);
    });
});

test.describe("a week that the store has compacted", { tag: "@long" }, () => {
    const WEEK = 7 * 86_400;
    const SAMPLES_A_SECOND = 2 * 99;
    const start = Math.floor(Date.now() / 3_600_000 - 1) * 3600 - WEEK;

    test.beforeAll(async () => {
        await daemon.open();
        daemon.workload.kill("SIGSTOP");
        const { folder } = daemon;
        daemon.makeUpHistory(4, 0.02);
        renameSync(`${folder}/state`, `${folder}/pool`);
        const pool = `${folder}/pool/${readdirSync(`${folder}/pool`)[0]}`;
        const words = [pool, `${folder}/state`, "2", `@${start}`, String(WEEK), "5M"];
        execFileSync(`${build}/tests/bench/fill_history`, words);
        await daemon.start("--retain", "8d");
    });

    test.afterAll(() => daemon.close());

    test("has no gaps, and an old selection grows to its compacted window", async ({ page }) => {
        await page.goto(`${daemon.url}#since=@${start}&until=@${start + WEEK}&by=unit`);
        await settled(page);
        await expect(page.locator(".band.gap")).toHaveCount(0);
        await page.screenshot({ path: test.info().outputPath("compacted-week.png") });
        const counts = String(await download(page, "folded")).match(/\d+$/gm);
        expect(counts.reduce((sum, count) => sum + Number(count), 0)).toBe(WEEK * SAMPLES_A_SECOND);

        await page.goto(`${daemon.url}#since=@${start + 400}&until=@${start + 1600}`);
        await settled(page);
        await dragOver(page, 0.2, 0.21);
        await settled(page);
        // How far the store had to compact depends on how well the windows compress.
        const [from, to] = (await linkValue(page, "range")).split("-").map((time) => time - start);
        expect(["600-660", "600-900"]).toContain(`${from}-${to}`);
        expect(await shownSamples(page)).toBe((to - from) * SAMPLES_A_SECOND);
    });
});
