import { cssColor } from "./dom.js";
import { fitName } from "./names.js";

/** @import { Box, Graph } from "./graph.js" */
/** @import { Tile } from "./flame_layout.js" */

/**
 * @typedef {object} Scene
 * @property {Graph} graph
 * @property {?Box} zoom
 * @property {?import("./search.js").Matches} matches
 * @property {import("./names.js").Naming} naming
 * @property {number} selected A function, or 0.
 * @property {boolean} icicle
 * @property {boolean} dark
 */

/** @typedef {{cursor: ?Box, previewed: number}} Emphasis */

export const ROW_HEIGHT = 18;
export const MATCH_COLOR = 0xf06ae0;
export const CHANGE_COLORS = { grew: [0xffdcdc, 0xff4a4a], shrank: [0xdcdcff, 0x6a6aff], same: 0xe8e8e8 };
const DARK_CHANGE_COLORS = { grew: [0x5a3436, 0xd62f2f], shrank: [0x363c62, 0x4658ee], same: 0x3a3c42 };
const FONT = '12px ui-monospace, "SF Mono", Menlo, Consolas, "DejaVu Sans Mono", monospace';
const LABEL_PADDING = 4;

/**
 * @param {number} from
 * @param {number} to
 * @param {number} share
 */
function blend(from, to, share) {
    let mixed = 0;
    for (let shift = 0; shift < 24; shift += 8)
        mixed |= Math.round(((from >> shift) & 255) * (1 - share) + ((to >> shift) & 255) * share) << shift;
    return mixed;
}

/**
 * @param {Scene} scene
 * @param {Box} box
 */
function boxColor({ graph, dark }, box) {
    const { profile } = graph;
    if (!graph.measure.before)
        return dark ? blend(profile.colors[box.frame], 0x202020, 0.12) : profile.colors[box.frame];
    const colors = dark ? DARK_CHANGE_COLORS : CHANGE_COLORS;
    const change = graph.change(box);
    if (!change && !box.part.vanished) return colors.same;
    const [faint, strong] = change > 0 !== profile.data.negate ? colors.grew : colors.shrank;
    return blend(faint, strong, Math.min(Math.abs(change) / graph.largestChange || 0, 1));
}

export class Painter {
    /**
     * @param {CanvasRenderingContext2D} context
     * @param {Scene} scene
     * @param {Emphasis} emphasis
     */
    constructor(context, scene, emphasis) {
        this.context = context;
        this.scene = scene;
        this.emphasis = emphasis;
        this.paper = scene.dark ? 0x16171b : 0xffffff;
        this.ink = scene.dark ? "#f4f1ec" : "#1d1a16";
        context.font = FONT;
        context.textBaseline = "middle";
        this.letterWidth = context.measureText("m").width;
    }

    /**
     * @param {Tile} tile
     * @param {number} top
     */
    paint(tile, top) {
        const { context, scene, emphasis } = this;
        const { box } = tile;
        const id = tile.crowd ? -1 : scene.graph.profile.functions[box.frame];
        const lit = emphasis.previewed ? id === emphasis.previewed : tile.matched;
        const faded =
            !lit &&
            (emphasis.previewed > 0 || scene.matches !== null || box.depth < (scene.zoom?.depth ?? 0));
        const comparing = scene.graph.measure.before !== null;
        let color = tile.crowd ? blend(0x909090, this.paper, 0.45) : boxColor(scene, box);
        if (tile.matched && (!comparing || tile.crowd)) color = MATCH_COLOR;
        if (faded) color = blend(color, this.paper, scene.dark ? 0.68 : 0.55);

        const left = Math.round(tile.left);
        const full = Math.round(tile.right) - left;
        const width = full > 3 ? full - 1 : Math.max(full, tile.matched ? 1 : 0);
        context.fillStyle = cssColor(color);
        context.beginPath();
        context.roundRect(left, top, width, ROW_HEIGHT - 1, width > 8 ? 2.5 : 0);
        context.fill();
        if (tile.matched && comparing) this.outline(left, top, width, cssColor(MATCH_COLOR), 2);
        if (box === emphasis.cursor) this.outline(left, top, width, this.ink, 2);
        else if (id > 0 && id === scene.selected) this.outline(left, top, width, this.ink, 1);

        context.fillStyle = scene.dark && (faded || comparing) ? "#dcd9d4" : "#1d1a16";
        const label = tile.crowd
            ? `${tile.crowd.toLocaleString("en-US")} narrow frames`
            : scene.graph.name(box, scene.naming.short);
        this.label(label, left + LABEL_PADDING, top + ROW_HEIGHT / 2, width - 2 * LABEL_PADDING);
    }

    /**
     * @param {number} left
     * @param {number} top
     * @param {number} width
     * @param {string} color
     * @param {number} thickness
     */
    outline(left, top, width, color, thickness) {
        this.context.strokeStyle = color;
        this.context.lineWidth = thickness;
        const inset = thickness / 2;
        this.context.strokeRect(
            left + inset,
            top + inset,
            Math.max(width - thickness, 0),
            ROW_HEIGHT - 1 - thickness,
        );
    }

    /**
     * @param {string} text
     * @param {number} left
     * @param {number} middle
     * @param {number} room
     */
    label(text, left, middle, room) {
        const fitting = Math.floor(room / this.letterWidth);
        if (fitting < Math.min(3, text.length)) return;
        this.context.fillText(fitName(text, fitting), left, middle, room);
    }
}
