import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { fileURLToPath } from "node:url";

import { build, expect } from "./support.js";

export const HOSTILE_NAME = "<img src=x>[*]&";
export const TOKEN = "a-token-for-tests";

async function end(child) {
    if (!child || child.exitCode !== null || child.signalCode) return;
    child.kill();
    await once(child, "exit");
}

/** A real smolderd that samples one workload. `url` leads to its unix socket, as `ssh -L` would. */
export class Daemon {
    async open() {
        this.folder = mkdtempSync(`${tmpdir()}/smolder-page-`);
        writeFileSync(`${this.folder}/token`, TOKEN, { mode: 0o600 });
        writeFileSync(`${this.folder}/config`, "");
        const source = fileURLToPath(new URL("../workloads/regression.c", import.meta.url));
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
