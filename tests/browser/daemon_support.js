import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { fileURLToPath } from "node:url";

import { build, expect } from "./support.js";

export const HOSTILE_NAME = "<img src=x>[*]&";
export const TOKEN = "a-token-for-tests";

async function end(child) {
    if (!child || child.exitCode !== null || child.signalCode) return;
    child.kill();
    child.kill("SIGCONT");
    await once(child, "exit");
}

/** A real smolderd that samples one workload. `url` leads to its unix socket, as `ssh -L` would. */
export class Daemon {
    zone = "UTC";

    async open(workload = "regression.c") {
        this.folder = mkdtempSync(`${tmpdir()}/smolder-page-`);
        writeFileSync(`${this.folder}/token`, TOKEN, { mode: 0o600 });
        writeFileSync(`${this.folder}/config`, "");
        const source = fileURLToPath(new URL(`../workloads/${workload}`, import.meta.url));
        execFileSync("gcc", ["-O2", "-o", `${this.folder}/${HOSTILE_NAME}`, source]);
        this.workload = spawn(`${this.folder}/${HOSTILE_NAME}`, { stdio: "ignore" });
        this.tunnel = createServer((client) => {
            const server = connect(`${this.folder}/socket`);
            client.pipe(server).pipe(client);
            client.on("error", () => server.destroy());
            server.on("error", () => client.destroy());
        });
        await once(this.tunnel.listen(0, "127.0.0.1"), "listening");
        this.url = `http://localhost:${this.tunnel.address().port}/`;
    }

    /** Gives it a past. Returns what tests/support/made_up_week.py says of that. */
    makeUpHistory(...words) {
        return this.writeHistory("made_up_week", ...words);
    }

    /**
     * Starts it on a history that is calm, but for a stall in window 9 and brief threads in windows 16 to 19.
     * Returns the edges of those windows.
     */
    async startWithLosses() {
        await this.open();
        const edges = this.writeHistory("made_up_history");
        await this.start();
        this.workload.kill("SIGSTOP");
        return edges;
    }

    writeHistory(module, ...words) {
        const command = ["-Bm", `support.${module}`, `${this.folder}/state`, ...words.map(String)];
        const cwd = fileURLToPath(new URL("..", import.meta.url));
        return JSON.parse(execFileSync("/usr/bin/python3", command, { cwd }));
    }

    async start(...flags) {
        const { folder } = this;
        const files = [
            "--config",
            `${folder}/config`,
            "--state-dir",
            `${folder}/state`,
            "--socket",
            `${folder}/socket`,
        ];
        const tcp = ["--listen", "127.0.0.1:0", "--token-file", `${folder}/token`];
        const sampling = ["-p", String(this.workload.pid), "-F", "499", "--window", "500ms"];
        this.process = spawn(`${build}/bin/smolderd`, [...files, ...tcp, ...sampling, ...flags], {
            stdio: "ignore",
            env: { ...process.env, TZ: this.zone },
        });
        const listen = async () => (await this.json("v1/status")).listen;
        await expect.poll(() => listen().catch(() => null)).toBeTruthy();
        this.tcpUrl = `http://${await listen()}/`;
    }

    get(path) {
        return fetch(this.url + path, { headers: { Connection: "close" } });
    }

    async json(path) {
        return (await this.get(path)).json();
    }

    stop() {
        return end(this.process);
    }

    async close() {
        await this.stop();
        await end(this.workload);
        this.tunnel.close();
        rmSync(this.folder, { recursive: true });
    }
}

/** Waits until the page has a graph, and loads nothing. */
export async function settled(page) {
    await expect(page.locator("[aria-busy=true]")).toHaveCount(0);
    await expect(page.locator("main .smolder-viewer")).toBeVisible();
}

export async function download(page, format) {
    const [file] = await Promise.all([
        page.waitForEvent("download"),
        page.getByLabel("Download").selectOption(format),
    ]);
    return readFileSync(await file.path());
}

/** Where a share of the time axis is on the screen. */
export async function axisPoint(page, share) {
    const { x, y, width } = await page.locator(".chart").boundingBox();
    return { x: x + 76 + share * (width - 88), y: y + 60 };
}

export async function dragOver(page, ...shares) {
    const [from, to] = [await axisPoint(page, shares[0]), await axisPoint(page, shares[1])];
    await page.mouse.move(from.x, from.y);
    await page.mouse.down();
    await page.mouse.move(to.x, to.y, { steps: 2 });
    await page.mouse.up();
}

/** The count in the graph's heading. */
export async function shownSamples(page) {
    const heading = await page.locator("main .description").textContent();
    return Number(/([\d,]+) samples/.exec(heading)[1].replaceAll(",", ""));
}

export function linkValue(page, key) {
    return page.evaluate((key) => new URLSearchParams(location.hash.slice(1)).get(key), key);
}
