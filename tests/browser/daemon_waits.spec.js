import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

import { WIDTHS, clippedFigures } from "./clipping.js";
import { Daemon, axisPoint, download, dragOver, linkValue, settled } from "./daemon_support.js";
import { expect, test } from "./support.js";

// Four workers run for a while, and then all wait for one lock.
const daemon = new Daemon();
let start, locked, end;

test.describe("a service that locks up", { tag: "@long" }, () => {
    test.beforeAll(async () => {
        await daemon.open("lock_up.c");
        await daemon.start("--window", "1s", "--waits", "10");
        start = Math.ceil(Date.now() / 1000);
        await sleep(14_000);
        daemon.workload.kill("SIGUSR1");
        locked = Math.ceil(Date.now() / 1000);
        await sleep(10_000);
        end = Math.floor(Date.now() / 1000) - 1;
    });

    test.afterAll(() => daemon.close());

    async function open(page, more = "") {
        await page.goto(`${daemon.url}#since=@${start}&until=@${end}${more}`);
        await settled(page);
    }

    async function tipNearEnd(page) {
        const { x, y } = await axisPoint(page, 0.95);
        await page.mouse.move(x - 1, y);
        await page.mouse.move(x, y);
        return page.locator(".chart-tip").textContent();
    }

    async function showMetric(page, metric) {
        await page.getByLabel("Metric").selectOption(metric);
        await settled(page);
    }

    test("each metric is charted in its own unit", async ({ page }) => {
        await open(page);
        const metrics = page.getByLabel("Metric").locator("option");
        for (const metric of await metrics.evaluateAll((all) => all.map(({ value }) => value))) {
            await showMetric(page, metric);
            await expect(page.locator(".notice"), metric).toBeHidden();
            expect(await tipNearEnd(page), metric).toMatch(/total[<\d]/);
            await page.screenshot({ path: test.info().outputPath(`metric-${metric}.png`) });
        }
        await expect(page.getByLabel("Stack by")).toBeHidden();
        await expect(page.locator(".meaning")).toContainText("on the whole host");

        await showMetric(page, "rss");
        const [, amount, unit] = /total([\d.,]+) (KiB|MiB)/.exec(await tipNearEnd(page));
        const kibibytes = Number(amount.replace(",", "")) * (unit === "MiB" ? 1024 : 1);
        const [, resident] = /VmRSS:\s*(\d+)/.exec(
            readFileSync(`/proc/${daemon.workload.pid}/status`, "utf8"),
        );
        expect(Math.abs(kibibytes / resident - 1)).toBeLessThan(0.5);

        await showMetric(page, "wait");
        await page.getByLabel("Stack by").selectOption("reason");
        await settled(page);
        expect(await tipNearEnd(page)).toMatch(/lock(3\.[5-9]|4\.[0-4])/);
    });

    test("a selection switches between CPU, waits and both", async ({ page }) => {
        await open(page);
        await dragOver(page, 0.1, 0.99);
        const totals = {};
        for (const kind of ["CPU", "Waits", "Both"]) {
            const choice = page.getByRole("group", { name: "Kind" }).getByRole("button", { name: kind });
            await choice.click();
            await expect(choice).toHaveAttribute("aria-pressed", "true");
            await settled(page);
            const folded = String(await download(page, "folded"));
            expect(/update_ledger.*futex.* \d{7,}$/m.test(folded), kind).toBe(kind !== "CPU");
            totals[kind] = folded.match(/\d+$/gm).reduce((sum, count) => sum + Number(count), 0);
        }
        expect(totals.Both).toBeGreaterThan(totals.Waits);
        await expect(page.locator("main")).toContainText("estimate");
    });

    test("a comparison lists the lock as the cause, and shows it", async ({ page }) => {
        await open(page, `&range=${locked}-${end}&baseline=${start}-${locked - 2}`);
        const cause = page.getByRole("list", { name: "Causes" }).getByRole("listitem").first();
        await expect(cause).toContainText(/lock.*update_ledger/);
        await cause.getByRole("button", { name: "Show" }).click();
        await settled(page);
        expect([await linkValue(page, "metric"), await linkValue(page, "kind")]).toEqual(["wait", "off-cpu"]);
        await expect(page.locator(".layer", { hasText: "lock" })).toBeVisible();
        await expect(page.locator("main .matched")).toContainText(/Matched (7[5-9]|8[0-5])\./);
        for (const width of WIDTHS) {
            await page.setViewportSize({ width, height: 900 });
            await page.screenshot({ path: test.info().outputPath(`cause-${width}.png`), fullPage: true });
            expect(await clippedFigures(page), `${width} px`).toEqual([]);
        }
    });

    test("a daemon that samples no waits says why", async ({ page }) => {
        await daemon.stop();
        await daemon.start("--waits", "off");
        const since = Math.ceil(Date.now() / 1000);
        await sleep(2000);
        await page.goto(`${daemon.url}#since=@${since}&metric=wait&kind=off-cpu`);
        await expect(page.locator(".remark")).toContainText(
            /no waits for these times.*does not sample them.*off/,
        );
        await expect(page.locator(".notice")).toContainText("waits");
        await page.screenshot({ path: test.info().outputPath("no-waits.png") });
    });
});
