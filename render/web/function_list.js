import { alignFigures } from "./cells.js";
import { block, element } from "./dom.js";
import { formatNumber } from "./format.js";

/** @import { FunctionActions } from "./table.js" */

const LISTED_ROWS = 100;

/** A panel of short lists, in which each row stands for a function. The arrow keys go through them all. */
export class FunctionLists {
    /**
     * @param {string} label
     * @param {FunctionActions} actions
     */
    constructor(label, actions) {
        this.actions = actions;
        this.element = element("section", { class: "lists", "aria-label": label, tabindex: "-1" });
        this.element.addEventListener("keydown", (event) => this.press(event));
    }

    rows() {
        return [...this.element.querySelectorAll("button")].filter((row) => row.matches(".row"));
    }

    /** @param {Node[]} content */
    fill(...content) {
        if (this.element.contains(document.activeElement)) this.element.focus();
        this.element.scrollTop = 0;
        this.element.replaceChildren(...content);
        const rows = this.rows();
        if (rows.length) rows[0].tabIndex = 0;
        alignFigures(rows);
    }

    /**
     * @template {{id: number}} Entry
     * @param {string} title
     * @param {Entry[]} entries Largest first.
     * @param {(entry: Entry) => HTMLElement[]} cells
     */
    list(title, entries, cells) {
        const rows = entries.slice(0, LISTED_ROWS).map((entry) => {
            const content = cells(entry).flatMap((cell, i) => (i ? [" ", cell] : [cell]));
            const row = element("button", { type: "button", class: "row", tabindex: "-1" }, ...content);
            row.addEventListener("click", () => {
                this.actions.preview(0);
                this.actions.select(entry.id);
            });
            row.addEventListener("pointermove", () => this.actions.preview(entry.id));
            row.addEventListener("pointerleave", () => this.actions.preview(0));
            return row;
        });
        const rest = entries.length - rows.length;
        const remark = rest ? `and ${formatNumber(rest)} smaller ones` : rows.length ? "" : "None";
        return element(
            "div",
            { role: "group", "aria-label": title },
            element("h3", {}, title),
            ...rows,
            block("muted", remark),
        );
    }

    /** @param {KeyboardEvent} event */
    press(event) {
        const rows = this.rows();
        const position = rowAfterKey(
            event,
            rows.findIndex((row) => row === event.target),
            rows.length,
            10,
        );
        if (position < 0) return;
        rows[position].focus();
        event.preventDefault();
    }
}

/**
 * The row that a key moves to, or -1 if it is no such key.
 * @param {KeyboardEvent} event
 * @param {number} position
 * @param {number} count
 * @param {number} page In rows.
 */
export function rowAfterKey({ key, altKey, ctrlKey, metaKey }, position, count, page) {
    /** @type {Record<string, number | undefined>} */
    const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: count, Home: -count };
    const step = steps[key];
    return !step || altKey || ctrlKey || metaKey ? -1 : Math.min(Math.max(position + step, 0), count - 1);
}
