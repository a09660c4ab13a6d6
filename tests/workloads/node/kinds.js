// usage: node kinds.js MILLISECONDS
// Shares them between functions of many kinds, on the main thread and in a worker.
import {runInThisContext} from "node:vm";
import {isMainThread, Worker, workerData} from "node:worker_threads";
import {deflateSync} from "node:zlib";

function spin() {
    let x = 0;
    for (let i = 0; i < 200000; i++) x = (x * 31 + i) % 1000003;
    return x;
}

class Shape {
    constructor() {
        this.size = spin();
    }

    get area() {
        return spin() + 1;
    }
}

const handlers = {};
handlers.inferred = function () {
    return spin() + 1;
};

function größe_𠮷() {
    return spin() + 1;
}

async function afterAwait() {
    await null;
    return spin() + 1;
}

function matches() {
    return /(a|b)*c$/.test("ab".repeat(300));
}

const text = Buffer.from(Array.from({length: 9000}, Math.random).join());
function compresses() {
    return deflateSync(text.subarray(0, 30000)).length;
}

// (func (export "count") (param i32) (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1))))))
const binary = "0061736d0100000001050160017f000302010007090105636f756e7400000a10010e000340200041016b22000d000b0b";
const {count} = new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(binary, "hex"))).exports;
function counts() {
    count(2000000);
}

// So many captured variables change the layout in which V8 keeps a function's name.
const variables = Array.from({length: 99}, (_, i) => `v${i}`);
const crowded = runInThisContext(
    `\r\n\r\n(function crowded(spin) { let ${variables}; spin(); return () => [${variables}]; })`,
    {filename: "crowded.js", lineOffset: 10});

async function work(milliseconds) {
    for (const end = process.cpuUsage().user + milliseconds * 1000; process.cpuUsage().user < end;) {
        [new Shape().area, handlers.inferred(), größe_𠮷(), matches(), compresses(), counts()].join();
        crowded(spin);
        await afterAwait();
    }
}

function inWorker() {
    for (const end = process.cpuUsage().user + workerData * 1000; process.cpuUsage().user < end;) spin();
}

if (isMainThread) {
    const worker = new Worker(new URL(import.meta.url), {workerData: process.argv[2] / 3});
    worker.on("exit", () => work(process.argv[2] * 2 / 3));
} else {
    inWorker();
}
