import { amountCell, changeCell } from "./cells.js";
import { callCosts, difference } from "./costs.js";
import { block, button, element, swatch } from "./dom.js";
import { formatPortion } from "./format.js";
import { FunctionLists } from "./function_list.js";
import { frameName, nameCell } from "./names.js";

/** @import { Measure } from "./costs.js" */
/** @import { Naming } from "./names.js" */
/** @import { Costs } from "./table_columns.js" */

/**
 * The selected function, with its callers and callees in the whole profile: a zoom would hide all callers but
 * one.
 */
export class CallsPanel {
    /** @param {import("./table.js").FunctionActions} actions */
    constructor(actions) {
        this.actions = actions;
        this.lists = new FunctionLists("Callers and callees", actions);
        this.element = this.lists.element;
    }

    /**
     * @param {Costs} costs
     * @param {Measure} measure The same, for each node.
     * @param {Naming} naming
     * @param {number} id 0 for none.
     */
    show(costs, measure, naming, id) {
        if (!id) return this.lists.fill(block("empty", "Pick a function to see its callers and callees."));
        const { profile, now } = costs;
        const [total, self] = [now.total, now.self].map((sums) => formatPortion(sums[id], measure));
        const origin = profile.origin(id) ? `, in ${profile.origin(id)}` : "";
        const name = [swatch(profile.colors[id]), frameName(naming, id)];
        this.lists.fill(
            block(
                "subject",
                element("h2", { class: "name", title: profile.names[id] }, ...name),
                button("Zoom to it", "Zoom to this function's widest frame", () => this.actions.open(id)),
            ),
            block("muted", `Total ${total}, self ${self}${origin}`),
            this.list(measure, naming, id, now.total[id], "callers"),
            this.list(measure, naming, id, now.total[id], "callees"),
        );
    }

    /**
     * @param {Measure} measure
     * @param {Naming} naming
     * @param {number} subject
     * @param {number} whole Its total.
     * @param {"callers" | "callees"} side
     */
    list(measure, naming, subject, whole, side) {
        const now = callCosts(naming.profile, measure.now, subject, side);
        const before = measure.before && callCosts(naming.profile, measure.before, subject, side);
        const calls = [];
        for (let id = 1; id < now.length; id++) if (now[id] || before?.[id]) calls.push({ id });
        calls.sort((left, right) => now[right.id] - now[left.id]);
        return this.lists.list(side === "callers" ? "Callers" : "Callees", calls, ({ id }) => [
            amountCell(now[id], measure.unit, whole),
            ...(before ? [changeCell(difference(now[id], before[id]), measure.base)] : []),
            nameCell(naming, id),
        ]);
    }
}
