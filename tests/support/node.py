"""Node, with a perf map."""
NAME_INTERPRETED = "--interpreted-frames-native-stack"

# outer() calls label(), which spends its time in builtins that have no frame.
IN_FRAMELESS_BUILTINS = ["node", "--perf-basic-prof", NAME_INTERPRETED, "--no-turbo-inlining", "-e", """
    function label(n) { for (var i = 0; i < n; i++) globalThis.last = "k" + i % 2000; }
    function outer() { while (process.cpuUsage().user < 6e5) label(1e5); }
    outer();
    require("fs").rmSync(`/tmp/perf-${process.pid}.map`);"""]
