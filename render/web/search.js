/** @import { Profile } from "./data.js" */

/**
 * Flags for the frames that match, and the nodes whose stack has one.
 * @typedef {{frames: Uint8Array, stacks: Uint8Array}} Matches
 */

/**
 * Names are full of brackets and stars, so a pattern also matches as plain text: pasting a name finds it.
 * @param {string} pattern
 * @param {string} flags
 */
function compilePattern(pattern, flags) {
    const literal = pattern.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    try {
        return new RegExp(`${new RegExp(pattern).source}|${literal}`, flags);
    } catch {
        return new RegExp(literal, flags);
    }
}

/**
 * @param {Profile} profile
 * @param {string} pattern
 * @param {boolean} matchCase
 * @returns {?Matches}
 */
export function findMatches(profile, pattern, matchCase) {
    if (!pattern) return null;
    const expression = compilePattern(pattern, matchCase ? "" : "i");
    const frames = new Uint8Array(profile.names.length);
    for (let frame = 1; frame < frames.length; frame++)
        frames[frame] = +expression.test(profile.names[frame]);
    const stacks = new Uint8Array(profile.size);
    for (let node = 1; node < profile.size; node++)
        stacks[node] = stacks[profile.parent[node]] | frames[profile.frame[node]];
    return { frames, stacks };
}

/**
 * @param {Matches} matches
 * @param {Float64Array} self
 */
export function matchedAmount(matches, self) {
    let amount = 0;
    for (let node = 0; node < self.length; node++) amount += matches.stacks[node] * self[node];
    return amount;
}
