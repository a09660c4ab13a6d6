import { difference, unscale } from "./costs.js";
import { block, span } from "./dom.js";
import {
    changeClass,
    formatAmount,
    formatChange,
    formatNumber,
    formatPortion,
    formatRounded,
    formatShare,
} from "./format.js";

/** @import { Measure } from "./costs.js" */
/** @import { Box, Graph } from "./graph.js" */

/**
 * "libc.so.6, inlined".
 * @param {import("./data.js").Profile} profile
 * @param {number} frame
 */
function describeOrigin(profile, frame) {
    const kind = profile.kind(frame) === "jit" ? "JIT or interpreted" : "";
    return [profile.origin(frame), kind, profile.isInlined(frame) ? "inlined" : ""]
        .filter(Boolean)
        .join(", ");
}

/**
 * @param {string} label
 * @param {string} text
 * @param {number} change
 */
function fact(label, text, change = 0) {
    return block("fact", span("muted", `${label} `), span(changeClass(change), text), " ");
}

/**
 * An amount of the earlier side: "10 samples", or "10 samples, scaled to 20 samples".
 * @param {number} amount
 * @param {Measure} measure
 */
function describeBefore(amount, { unit, scale, estimated }) {
    const counted = unscale(amount, scale);
    const rounded = formatRounded(counted, unit);
    const isRough = counted && (estimated || rounded !== formatAmount(counted, unit));
    const text = isRough ? `about ${rounded}` : rounded;
    return scale === 1 || !amount ? text : `${text}, scaled to ${formatRounded(amount, unit)}`;
}

/**
 * A box under `vanished` may still run, and be there only as the way to what does not.
 * @param {Graph} graph
 * @param {Box} box
 */
function vanishedFacts(graph, box) {
    const { measure } = graph;
    const gone = `${describeBefore(box.width, measure)} (${formatChange(-box.width, measure.base)})`;
    const survivor = box.parent && graph.survivor(box);
    if (!survivor) return [fact("Vanished", gone, -1)];
    return [
        fact(`Only ${graph.reversed ? "callers" : "callees"} vanished`, gone, -1),
        fact("Total now", formatPortion(survivor.width, measure)),
    ];
}

/**
 * @param {Graph} graph
 * @param {Box} box
 */
function presentFacts(graph, box) {
    const { measure } = graph;
    const { unit, base } = measure;
    /**
     * @param {string} label
     * @param {number} change
     */
    const changeFact = (label, change) => fact(label, formatChange(change, base), change);

    const facts = [fact("Total", formatPortion(box.width, measure))];
    if (!graph.reversed && box.parent)
        facts.push(fact("Self", formatPortion(measure.now.self[box.low], measure)));
    if (!measure.estimated && !formatAmount(box.width, unit).endsWith(unit) && box.width !== 1)
        facts.push(fact("Exactly", `${formatNumber(box.width)} ${unit}`));
    if (measure.before) {
        facts.push(fact("Before", describeBefore(box.before, measure)));
        facts.push(changeFact("Change", difference(box.width, box.before)));
        if (!graph.reversed) facts.push(changeFact("Self change", graph.change(box)));
    }
    return facts;
}

/**
 * What the tooltip and the status line say of a box.
 * @param {import("./flame_paint.js").Scene} scene
 * @param {Box} box
 */
export function summarizeBox({ graph, zoom, naming }, box) {
    const facts = (box.part.vanished ? vanishedFacts : presentFacts)(graph, box);
    if (zoom && box.depth > zoom.depth) facts.push(fact("Of zoom", formatShare(box.width, zoom.width)));
    const origin = describeOrigin(graph.profile, box.frame);
    return [
        block("name", graph.name(box, naming.short)),
        " ",
        ...(origin ? [block("muted origin", origin), " "] : []),
        ...facts,
    ];
}
