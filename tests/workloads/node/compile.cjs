// usage: node compile.cjs MILLISECONDS
// Has the TypeScript compiler check its own declarations, again and again.
const typescript = require("typescript");

const declarations = require.resolve("typescript").replace(/\.js$/, ".d.ts");
for (const end = process.cpuUsage().user + process.argv[2] * 1000; process.cpuUsage().user < end;) {
    typescript.getPreEmitDiagnostics(typescript.createProgram([declarations], {types: []}));
}
