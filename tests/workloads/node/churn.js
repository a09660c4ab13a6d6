// usage: node --expose-gc churn.js MILLISECONDS
// Defines, runs and frees pairs of functions that differ only in their names, while the collector moves what is
// left. The lasting call_even() only ever calls outer_even(), which calls inner_even(), and likewise for odd.
import {runInThisContext} from "node:vm";

function call_even(fresh) {
    return fresh() + 1;
}

function call_odds(fresh) {
    return fresh() + 1;
}

const end = process.cpuUsage().user + process.argv[2] * 1000;
const kept = [];
for (let round = 0; process.cpuUsage().user < end; round++) {
    const side = Math.random() < 0.5 ? "even" : "odds";
    const fresh = runInThisContext(`(() => {
        function inner_${side}(x) { for (let i = 0; i < 99; i++) x = (x * 31 + i) % 1000003; return [x]; }
        return function outer_${side}() {
            let x = ${round};
            for (let i = 0; i < 6000; i++) x = inner_${side}(x)[0];
            return x;
        };
    })()`, {filename: `${side}.js`});
    kept[round % 7 ? 0 : round] = fresh;
    (side === "even" ? call_even : call_odds)(fresh);
    if (round % 3 === 0) globalThis.gc();
}
