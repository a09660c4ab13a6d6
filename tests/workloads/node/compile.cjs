// usage: NODE_PATH=FOLDER node compile.cjs MILLISECONDS
// Has the TypeScript compiler check its own declarations, again and again.
// The project's own node_modules has another version, which a bare name would find first.
const folder = `${process.env.NODE_PATH}/typescript`;
const typescript = require(folder);

const declarations = require.resolve(folder).replace(/\.js$/, ".d.ts");
for (const end = process.cpuUsage().user + process.argv[2] * 1000; process.cpuUsage().user < end;) {
    typescript.getPreEmitDiagnostics(typescript.createProgram([declarations], {types: []}));
}
