import { alignFigures } from "./cells.js";
import { block, button, element } from "./dom.js";
import { rowAfterKey } from "./function_list.js";
import { tableColumns } from "./table_columns.js";

/** @import { Column, Costs } from "./table_columns.js" */

/**
 * What a list can ask the viewer to do with a function.
 * @typedef {object} FunctionActions
 * @property {(id: number) => void} select
 * @property {(id: number) => void} open Zooms to it.
 * @property {(id: number) => void} preview Lights its frames. 0 ends that.
 */

const TABLE_LINE_HEIGHT = 24;
/** With less room than these beside the figures, in pixels, the module goes, and a name gets its own line. */
const [ROOM_FOR_MODULE, ROOM_FOR_NAME] = [280, 130];
/** Browsers cap an element's height, so a longer table scrolls by more than a pixel for each pixel. */
const TALLEST_TABLE = 8e6;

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
        /** @type {number[]} Of the figures. They only grow, so that scrolling leaves the columns still. */
        this.widths = [];
        this.rowHeight = TABLE_LINE_HEIGHT;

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
        this.observer = new ResizeObserver(() => this.refit());
        this.observer.observe(this.element);
    }

    destroy() {
        this.observer.disconnect();
    }

    /**
     * @param {Costs} costs
     * @param {import("./names.js").Naming} naming
     * @param {?Uint8Array} matching
     * @param {string} order A column's key, after "-" to turn it round.
     */
    show(costs, naming, matching, order) {
        this.columns = tableColumns(costs, naming);
        const direction = order.startsWith("-") ? -1 : 1;
        const sorted = this.columns.find(({ key }) => key === order.replace(/^-/, "")) ?? this.columns[0];
        this.ids = listFunctions(costs, matching);
        const ranks = new Float64Array(costs.profile.names.length);
        for (const id of this.ids) ranks[id] = direction * sorted.rank(id);
        const { now, before } = costs;
        const ties = before ? now.total.map((total, id) => Math.abs(total - before.total[id])) : now.total;
        this.ids.sort((left, right) => ranks[left] - ranks[right] || ties[right] - ties[left]);

        const focused = [...this.header.children].findIndex((cell) => cell.contains(document.activeElement));
        this.header.replaceChildren(
            ...this.columns.map((column) => this.heading(column, column === sorted ? direction : 0)),
        );
        this.header.children[focused]?.querySelector("button")?.focus();
        this.element.setAttribute("aria-rowcount", String(this.ids.length + 1));
        this.element.scrollTop = 0;
        this.refit();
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
        const fitting = Math.max(this.element.clientHeight / this.rowHeight - 1, 1);
        const travel = this.spacer.offsetHeight - fitting * this.rowHeight;
        return {
            fitting,
            rowsPerPixel: travel > 0 ? (this.ids.length - fitting) / travel : 1 / this.rowHeight,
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

    refit() {
        this.widths = [];
        this.fill();
    }

    /** Rows that wrap are taller, which changes how many there are in the window. */
    fill() {
        for (let height = 0; height !== this.rowHeight; this.fitColumns()) {
            height = this.rowHeight;
            this.fillWindow();
        }
    }

    /** Every row has the heading's columns, so it wraps as that does. */
    fitColumns() {
        this.widths = alignFigures([this.header, ...this.window.children], this.widths);
        const room = this.widths.reduce((rest, width) => rest - width, this.element.offsetWidth);
        this.element.classList.toggle("tight", room < ROOM_FOR_MODULE);
        this.element.classList.toggle("stacked", room < ROOM_FOR_NAME);
        this.rowHeight = this.header.offsetHeight || TABLE_LINE_HEIGHT;
    }

    fillWindow() {
        this.spacer.style.height = `${Math.min(this.ids.length * this.rowHeight, TALLEST_TABLE)}px`;
        const { fitting, rowsPerPixel } = this.geometry();
        const first = this.element.scrollTop * rowsPerPixel;
        const start = Math.floor(first + 1e-6);
        this.window.style.top = `${this.element.scrollTop - (first - start) * this.rowHeight}px`;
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
        const position = rowAfterKey(event, this.ids.indexOf(this.selected), this.ids.length, page);
        if (position >= 0) this.actions.select(this.ids[position]);
        else if (event.key === " " && this.ids.length) this.actions.select(this.selected || this.ids[0]);
        else if (event.key === "Enter" && this.selected) this.actions.open(this.selected);
        else return;
        event.preventDefault();
    }
}
