/*
 * The boxes of a flame graph. They are made only once their parent is wide enough to draw, because
 * a reversed tree can be as large as the square of the profile.
 */
import { accumulate, difference, functionCosts } from "./costs.js";

/** @import { Profile } from "./data.js" */
/** @import { Amounts, Measure } from "./costs.js" */

/**
 * A tree of boxes. A comparison has a second one, for the code that vanished.
 * @typedef {object} Part
 * @property {Int32Array} stacks Nodes, ordered so that each box covers one range of them.
 * @property {Float64Array} widths For each node.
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
 * @param {Amounts} amounts
 * @param {?Amounts} before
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
    return { stacks, widths: amounts.self, vanished, grow };
}

/**
 * Growing a box sorts its range of stacks by their next caller, as one pass of a radix sort does.
 * @param {Profile} profile
 * @param {Amounts} amounts
 * @param {?Amounts} before
 * @param {boolean} vanished
 * @returns {Part}
 */
function reversedPart(profile, { self }, before, vanished) {
    let count = 0;
    const sampled = new Int32Array(profile.size);
    for (let node = 0; node < profile.size; node++)
        if (self[node] || before?.self[node]) sampled[count++] = node;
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
            child.width += self[oldStacks[i]];
            child.before += before ? before.self[oldStacks[i]] : 0;
            stacks[child.high] = oldStacks[i];
            cursors[child.high++] = profile.parent[oldCursors[i]];
        }
        for (const frame of frames) slots[frame] = 0;
        return children.filter((child) => child.frame && child.width > 0);
    }
    return { stacks, widths: self, vanished, grow };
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
        const remaining = reversed ? now.self : now.total;
        const gone = before.self.map((amount, node) => (remaining[node] ? 0 : amount));
        this.addRoot(accumulate(profile, gone), true);
        this.largestChange = reversed
            ? largestChange(functionCosts(profile, now).self, functionCosts(profile, before).self)
            : largestChange(now.self, before.self);
    }

    /**
     * @param {Amounts} amounts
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
    name(box) {
        return box.part.vanished && !box.parent ? "vanished" : this.profile.names[box.frame];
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
            ? -box.part.widths[box.low]
            : difference(now.self[box.low], before.self[box.low]);
    }

    /**
     * The measure, cut down to the stacks that pass through `box`.
     * @param {?Box} box
     * @returns {Measure}
     */
    measureWithin(box) {
        if (!box) return this.measure;
        const { stacks, widths, vanished } = box.part;
        /** @param {Amounts} amounts */
        const restrict = (amounts) => {
            const self = new Float64Array(this.profile.size);
            for (let i = box.low; i < box.high; i++)
                if (!vanished || widths[stacks[i]]) self[stacks[i]] = amounts.self[stacks[i]];
            return accumulate(this.profile, self);
        };
        const { unit, now, before } = this.measure;
        return { unit, now: restrict(now), before: before && restrict(before) };
    }

    /**
     * The box of a function's costliest call, however narrow.
     * @param {number} id
     * @returns {?Box}
     */
    widestBox(id) {
        const { profile } = this;
        for (const root of this.roots) {
            const { self, total } = accumulate(profile, root.part.widths);
            let best = 0;
            for (let node = 1; node < profile.size; node++)
                if (profile.functions[profile.frame[node]] === id && total[node] > (best ? total[best] : 0))
                    best = node;
            if (best)
                return this.reversed ? this.findReversed(root, best, self) : this.findForward(root, best);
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
     * @param {Float64Array} self
     */
    findReversed(root, node, self) {
        const { profile } = this;
        let leaf = node;
        for (let callee = node; callee < profile.end[node]; callee++)
            if (self[callee] > self[leaf]) leaf = callee;
        let box = /** @type {Box | undefined} */ (root);
        for (let step = leaf; box && step >= node; step = profile.parent[step])
            box = this.children(box).find((child) => child.frame === profile.frame[step]);
        return box ?? null;
    }
}
