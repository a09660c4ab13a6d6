import {writeFileSync} from "node:fs";

const cell = new Int32Array(new SharedArrayBuffer(4));

function alternate() {
    let sum = 0;
    for (let i = 0; i < 500000; i++) sum += i % 7;
    Atomics.wait(cell, 0, 0, 50);
    return sum;
}

writeFileSync("js.ready", "");
for (;;) alternate();
