import { difference } from "./costs.js";
import { block, button, element, span, swatch, withBar } from "./dom.js";
import { changeClass, formatChange, formatShare, formatShort } from "./format.js";

/** @import { Profile } from "./data.js" */
/** @import { Amounts } from "./costs.js" */

/**
 * What each function costs.
 * @typedef {object} Costs
 * @property {Profile} profile
 * @property {string} unit
 * @property {number} base What shares are of.
 * @property {boolean} zoomed Only the stacks in the zoom count.
 * @property {Amounts} now
 * @property {?Amounts} before
 */

/**
 * @typedef {object} Column
 * @property {string} key
 * @property {string} label
 * @property {string} className
 * @property {(id: number) => number} rank Lowest first.
 * @property {(id: number) => HTMLElement} cell
 */

/**
 * What a list can ask the viewer to do with a function.
 * @typedef {object} FunctionActions
 * @property {(id: number) => void} select
 * @property {(id: number) => void} open Zooms to it.
 * @property {(id: number) => void} preview Lights its frames. 0 ends that.
 */

const TABLE_ROW_HEIGHT = 24;
/** Browsers cap an element's height, so a longer table scrolls by more than a pixel for each pixel. */
const TALLEST_TABLE = 8e6;

/**
 * @param {Costs} costs
 * @returns {Column[]}
 */
function tableColumns({ profile, unit, base, zoomed, now, before }) {
    /**
     * @param {"self" | "total"} key
     * @param {string} label
     * @returns {Column[]}
     */
    function amountColumns(key, label) {
        const amounts = now[key];
        /** @param {number} id */
        const cell = (id) =>
            withBar(
                span(
                    "",
                    span("", formatShort(amounts[id], unit)),
                    " ",
                    span("muted", formatShare(amounts[id], base)),
                ),
                amounts[id] / base,
            );
        const column = {
            key,
            label,
            className: "amount",
            rank: (/** @type {number} */ id) => -amounts[id],
            cell,
        };
        if (!before) return [column];
        /** @param {number} id */
        const change = (id) => difference(amounts[id], before[key][id]);
        return [
            {
                key: `${key}-change`,
                label: `${label} change`,
                className: "change",
                rank: (id) => -Math.abs(change(id)),
                cell: (id) => span(changeClass(change(id)), formatChange(change(id), base)),
            },
            column,
        ];
    }
    const origins = new Map([...profile.data.origins].sort().map((origin, rank) => [origin, rank]));
    return [
        ...amountColumns("self", "Self"),
        ...amountColumns("total", "Total"),
        {
            key: "name",
            label: zoomed ? "Function, within the zoom" : "Function",
            className: "name",
            rank: (id) => id,
            cell: (id) =>
                element("span", { title: profile.names[id] }, swatch(profile.colors[id]), profile.names[id]),
        },
        {
            key: "module",
            label: "Module",
            className: "origin",
            rank: (id) => origins.get(profile.origin(id)) ?? 0,
            cell: (id) => span("muted", profile.origin(id)),
        },
    ];
}

/**
 * @param {Costs} costs
 * @param {?Uint8Array} matching
 */
function listFunctions({ profile, now, before }, matching) {
    const ids = [];
    for (let id = 1; id < profile.names.length; id++) {
        const key = profile.kind(id) === "label" ? "self" : "total";
        if ((now[key][id] || before?.[key][id]) && (!matching || matching[id])) ids.push(id);
    }
    return ids;
}

/** The function table. Only the rows in the window exist. */
export class FunctionTable {
    /** @param {FunctionActions & {sort: (order: string) => void}} actions */
    constructor(actions) {
        this.actions = actions;
        this.header = element("div", { class: "row heading", role: "row" });
        this.window = element("div", { class: "window", role: "rowgroup" });
        this.spacer = block("spacer", this.window);
        this.element = element(
            "div",
            { class: "table", role: "grid", tabindex: "0", "aria-label": "Functions" },
            this.header,
            this.spacer,
        );
        /** @type {Column[]} */
        this.columns = [];
        /** @type {number[]} */
        this.ids = [];
        this.selected = 0;

        /** @param {Event} event */
        const idAt = ({ target }) =>
            Number(/** @type {Element} */ (target).closest("[data-id]")?.getAttribute("data-id") ?? 0);
        this.window.addEventListener("click", (event) =>
            event.detail > 1 ? actions.open(this.selected) : actions.select(idAt(event)),
        );
        this.window.addEventListener("pointermove", (event) => actions.preview(idAt(event)));
        this.window.addEventListener("pointerleave", () => actions.preview(0));
        this.element.addEventListener("scroll", () => this.fill());
        this.element.addEventListener("keydown", (event) => this.press(event));
        this.observer = new ResizeObserver(() => this.fill());
        this.observer.observe(this.element);
    }

    destroy() {
        this.observer.disconnect();
    }

    /**
     * @param {Costs} costs
     * @param {?Uint8Array} matching
     * @param {string} order A column's key, after "-" to turn it round.
     */
    show(costs, matching, order) {
        this.columns = tableColumns(costs);
        const direction = order.startsWith("-") ? -1 : 1;
        const sorted = this.columns.find(({ key }) => key === order.replace(/^-/, "")) ?? this.columns[0];
        this.ids = listFunctions(costs, matching);
        const ranks = new Float64Array(costs.profile.names.length);
        for (const id of this.ids) ranks[id] = direction * sorted.rank(id);
        const totals = costs.now.total;
        this.ids.sort((left, right) => ranks[left] - ranks[right] || totals[right] - totals[left]);

        const focused = [...this.header.children].findIndex((cell) => cell.contains(document.activeElement));
        this.header.replaceChildren(
            ...this.columns.map((column) => this.heading(column, column === sorted ? direction : 0)),
        );
        this.header.children[focused]?.querySelector("button")?.focus();
        this.element.setAttribute("aria-rowcount", String(this.ids.length + 1));
        this.spacer.style.height = `${Math.min(this.ids.length * TABLE_ROW_HEIGHT, TALLEST_TABLE)}px`;
        this.element.scrollTop = 0;
        this.fill();
    }

    /**
     * @param {Column} column
     * @param {number} direction 0 unless the table is sorted by it.
     */
    heading({ key, label, className }, direction) {
        const sort = button(label, `Sort by ${label.toLowerCase()}`, () =>
            this.actions.sort(direction > 0 ? `-${key}` : key),
        );
        const cell = element("span", { class: className, role: "columnheader" }, sort);
        const alphabetical = key === "name" || key === "module";
        if (direction)
            cell.setAttribute("aria-sort", direction > 0 === alphabetical ? "ascending" : "descending");
        return cell;
    }

    /** @param {number} id */
    select(id) {
        if (id === this.selected) return;
        this.selected = id;
        this.revealSelected();
    }

    /** The rows that fit, and how many rows one pixel of scrolling passes. */
    geometry() {
        const fitting = Math.max(this.element.clientHeight / TABLE_ROW_HEIGHT - 1, 1);
        const travel = this.spacer.offsetHeight - fitting * TABLE_ROW_HEIGHT;
        return {
            fitting,
            rowsPerPixel: travel > 0 ? (this.ids.length - fitting) / travel : 1 / TABLE_ROW_HEIGHT,
        };
    }

    revealSelected() {
        const position = this.ids.indexOf(this.selected);
        const { fitting, rowsPerPixel } = this.geometry();
        const first = this.element.scrollTop * rowsPerPixel;
        if (position >= 0 && position < first) this.element.scrollTop = position / rowsPerPixel;
        else if (position + 1 > first + fitting)
            this.element.scrollTop = (position + 1 - fitting) / rowsPerPixel;
        this.fill();
    }

    fill() {
        const { fitting, rowsPerPixel } = this.geometry();
        const first = this.element.scrollTop * rowsPerPixel;
        const start = Math.floor(first + 1e-6);
        this.window.style.top = `${this.element.scrollTop - (first - start) * TABLE_ROW_HEIGHT}px`;
        const ids = this.ids.slice(start, start + Math.ceil(fitting) + 2);
        this.window.replaceChildren(...ids.map((id, i) => this.row(id, start + i)));
    }

    /**
     * @param {number} id
     * @param {number} position
     */
    row(id, position) {
        const cells = this.columns.map((column) => {
            const cell = column.cell(id);
            cell.classList.add(column.className);
            cell.setAttribute("role", "gridcell");
            return cell;
        });
        const attributes = {
            "data-id": `${id}`,
            "aria-rowindex": `${position + 2}`,
            "aria-selected": `${id === this.selected}`,
        };
        return element("div", { class: "row", role: "row", ...attributes }, ...cells);
    }

    /** @param {KeyboardEvent} event */
    press(event) {
        if (event.target !== this.element || event.altKey || event.ctrlKey || event.metaKey) return;
        const page = Math.floor(this.geometry().fitting);
        /** @type {Record<string, number | undefined>} */
        const steps = {
            ArrowDown: 1,
            ArrowUp: -1,
            PageDown: page,
            PageUp: -page,
            End: Infinity,
            Home: -Infinity,
        };
        const step = steps[event.key];
        if (step && this.ids.length) {
            const position = this.ids.indexOf(this.selected) + step;
            this.actions.select(this.ids[Math.max(Math.min(position, this.ids.length - 1), 0)]);
        } else if (event.key === "Enter" && this.selected) {
            this.actions.open(this.selected);
        } else {
            return;
        }
        event.preventDefault();
    }
}
