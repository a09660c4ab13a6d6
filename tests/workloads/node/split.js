// usage: node split.js MILLISECONDS
// Spends three quarters of them in heavy() and one quarter in light(), which the optimizer inlines.
function heavy(x) {
    for (let i = 0; i < 3 * rounds; i++) x = (x * 31 + i) % 1000003;
    return x;
}

function light(x) {
    for (let i = 0; i < rounds; i++) x = (x * 31 + i) % 1000003;
    return x;
}

function middle() {
    const first = heavy(rounds = 5000 + rounds * 7 % 10007);
    return first + light(2);
}

function outer() {
    const end = process.cpuUsage().user + process.argv[2] * 1000;
    const calledBack = Array(50).fill({toJSON: middle});
    while (process.cpuUsage().user < end) JSON.stringify(calledBack);
}

// It varies, since a fixed cycle can fall into step with the sampling clock.
let rounds = 10000;
outer();
