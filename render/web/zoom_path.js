/*
 * Names a box in the URL, with a short hash for each frame on the way to it. Unlike positions,
 * these still find the box when the value or the profile changes.
 */

/** @import { Box, Graph } from "./graph.js" */

/**
 * @param {Graph} graph
 * @param {Box} box
 */
function stepHash(graph, box) {
    const text = graph.name(box);
    let hash = 0x811c9dc5 ^ graph.profile.identity(box.frame);
    for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
    return (hash >>> 0) % 36 ** 4;
}

/**
 * Siblings may share a hash, and in a flame chart a name.
 * @param {Graph} graph
 * @param {?Box} parent
 * @param {number} hash
 */
function childrenWithHash(graph, parent, hash) {
    const found = graph.children(parent).filter((child) => stepHash(graph, child) === hash);
    return found.sort((left, right) => left.low - right.low);
}

/**
 * @param {Graph} graph
 * @param {?Box} box
 */
export function encodeZoom(graph, box) {
    const steps = (box?.path() ?? []).map((step) => {
        const hash = stepHash(graph, step);
        const twin = childrenWithHash(graph, step.parent, hash).indexOf(step);
        return hash.toString(36) + (twin ? `-${twin}` : "");
    });
    return steps.join(".");
}

/**
 * Goes as far along `path` as the graph allows.
 * @param {Graph} graph
 * @param {string} path
 * @returns {?Box}
 */
export function decodeZoom(graph, path) {
    /** @type {?Box} */
    let box = null;
    for (const step of path ? path.split(".") : []) {
        const [hash, twin = "0"] = step.split("-");
        /** @type {Box | undefined} */
        const child = childrenWithHash(graph, box, parseInt(hash, 36))[Number(twin)];
        if (!child) break;
        box = child;
    }
    return box?.width === graph.extent && !box.parent ? null : box;
}
