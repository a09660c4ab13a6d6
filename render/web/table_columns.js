import { amountCell, changeCell } from "./cells.js";
import { difference } from "./costs.js";
import { span } from "./dom.js";
import { nameCell } from "./names.js";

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
 * @param {Costs} costs
 * @param {"self" | "total"} key
 * @param {string} label
 * @returns {Column[]}
 */
function amountColumns({ unit, base, now, before }, key, label) {
    const amounts = now[key];
    /** @type {Column} */
    const column = {
        key,
        label,
        className: "amount",
        rank: (id) => -amounts[id],
        cell: (id) => amountCell(amounts[id], unit, base),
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
            cell: (id) => changeCell(change(id), base),
        },
        column,
    ];
}

/**
 * @param {Costs} costs
 * @param {import("./names.js").Naming} naming
 * @returns {Column[]}
 */
export function tableColumns(costs, naming) {
    const { profile, zoomed } = costs;
    const origins = new Map([...profile.data.origins].sort().map((origin, rank) => [origin, rank]));
    return [
        ...amountColumns(costs, "self", "Self"),
        ...amountColumns(costs, "total", "Total"),
        {
            key: "name",
            label: zoomed ? "Function, within the zoom" : "Function",
            className: "name",
            rank: (id) => id,
            cell: (id) => nameCell(naming, id),
        },
        {
            key: "module",
            label: "Module",
            className: "origin",
            rank: (id) => origins.get(profile.origin(id)) ?? 0,
            cell: (id) => span("muted origin", profile.origin(id)),
        },
    ];
}
