/* The figures in the rows of a list. Each is as wide as its text, so that none loses a digit. */
import { span, withBar } from "./dom.js";
import { changeClass, formatChange, formatShare, formatShort } from "./format.js";

/**
 * @param {number} amount
 * @param {string} unit
 * @param {number} whole
 */
export function amountCell(amount, unit, whole) {
    const parts = [span("", formatShort(amount, unit)), " ", span("muted", formatShare(amount, whole))];
    return withBar(span("amount", ...parts), amount / whole);
}

/**
 * @param {number} change
 * @param {number} whole
 */
export function changeCell(change, whole) {
    return span(`change ${changeClass(change)}`, formatChange(change, whole));
}

/**
 * Widens the figures of each column to the widest of them, and returns those widths.
 * @param {Element[]} rows
 * @param {number[]} least The widths so far.
 */
export function alignFigures(rows, least = []) {
    const widths = [...least];
    /** @param {(cell: HTMLElement, column: number) => void} visit */
    const forEachFigure = (visit) => {
        for (const row of rows)
            row.querySelectorAll(".amount, .change, .longest, .reason").forEach((cell, column) =>
                visit(/** @type {HTMLElement} */ (cell), column),
            );
    };
    forEachFigure((cell) => (cell.style.minWidth = ""));
    forEachFigure((cell, column) => {
        widths[column] = Math.max(widths[column] ?? 0, Math.ceil(cell.getBoundingClientRect().width));
    });
    forEachFigure((cell, column) => (cell.style.minWidth = `${widths[column]}px`));
    return widths;
}
