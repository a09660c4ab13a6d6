import { HEAP, LONG_NAME, WAITS, pprof, wait } from "./made_up_profiles.js";
import { expect, test } from "./support.js";
import { ViewerPage } from "./viewer_support.js";

const LONG = { tag: "@long" };

test("a comparison gives what was counted, and tells what vanished from its callers", async ({ page }) => {
    const before = "main;kept 965\nmain;gone;leaf 117\n";
    const viewer = await ViewerPage.compare(page, before, "main;kept 812\n");
    await expect(viewer.heading).toContainText("1,082 samples → 812 samples, with before scaled by 0.7505");
    await viewer.expectFrame(0.5, 2, "Before 965 samples, scaled to 724 samples Change +10.81%");
    await viewer.expectFrame(0.95, 2, "gone Vanished 117 samples, scaled to 88 samples (−10.81%)");
    await viewer.expectFrame(0.95, 1, /^main Only callees vanished 117 .* Total now 812 samples/);
    await viewer.search.fill("gone");
    await expect(viewer.matched).toHaveText("Matched 0.00%, 10.81% before");
    await page.getByLabel("Value").selectOption("before");
    await expect(viewer.heading).toHaveText(/^1,082 samples ·/);
    await expect(viewer.row("gone")).toContainText("117 10.81%");
});

const SERVER_WAITS = [
    wait("poll", 6e6, "loop;epoll_wait;ep_poll_[k]"),
    wait("lock", 2e6, "save;pthread_mutex_lock;futex_wait_[k]"),
    wait("lock", 0.5e6, "load;pthread_mutex_lock;futex_wait_[k]"),
    wait("socket", 1.5e6, "save;read;sk_wait_data_[k]"),
];

test("waits go by reason and caller, and the scheduler has no self time", LONG, async ({ page }) => {
    const viewer = await ViewerPage.open(page, pprof(WAITS, SERVER_WAITS));
    const rows = viewer.waits.getByRole("button");
    await expect(viewer.waits.locator(".reasons > *")).toHaveText([
        "poll 60.00%",
        "lock 25.00%",
        "socket 15.00%",
    ]);
    await expect(rows).toHaveText([
        "6 s 60.00% poll loop",
        "2 s 20.00% lock save",
        "1.5 s 15.00% socket save",
        "500 ms 5.00% lock load",
    ]);
    await expect(viewer.names.first()).toHaveText("ep_poll");
    await viewer.expectFrame(0.5, 5, "ep_poll [kernel] Total 6 s (60.00%) Self 6 s");
    await viewer.expectFrame(0.5, 7, "__schedule [kernel] Total 6 s (60.00%) Self 0 us");
    await viewer.click(0.9, 3);
    await expect(rows).toHaveText(["2 s 20.00% lock save", "1.5 s 15.00% socket save"]);
    await viewer.press("w");
    await expect(viewer.callsOf("Callers")).toHaveText(["3.5 s 100.00% main"]);

    const timed = ["9000", "250000"].map((longest) => wait("lock", 1e6, "save", { longest }));
    await ViewerPage.open(page, pprof(WAITS, timed));
    await expect(rows).toHaveText(["2 s 100.00% lock save longest 250 ms"]);

    const later = [wait("poll", 2e6, "loop;epoll_wait;ep_poll_[k]"), ...SERVER_WAITS.slice(1)];
    await ViewerPage.compare(page, pprof(WAITS, SERVER_WAITS), pprof(WAITS, later));
    await expect(viewer.rows.first()).toContainText(/^−26.67%.*ep_poll/);
    await expect(rows.first()).toHaveText("2 s 33.33% −26.67% poll loop");
});

test("a sampled heap is an estimate, and one with no leaks says so", LONG, async ({ page }) => {
    const heap = (inUse) => pprof(HEAP, [{ stack: ["main", "grow"], values: [inUse, +!!inUse, 2e7] }]);
    const viewer = await ViewerPage.open(page, heap(19_311_928));
    await expect(viewer.heading).toContainText("about 18.4 MiB");
    await viewer.expectFrame(0.5, 1, "Total about 18.4 MiB");
    await expect(viewer.tooltip).not.toContainText("Exactly");
    await ViewerPage.open(page, heap(0));
    await expect(page.getByText(/^Nothing leaked/)).toBeVisible();
    await viewer.press("v", "v");
    await expect(page.getByText(/^Nothing leaked/)).toBeHidden();
});

test("names are short, lose their scope first, and cannot reorder text", LONG, async ({ page }) => {
    await page.addInitScript(() => {
        window.labels = new Set();
        CanvasRenderingContext2D.prototype.fillText = (text) => window.labels.add(text);
    });
    const viewer = await ViewerPage.open(page, `main;${LONG_NAME} 10\nmain;safe\u202egpj.exe 90\n`);
    const short = "std::_Hashtable<…>::_M_find_before_node(unsigned long)";
    await expect(viewer.names).toHaveText(["safe\\u202egpj.exe", short, "main"]);
    await viewer.expectFrame(0.95, 2, `${short} Total 10 samples`);
    const labels = await page.evaluate(() => [...window.labels]);
    expect(labels).toEqual(["all", "main", "safe\\u202egpj.exe", expect.stringMatching(/^…_M_find_/)]);

    await viewer.click(0.95, 2);
    await viewer.button("Short names").click();
    await expect(viewer.names.first()).toHaveText(LONG_NAME);
    await expect(viewer.status).toContainText(LONG_NAME);
    await page.reload();
    await viewer.expectFrame(0.05, 2, LONG_NAME);
});
