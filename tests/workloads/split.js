// usage: node split.js MILLISECONDS
// Spends three quarters of them in heavy() and one quarter in light(), with C++ between their callers.
import {rmSync} from "node:fs";

function heavy() {
    let x = 0;
    for (let i = 0; i < 3000000; i++) x = (x * 31 + i) % 1000003;
    return x;
}

function light() {
    let x = 0;
    for (let i = 0; i < 1000000; i++) x = (x * 31 + i) % 1000003;
    return x;
}

// A perf map does not show inlined functions, and V8 inlines no call that has several targets.
const parts = [heavy, light];

function middle() {
    let total = 0;
    for (let i = 0; i < parts.length; i++) total += parts[i]();
    return total;
}

function outer() {
    const end = process.cpuUsage().user + process.argv[2] * 1000;
    for (let round = 0; process.cpuUsage().user < end; round++) {
        JSON.stringify({toJSON: middle});
        // V8 buffers its jitdump, so only newer code pushes the last records out.
        Function(`return ${round}`)();
    }
}

outer();
rmSync(`/tmp/perf-${process.pid}.map`, {force: true});
