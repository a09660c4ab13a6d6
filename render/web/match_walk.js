/** @import { Box, Graph } from "./graph.js" */
/** @import { Matches } from "./search.js" */

/**
 * For each node, the depth of the last box on its stack that matches, or -1.
 * @param {Graph} graph
 * @param {Matches} matches
 */
function deepestMatches({ profile, reversed }, { frames }) {
    const depths = new Int32Array(profile.size);
    const deepest = new Int32Array(profile.size).fill(-1);
    for (let node = 1; node < profile.size; node++) {
        const above = deepest[profile.parent[node]];
        const isMatch = frames[profile.frame[node]];
        depths[node] = depths[profile.parent[node]] + 1;
        if (reversed) deepest[node] = above > 0 ? above + 1 : isMatch ? 1 : -1;
        else deepest[node] = isMatch ? depths[node] : above;
    }
    return deepest;
}

/**
 * Steps through the boxes that match, depth first and round again, however deep or narrow they are. It makes
 * only the boxes on the way to one.
 */
export class MatchWalk {
    /**
     * @param {Graph} graph
     * @param {Matches} matches
     */
    constructor(graph, matches) {
        this.graph = graph;
        this.frames = matches.frames;
        this.deepest = deepestMatches(graph, matches);
    }

    /**
     * Whether it or a box beyond it matches.
     * @param {Box} box
     */
    leadsToMatch({ part: { stacks, amounts }, low, high, depth }) {
        for (let i = high - 1; i >= low; i--)
            if (this.deepest[stacks[i]] >= depth && amounts.ending[stacks[i]] > 0) return true;
        return false;
    }

    /**
     * The nearest child of `parent` that leads to a match, going from `child` or from one end.
     * @param {?Box} parent
     * @param {1 | -1} step
     * @param {Box} [child]
     */
    branch(parent, step, child) {
        const children = this.graph.children(parent);
        let i = child ? children.indexOf(child) + step : step > 0 ? 0 : children.length - 1;
        while (children[i] && !this.leadsToMatch(children[i])) i += step;
        return children[i] ?? null;
    }

    /** @param {?Box} box */
    after(box) {
        let next = this.branch(box, 1);
        for (; box && !next; box = box.parent) next = this.branch(box.parent, 1, box);
        return next;
    }

    /** @param {?Box} box */
    before(box) {
        let previous = box && this.branch(box.parent, -1, box);
        if (box && !previous) return box.parent;
        for (let last; (last = this.branch(previous, -1));) previous = last;
        return previous;
    }

    /**
     * @param {?Box} box Null to start at one end.
     * @param {1 | -1} step
     * @returns {?Box} Null if no box matches.
     */
    next(box, step) {
        if (!this.branch(null, 1)) return null;
        do box = step > 0 ? this.after(box) : this.before(box);
        while (!box || !this.frames[box.frame]);
        return box;
    }
}
