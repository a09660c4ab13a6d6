import { block, button, element, span, swatch } from "./dom.js";
import { CHANGE_COLORS } from "./flame_paint.js";
import { formatNumber, formatShare } from "./format.js";

/** @import { Counter, Quality, ViewerData } from "./data.js" */

/** @type {[Counter, string][]} */
const COUNTERS = [
    ["lost", "dropped by a full ring, queue or table"],
    ["throttled", "held back by the kernel (an estimate)"],
    ["truncated", "did not reach their outermost frame"],
    ["nameless", "ended in a function with no name"],
];
const WORRYING_SHARE = 0.01;
const SHORT_COVERAGE = 0.9;

/**
 * Lost and throttled samples are not among those kept.
 * @param {Quality} quality
 * @param {Counter} counter
 */
function counterBase(quality, counter) {
    return (
        quality.samples +
        (counter === "lost" || counter === "throttled" ? quality.lost + quality.throttled : 0)
    );
}

/**
 * @param {Quality} quality
 * @param {Counter} counter
 */
function counterShare(quality, counter) {
    return formatShare(quality[counter], counterBase(quality, counter));
}

/**
 * The few words that stand in the header.
 * @param {Quality} quality
 * @param {boolean} isOfBoth Whether it sums both sides of a comparison, whose caveats each name one side.
 */
export function qualityVerdict(quality, isOfBoth) {
    const faults = COUNTERS.map(([counter]) => counter).filter((counter) => quality[counter] > 0);
    const words = faults.map((counter) => `${counterShare(quality, counter)} ${counter}`);
    if (isOfBoth && words.length) words[words.length - 1] += " overall";
    const remarks = quality.notes.filter((note) => !note.counter).length;
    if (!isOfBoth && quality.caveats.length && (quality.coverage ?? 1) < SHORT_COVERAGE)
        words.unshift(`${formatShare(quality.coverage ?? 1, 1)} coverage`);
    if (remarks) words.push(remarks === 1 ? "1 note" : `${remarks} notes`);
    return {
        text: words.join(", ") || "Nothing lost",
        worrying:
            quality.caveats.length > 0 ||
            faults.some((counter) => quality[counter] >= WORRYING_SHARE * counterBase(quality, counter)),
    };
}

/**
 * @param {HTMLElement} host
 * @param {string} title
 * @param {Node[]} content
 */
function openDialog(host, title, ...content) {
    const close = button("Close", "Close (Esc)", () => dialog.close());
    const dialog = element(
        "dialog",
        { "aria-label": title },
        block("sheet", block("subject", element("h2", {}, title), close), ...content),
    );
    dialog.addEventListener("close", () => dialog.remove());
    dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
    host.append(dialog);
    dialog.showModal();
}

/**
 * @param {HTMLElement} host
 * @param {Quality} quality
 * @param {boolean} isOfBoth
 */
export function openQuality(host, quality, isOfBoth) {
    const counters = COUNTERS.flatMap(([counter, meaning]) => [
        element("dt", {}, `${formatNumber(quality[counter])} ${counter} (${counterShare(quality, counter)})`),
        element("dd", { class: "muted" }, meaning),
    ]);
    const notes = quality.notes.map(({ counter, module, count, cause, remedy }) => {
        const subject = [counter ?? "note", module && `in ${module}`, count && `(${formatNumber(count)})`]
            .filter(Boolean)
            .join(" ");
        return block("note", element("strong", {}, subject), `: ${cause}`, block("muted", remedy ?? ""));
    });
    const whole = isOfBoth ? "both sides together" : "the whole recording";
    const summary = `${formatNumber(quality.samples)} samples were kept in ${whole}, whatever the view.`;
    const coverage =
        quality.coverage === null
            ? ""
            : ` They account for ${formatShare(quality.coverage, 1)} of the target's CPU time.`;
    openDialog(host, "Quality", element("p", {}, summary, coverage), element("dl", {}, ...counters), ...notes);
}

/**
 * @param {HTMLElement} host
 * @param {{label: string, help: string}[]} shortcuts
 */
export function openHelp(host, shortcuts) {
    const entries = shortcuts.flatMap(({ label, help }) => [
        element("dt", {}, ...label.split(" ").map((key) => element("kbd", {}, key))),
        element("dd", {}, help),
    ]);
    const advice =
        "A frame is as wide as its share of the profile, callees included. Click to zoom, and Back undoes it.";
    openDialog(host, "Help", element("p", {}, advice), element("dl", {}, ...entries));
}

/**
 * What the colours mean.
 * @param {ViewerData} data
 * @param {boolean} comparing
 */
export function colorLegend(data, comparing) {
    const [red, blue] = [CHANGE_COLORS.grew[1], CHANGE_COLORS.shrank[1]];
    const { userColor: user, kernelColor: kernel } = data;
    const kinds = { user, kernel, JIT: 0x66dc60, inlined: 0x64cfce, nameless: 0xd6c1a3 };
    const changes = { grew: data.negate ? blue : red, shrank: data.negate ? red : blue };
    const entries = Object.entries(comparing ? changes : data.coloredByKind ? kinds : {});
    return entries.map(([label, color]) => span("", swatch(color), label));
}
