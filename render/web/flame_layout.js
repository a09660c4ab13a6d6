/** @import { Box, Graph } from "./graph.js" */
/** @import { Matches } from "./search.js" */

/**
 * A box on screen. Neighbours too narrow to draw become one `crowd`, lest their room be taken for
 * their caller's own time. Its `box` is the widest of them.
 * @typedef {object} Tile
 * @property {Box} box
 * @property {number} left
 * @property {number} right
 * @property {number} crowd How many boxes it stands for, or 0 for an ordinary tile.
 * @property {boolean} matched It matches the search, or hides a frame that does.
 * @property {boolean} covered It or a box nearer the root matches.
 */

/** @typedef {{from: number, to: number}} Range */

const NARROWEST_PIXELS = 1;

/**
 * @param {Box} box
 * @param {Matches} matches
 */
function hidesMatch({ part, low, high }, matches) {
    for (let i = low; i < high; i++)
        if (matches.stacks[part.stacks[i]] && part.amounts.ending[part.stacks[i]]) return true;
    return false;
}

/**
 * Returns up to `depth` rows of tiles, each from left to right.
 * @param {Graph} graph
 * @param {Range} range
 * @param {number} pixels
 * @param {number} depth
 * @param {?Matches} matches
 */
export function layOutTiles(graph, { from, to }, pixels, depth, matches) {
    const scale = pixels / (to - from);

    /**
     * @param {Tile[]} row
     * @param {?Tile} parent
     */
    function addChildren(row, parent) {
        const covered = parent?.covered ?? false;
        /** @type {?Tile} */
        let crowd = null;
        for (const box of graph.children(parent?.box ?? null)) {
            const left = Math.max((box.start - from) * scale, 0);
            const right = Math.min((box.start + box.width - from) * scale, pixels);
            if (left >= pixels) break;
            if (right - left < 1e-6) continue;
            const matched = matches?.frames[box.frame] === 1;
            if (right - left >= NARROWEST_PIXELS) {
                row.push({ box, left, right, crowd: 0, matched, covered: covered || matched });
                crowd = null;
                continue;
            }
            const hidden = matched || (!covered && matches !== null && hidesMatch(box, matches));
            if (!crowd || left - crowd.right >= 1 || (hidden !== crowd.matched && left - crowd.left >= 1)) {
                crowd = { box, left, right, crowd: 0, matched: hidden, covered };
                row.push(crowd);
            }
            crowd.crowd++;
            crowd.right = right;
            crowd.matched ||= hidden;
            if (box.width > crowd.box.width) crowd.box = box;
        }
    }

    /** @type {Tile[][]} */
    const rows = [];
    while (rows.length < depth) {
        /** @type {Tile[]} */
        const row = [];
        for (const parent of rows.at(-1) ?? [null]) if (!parent?.crowd) addChildren(row, parent);
        if (!row.length) break;
        rows.push(row);
    }
    return rows;
}
