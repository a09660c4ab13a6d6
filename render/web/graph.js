/*
 * The boxes of a flame graph. They are made only once their parent is wide enough to draw, because
 * a reversed tree can be as large as the square of the profile.
 */
import { accumulate, difference, functionCosts } from "./costs.js";
import { frameName } from "./names.js";

/** @import { Profile } from "./data.js" */
/** @import { Measure, NodeAmounts } from "./costs.js" */

/**
 * A tree of boxes. A comparison has a second one, for the code that vanished.
 * @typedef {object} Part
 * @property {Int32Array} stacks Nodes, ordered so that each box covers one range of them.
 * @property {NodeAmounts} amounts
 * @property {boolean} vanished
 * @property {(box: Box) => Box[]} grow
 */

export class Box {
    /**
     * @param {Part} part
     * @param {?Box} parent
     * @param {number} frame
     * @param {number} low
     * @param {number} high
     */
    constructor(part, parent, frame, low, high) {
        this.part = part;
        this.parent = parent;
        this.frame = frame;
        this.low = low;
        this.high = high;
        /** @type {number} */
        this.depth = parent ? parent.depth + 1 : 0;
        this.start = 0;
        this.width = 0;
        this.before = 0;
        /** @type {?Box[]} */
        this.children = null;
    }

    /** From its root to itself. */
    path() {
        const path = [];
        for (let box = /** @type {?Box} */ (this); box; box = box.parent) path.push(box);
        return path.reverse();
    }
}

/**
 * @param {Profile} profile
 * @param {NodeAmounts} amounts
 * @param {?NodeAmounts} before
 * @param {boolean} vanished
 * @returns {Part}
 */
function forwardPart(profile, amounts, before, vanished) {
    const stacks = new Int32Array(profile.size);
    for (let node = 0; node < profile.size; node++) stacks[node] = node;
    /** @param {Box} box */
    function grow(box) {
        const children = [];
        for (let node = box.low + 1; node < box.high; node = profile.end[node]) {
            if (!(amounts.total[node] > 0)) continue;
            const child = new Box(box.part, box, profile.frame[node], node, profile.end[node]);
            child.width = amounts.total[node];
            child.before = before ? before.total[node] : 0;
            children.push(child);
        }
        return children;
    }
    return { stacks, amounts, vanished, grow };
}

/**
 * Growing a box sorts its range of stacks by their next caller, as one pass of a radix sort does.
 * @param {Profile} profile
 * @param {NodeAmounts} amounts
 * @param {?NodeAmounts} before
 * @param {boolean} vanished
 * @returns {Part}
 */
function reversedPart(profile, amounts, before, vanished) {
    const { ending } = amounts;
    let count = 0;
    const sampled = new Int32Array(profile.size);
    for (let node = 0; node < profile.size; node++)
        if (ending[node] || before?.ending[node]) sampled[count++] = node;
    const stacks = sampled.slice(0, count);
    const cursors = stacks.slice();
    const slots = new Int32Array(profile.names.length);

    /** @param {Box} box */
    function grow(box) {
        const oldStacks = stacks.slice(box.low, box.high);
        const oldCursors = cursors.slice(box.low, box.high);
        const frames = [];
        for (let i = 0; i < oldCursors.length; i++)
            if (slots[profile.frame[oldCursors[i]]]++ === 0) frames.push(profile.frame[oldCursors[i]]);
        let low = box.low;
        const children = Array.from(Int32Array.from(frames).sort(), (frame, index) => {
            const child = new Box(box.part, box, frame, low, low);
            low += slots[frame];
            slots[frame] = index;
            return child;
        });
        for (let i = 0; i < oldCursors.length; i++) {
            const child = children[slots[profile.frame[oldCursors[i]]]];
            child.width += ending[oldStacks[i]];
            child.before += before ? before.ending[oldStacks[i]] : 0;
            stacks[child.high] = oldStacks[i];
            cursors[child.high++] = profile.parent[oldCursors[i]];
        }
        for (const frame of frames) slots[frame] = 0;
        return children.filter((child) => child.frame && child.width > 0);
    }
    return { stacks, amounts, vanished, grow };
}

/**
 * @param {Float64Array} now
 * @param {Float64Array} before
 */
function largestChange(now, before) {
    let largest = 0;
    for (let i = 0; i < now.length; i++) largest = Math.max(largest, Math.abs(now[i] - before[i]));
    return largest;
}

export class Graph {
    /**
     * @param {Profile} profile
     * @param {Measure} measure
     * @param {boolean} reversed
     * @param {boolean} bySize
     */
    constructor(profile, measure, reversed, bySize) {
        this.profile = profile;
        this.measure = measure;
        this.reversed = reversed;
        this.bySize = bySize;
        /** @type {Box[]} */
        this.roots = [];
        this.extent = 0;
        this.largestChange = 0;

        const { now, before } = measure;
        this.addRoot(now, false);
        if (!before) return;
        const remaining = reversed ? now.ending : now.total;
        const gone = before.ending.map((amount, node) => (remaining[node] ? 0 : amount));
        this.addRoot(accumulate(profile, gone), true);
        /** @param {NodeAmounts} amounts */
        const byLeaf = ({ ending, total }) => functionCosts(profile, { self: ending, total }).self;
        this.largestChange = reversed
            ? largestChange(byLeaf(now), byLeaf(before))
            : largestChange(now.self, before.self);
    }

    /**
     * @param {NodeAmounts} amounts
     * @param {boolean} vanished
     */
    addRoot(amounts, vanished) {
        if (!(amounts.total[0] > 0)) return;
        const before = vanished ? amounts : this.measure.before;
        const part = (this.reversed ? reversedPart : forwardPart)(this.profile, amounts, before, vanished);
        const root = new Box(part, null, 0, 0, part.stacks.length);
        root.start = this.extent;
        root.width = amounts.total[0];
        root.before = before ? before.total[0] : 0;
        this.extent += root.width;
        this.roots.push(root);
    }

    /**
     * From left to right.
     * @param {?Box} box Null for the roots.
     */
    children(box) {
        if (!box) return this.roots;
        if (box.children) return box.children;
        box.children = box.part.grow(box);
        if (this.bySize) box.children.sort((left, right) => right.width - left.width);
        const starts = this.reversed || this.bySize ? null : this.profile.starts;
        let next = box.start;
        for (const child of box.children) {
            child.start = starts ? starts[child.low] : next;
            next += child.width;
        }
        return box.children;
    }

    /** @param {Box} box */
    name(box, short = false) {
        if (box.part.vanished && !box.parent) return "vanished";
        return frameName({ profile: this.profile, short }, box.frame);
    }

    /**
     * The box with the same frames as one under `vanished`, if they still run.
     * @param {Box} box
     */
    survivor(box) {
        let survivor = this.roots.find((root) => !root.part.vanished);
        for (const step of box.path().slice(1))
            survivor &&= this.children(survivor).find((child) => child.frame === step.frame);
        return survivor;
    }

    /**
     * The change that colours a box: in its own code, which for a reversed box is all of it.
     * @param {Box} box
     */
    change(box) {
        const { now, before } = this.measure;
        if (!before) return 0;
        if (this.reversed) return box.parent ? difference(box.part.vanished ? 0 : box.width, box.before) : 0;
        return box.part.vanished
            ? -box.part.amounts.self[box.low]
            : difference(now.self[box.low], before.self[box.low]);
    }

    /**
     * The measure, cut down to the stacks that pass through `box`.
     * @param {?Box} box
     * @returns {Measure}
     */
    measureWithin(box) {
        if (!box) return this.measure;
        const { stacks, vanished } = box.part;
        const widths = box.part.amounts.ending;
        /** @param {NodeAmounts} amounts */
        const restrict = (amounts) => {
            const ending = new Float64Array(this.profile.size);
            for (let i = box.low; i < box.high; i++)
                if (!vanished || widths[stacks[i]]) ending[stacks[i]] = amounts.ending[stacks[i]];
            return accumulate(this.profile, ending);
        };
        const { now, before } = this.measure;
        return { ...this.measure, now: restrict(now), before: before && restrict(before) };
    }

    /**
     * The box of a function's costliest call, however narrow.
     * @param {number} id
     * @returns {?Box}
     */
    widestBox(id) {
        const { profile } = this;
        for (const root of this.roots) {
            const { ending, total } = root.part.amounts;
            let best = 0;
            for (let node = 1; node < profile.size; node++)
                if (profile.functions[profile.frame[node]] === id && total[node] > (best ? total[best] : 0))
                    best = node;
            if (best)
                return this.reversed ? this.findReversed(root, best, ending) : this.findForward(root, best);
        }
        return null;
    }

    /**
     * @param {Box} root
     * @param {number} node
     */
    findForward(root, node) {
        let box = /** @type {Box | undefined} */ (root);
        while (box && box.low !== node)
            box = this.children(box).find(({ low, high }) => low <= node && node < high);
        return box ?? null;
    }

    /**
     * Follows the costliest stack through `node` outwards, as far as that node.
     * @param {Box} root
     * @param {number} node
     * @param {Float64Array} ending
     */
    findReversed(root, node, ending) {
        const { profile } = this;
        let leaf = node;
        for (let callee = node; callee < profile.end[node]; callee++)
            if (ending[callee] > ending[leaf]) leaf = callee;
        let box = /** @type {Box | undefined} */ (root);
        for (let step = leaf; box && step >= node; step = profile.parent[step])
            box = this.children(box).find((child) => child.frame === profile.frame[step]);
        return box ?? null;
    }
}
