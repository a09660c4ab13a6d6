/* Every output must give the figures that this file works out from the samples themselves. */
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

import { CPU, HEAP, SLEEP, WAITS, plain, pprof, randomSamples, seeded } from "./made_up_profiles.js";
import { compare, expect, render, scratch, test } from "./support.js";
import { ViewerPage } from "./viewer_support.js";

const KINDS = { cpu: CPU, waits: WAITS, heap: HEAP };

const VIEWS = [
    [[], () => true],
    [["--only", "comm=web"], ({ labels }) => labels.comm === "web"],
    [["--only", "comm!=d*"], ({ labels }) => labels.comm !== "db"],
    [["--focus", "^(serve|parse)$"], ({ stack }) => stack.includes("serve") || stack.includes("parse")],
    [["--focus", "foo(int)"], ({ stack }) => stack.includes("foo(int)")],
    [["--ignore", "Table::"], ({ stack }) => !stack.includes("Table::operator[]")],
];

/** Each term, with the names that it should find. A second choice counts only if the first is absent. */
const TERMS = [
    ["Table::operator[]", /^Table::/],
    ["foo(int)", /^foo/],
    ["compress", /^Compress$/],
    ["^parse", /^parse$/, /^Parse$/],
    ["^(née|web)$", /^(née|web)$/],
    ["_Hashtable<…>::_M_find", /^std::/],
    ["char_traits", /^std::/],
    ["schedule|serve", /schedule|serve/],
    ["absent(", /^$/],
];

const UNITS = { us: 1, ms: 1e3, s: 1e6, KiB: 2 ** 10, MiB: 2 ** 20 };

const sum = (samples, test = () => true) =>
    samples.reduce((total, sample) => total + (test(sample) ? sample.values[0] : 0), 0);
const namesOf = ({ stack }) => stack.map(plain);
const unique = (list) => [...new Set(list)];
const figure = (text) =>
    Number(
        text
            .replaceAll(",", "")
            .replace("−", "-")
            .match(/[-+]?[\d.]+/)[0],
    );
const amount = (text) => figure(text) * (UNITS[text.match(/[\d.,]+ ?([a-zA-Z]*)/)[1]] ?? 1);

/** What a profile, or a comparison with `before`, should say. */
class Truth {
    constructor(kind, now, before) {
        Object.assign(this, { kind, now, before, all: [...now, ...(before ?? [])] });
        this.total = sum(now);
        this.scale = before && kind !== HEAP ? this.total / sum(before) : 1;
    }

    /** `percent` is the share of the total, or in a comparison that of the change. */
    figures(test) {
        const [now, before] = [sum(this.now, test), sum(this.before ?? [], test) * this.scale];
        return { now, before, percent: (100 * (now - before)) / this.total };
    }

    byKey(keysOf) {
        const keys = unique(this.all.flatMap(keysOf));
        return new Map(keys.map((key) => [key, this.figures((sample) => keysOf(sample).includes(key))]));
    }

    functions() {
        const owner = (sample) => namesOf(sample).at(this.kind === WAITS ? -1 - SLEEP.length : -1);
        return new Map(
            [...this.byKey(namesOf)].map(([name, total]) => [
                name,
                { total, self: this.figures((sample) => owner(sample) === name) },
            ]),
        );
    }

    waits() {
        return this.byKey(({ labels, caller }) => (caller ? [`${labels.reason} ${caller}`] : []));
    }

    /** The share that matches now, and in a comparison the share before. */
    matched(patterns) {
        const finds = (pattern) => (sample) =>
            [sample.labels.comm, ...namesOf(sample)].some((name) => pattern.test(name));
        const test = patterns.map(finds).find((each) => this.all.some(each)) ?? (() => false);
        return [this.now, this.before].filter(Boolean).map((side) => (100 * sum(side, test)) / sum(side));
    }
}

/** `actual` maps each key to figures, and `expected` gives what they should be from the truth's entry. */
function expectFigures(output, actual, truths, expected) {
    expect([...actual.keys()].sort(), output).toEqual([...truths.keys()].sort());
    const wrong = [...truths].filter(([key, truth]) =>
        expected(truth).some(([value, slack], i) => !(Math.abs(actual.get(key)[i] - value) <= slack)),
    );
    expect(
        wrong.map(([key, truth]) => ({ key, got: actual.get(key), truth })),
        output,
    ).toEqual([]);
}

const exactly = (value) => [value, Math.abs(value) * 1e-9];
const toHundredths = (percent) => [percent, 0.01];
const toThreeDigits = (value) => [value, value * 0.0051];

function checkJson(truth) {
    const json = JSON.parse(readFileSync(scratch("out.json"), "utf8"));
    expect([json.total, json.counted_before]).toEqual([truth.total, truth.before && sum(truth.before)]);
    const rows = json.functions
        .filter(({ kind }) => kind !== "label")
        .map((row) => [row.function, [row.self, row.total, row.self_before ?? 0, row.total_before ?? 0]]);
    expectFigures("JSON", new Map(rows), truth.functions(), ({ self, total }) =>
        [self.now, total.now, self.before, total.before].map(exactly),
    );
    const waits = (json.waits ?? []).map((row) => [
        `${row.reason} ${row.function}`,
        [row.total, row.total_before ?? 0],
    ]);
    expectFigures("JSON's waits", new Map(waits), truth.waits(), (wait) =>
        [wait.now, wait.before].map(exactly),
    );
}

function checkText(truth) {
    const text = readFileSync(scratch("out.txt"), "utf8");
    if (truth.kind === HEAP && !truth.before)
        return expect(figure(text.match(/not freed: about (.*)/)[1])).toBe(truth.total);
    const table = (heading) =>
        (
            text
                .match(new RegExp(`${heading} +module\\n((?:.+\\n)+)`))?.[1]
                .trim()
                .split("\n") ?? []
        ).map((line) => {
            const [, figures, rest] = line.match(/^((?: *[-+\d.,]+%?(?= ))+) +(.*?)(?: +\[kernel\])?$/);
            const numbers = figures.trim().split(/ +/).map(figure);
            return [rest.replace(/ {2,}/, " "), [numbers.at(-1), ...numbers]];
        });
    expectFigures("text", new Map(table("function")), truth.functions(), ({ self, total }) => [
        exactly(self.now),
        ...[self.percent, total.percent].map(toHundredths),
    ]);
    expectFigures("text's waits", new Map(table("caller")), truth.waits(), (wait) => [
        exactly(wait.now),
        toHundredths(wait.percent),
    ]);
}

/** Sums the boxes of each function, other than those under another of its own. */
async function checkSvg(page, truth) {
    const boxes = await page.$$eval("#frames > g:not([data-vanished])", (all) =>
        all.map(({ dataset, firstChild }) => ({ ...dataset, title: firstChild.textContent })),
    );
    const [totals, path] = [new Map(), []];
    for (const { name, box, title } of boxes) {
        path.length = Number(box.split(" ")[2]);
        const [count, percent] = title.slice(name.length).split(", ").map(figure);
        expect(Math.abs(percent - (100 * count) / truth.total) < 0.01 || title).toBe(true);
        if (path.length > 1 && !path.includes(name)) totals.set(name, [(totals.get(name)?.[0] ?? 0) + count]);
        path.push(name);
    }
    const running = new Map([...truth.functions()].filter(([, { total }]) => total.now));
    expectFigures("SVG", totals, running, ({ total }) => [exactly(total.now)]);
}

/** For each row: its name, and then the amounts and percentages of its cells from the left. */
async function readRows(rows) {
    const texts = await rows.evaluateAll((all) =>
        all.map((row) => [
            [row.querySelector(".reason")?.textContent, row.querySelector(".name").title].join(" ").trim(),
            [...row.querySelectorAll(".change, .amount > span")].map((cell) => cell.textContent),
        ]),
    );
    return new Map(
        texts.map(([key, cells]) => [key, cells.map((cell) => (/^[+−]?</.test(cell) ? 0 : amount(cell)))]),
    );
}

async function checkViewer(viewer, truth) {
    const shown = ({ now }) => [toThreeDigits(now), toHundredths((100 * now) / truth.total)];
    const change = ({ percent }) => (truth.before ? [toHundredths(percent)] : []);
    expectFigures("viewer", await readRows(viewer.rows), truth.functions(), ({ self, total }) =>
        [self, total].flatMap((each) => [...change(each), ...shown(each)]),
    );
    expectFigures(
        "viewer's waits",
        await readRows(viewer.waits.getByRole("button")),
        truth.waits(),
        (wait) => [...shown(wait), ...change(wait)],
    );
}

/** The heading's totals are worded once, so they need only be true, and the same everywhere. */
function checkHeadings(summary, svg, truth, whole) {
    const totals = truth.before ? [sum(truth.before), truth.total] : unique([truth.total, whole]);
    const said = summary.split(/ → | of /).map(amount);
    expect(
        said.map((value, i) => Math.abs(value / totals[i] - 1) < 0.05),
        summary,
    ).toEqual(totals.map(() => true));
    if (totals.length === 1) return;
    expect(svg.replace(/\s/g, "")).toContain(summary.replace(/\s/g, ""));
    expect(readFileSync(scratch("out.txt"), "utf8")).toContain(summary);
}

async function expectShares(output, label, expected) {
    const text = await label.textContent();
    const shares = text === "No match" ? expected.map(() => 0) : text.match(/[\d.]+(?=%)/g).map(Number);
    const errors = expected.filter((share, i) => !(Math.abs(share - shares[i]) <= 0.01));
    expect(errors, `${output}: ${text}`).toEqual([]);
}

async function checkOutputs(page, kind, isComparison, seed) {
    const random = seeded(seed);
    const [flags, keeps] = VIEWS[seed % VIEWS.length];
    const [now, before] = [randomSamples(kind, random), randomSamples(kind, random)];
    const truth = new Truth(kind, now.filter(keeps), isComparison ? before.filter(keeps) : undefined);
    const others = ["txt", "json", "svg"].flatMap((extension) => ["-o", scratch(`out.${extension}`)]);
    const inputs = (isComparison ? [before, now] : [now]).map((samples) => pprof(kind, samples));
    const draw = (name, ...more) => (isComparison ? compare : render)(name, ...inputs, ...flags, ...more);
    const html = draw("out.html", ...others, "--full-names", "--minwidth", "0");
    checkJson(truth);
    checkText(truth);

    const terms = [0, 1].map((i) => TERMS[(2 * seed + i) % TERMS.length]);
    await page.goto(pathToFileURL(scratch("out.svg")).href);
    await checkSvg(page, truth);
    const svgHeading = await page.locator("#header").textContent();
    await page.goto(draw("coarse.svg", "--minwidth", "20"));
    for (const [term, ...patterns] of terms) {
        page.once("dialog", (dialog) => dialog.accept(term));
        await page.keyboard.press("/");
        await expectShares(`SVG, ${term}`, page.locator("#matched"), truth.matched(patterns));
    }

    await page.goto(html);
    const viewer = new ViewerPage(page);
    await checkViewer(viewer, truth);
    checkHeadings((await viewer.heading.textContent()).split(" · ")[0], svgHeading, truth, sum(now));
    for (const [term, ...patterns] of terms) {
        await viewer.search.fill(term);
        await expectShares(`viewer, ${term}`, viewer.matched, truth.matched(patterns));
    }
}

// Tall enough for every row of the table to exist.
test.use({ viewport: { width: 1000, height: 2400 } });

const CASES = Object.keys(KINDS).flatMap((name) => [false, true].map((isComparison) => [name, isComparison]));

test("text, JSON, SVG and the viewer agree on a comparison of filtered waits", ({ page }) =>
    checkOutputs(page, WAITS, true, 1));

/** SMOLDER_SEED varies the long tests. */
const FIRST_SEED = Number(process.env.SMOLDER_SEED ?? 100);

// Seeds in a row take the views and the terms in turn, so each kind meets them all.
for (const [name, isComparison] of CASES)
    for (let seed = FIRST_SEED; seed < FIRST_SEED + VIEWS.length; seed++)
        test(
            `they agree on ${name}${isComparison ? " compared" : ""}, seed ${seed}`,
            { tag: "@long" },
            ({ page }) => checkOutputs(page, KINDS[name], isComparison, seed),
        );
