import { callCosts, difference } from "./costs.js";
import { block, button, element, span, swatch, withBar } from "./dom.js";
import { changeClass, formatAmount, formatChange, formatNumber, formatShare, formatShort } from "./format.js";

/** @import { Measure } from "./costs.js" */
/** @import { Costs } from "./table.js" */

const LISTED_CALLS = 100;

/**
 * The selected function, with its callers and callees in the whole profile: a zoom would hide all callers but
 * one.
 */
export class CallsPanel {
    /** @param {import("./table.js").FunctionActions} actions */
    constructor(actions) {
        this.actions = actions;
        this.element = element("section", {
            class: "calls",
            "aria-label": "Callers and callees",
            tabindex: "-1",
        });
    }

    /**
     * @param {Costs} costs
     * @param {Measure} measure The same, for each node.
     * @param {number} id 0 for none.
     */
    show(costs, measure, id) {
        if (this.element.contains(document.activeElement)) this.element.focus();
        this.element.scrollTop = 0;
        if (!id)
            return this.element.replaceChildren(
                block("empty", "Pick a function to see its callers and callees."),
            );
        const { profile, now, unit, base } = costs;
        /** @param {number} amount */
        const portion = (amount) => `${formatAmount(amount, unit)} (${formatShare(amount, base)})`;
        const origin = profile.origin(id) ? `, in ${profile.origin(id)}` : "";
        this.element.replaceChildren(
            block(
                "subject",
                element("h2", { class: "name" }, swatch(profile.colors[id]), profile.names[id]),
                button("Zoom to it", "Zoom to this function's widest frame", () => this.actions.open(id)),
            ),
            block("muted", `Total ${portion(now.total[id])}, self ${portion(now.self[id])}${origin}`),
            this.list(costs, measure, id, "callers"),
            this.list(costs, measure, id, "callees"),
        );
    }

    /**
     * @param {Costs} costs
     * @param {Measure} measure
     * @param {number} subject
     * @param {"callers" | "callees"} side
     */
    list(costs, measure, subject, side) {
        const { profile } = costs;
        const now = callCosts(profile, measure.now, subject, side);
        const before = measure.before && callCosts(profile, measure.before, subject, side);
        const ids = [];
        for (let id = 1; id < now.length; id++) if (now[id] || before?.[id]) ids.push(id);
        ids.sort((left, right) => now[right] - now[left]);

        const whole = costs.now.total[subject];
        const rows = ids.slice(0, LISTED_CALLS).map((id) => {
            const row = button("", profile.names[id], () => {
                this.actions.preview(0);
                this.actions.select(id);
            });
            const amount = span(
                "amount",
                span("", formatShort(now[id], costs.unit)),
                " ",
                span("muted", formatShare(now[id], whole)),
            );
            row.className = "row";
            row.append(withBar(amount, now[id] / whole), " ");
            if (before) {
                const change = difference(now[id], before[id]);
                row.append(span(`change ${changeClass(change)}`, formatChange(change, costs.base)), " ");
            }
            row.append(span("name", swatch(profile.colors[id]), profile.names[id]));
            row.addEventListener("pointermove", () => this.actions.preview(id));
            row.addEventListener("pointerleave", () => this.actions.preview(0));
            return row;
        });
        const title = side === "callers" ? "Callers" : "Callees";
        const rest = ids.length - rows.length;
        const remark = rest ? `and ${formatNumber(rest)} smaller ones` : rows.length ? "" : "None";
        return element(
            "div",
            { role: "group", "aria-label": title },
            element("h3", {}, title),
            ...rows,
            block("muted", remark),
        );
    }
}
