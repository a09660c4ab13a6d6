import { changeBase, difference } from "./costs.js";
import { block, span } from "./dom.js";
import { changeClass, formatAmount, formatChange, formatNumber, formatScaled, formatShare } from "./format.js";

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
 * What the tooltip and the status line say of a box.
 * @param {Graph} graph
 * @param {Box} box
 * @param {?Box} zoom
 */
export function summarizeBox(graph, box, zoom) {
    const { unit, now, before } = graph.measure;
    const base = changeBase(graph.measure);
    /**
     * @param {string} label
     * @param {number} change
     */
    const changeFact = (label, change) => fact(label, formatChange(change, base), change);
    /** @param {number} amount */
    const portion = (amount) => `${formatAmount(amount, unit)} (${formatShare(amount, base)})`;

    const facts = [];
    if (box.part.vanished) {
        facts.push(
            fact("Vanished", `${formatScaled(box.width, unit)} (${formatChange(-box.width, base)})`, -1),
        );
    } else {
        facts.push(fact("Total", portion(box.width)));
        if (!graph.reversed && box.parent) facts.push(fact("Self", portion(now.self[box.low])));
        if (!formatAmount(box.width, unit).endsWith(unit) && box.width !== 1)
            facts.push(fact("Exactly", `${formatNumber(box.width)} ${unit}`));
        if (before) {
            facts.push(fact("Before", formatScaled(box.before, unit)));
            facts.push(changeFact("Change", difference(box.width, box.before)));
            if (!graph.reversed) facts.push(changeFact("Self change", graph.change(box)));
        }
    }
    if (zoom && box.depth > zoom.depth) facts.push(fact("Of zoom", formatShare(box.width, zoom.width)));
    const origin = describeOrigin(graph.profile, box.frame);
    return [
        block("name", graph.name(box)),
        " ",
        ...(origin ? [block("muted origin", origin), " "] : []),
        ...facts,
    ];
}
