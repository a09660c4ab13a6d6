/** @import { Profile } from "./data.js" */

/**
 * One value for each node, without and with its callees.
 * @typedef {{self: Float64Array, total: Float64Array}} Amounts
 */

/**
 * The value on show. `before` is set in a comparison.
 * @typedef {{unit: string, now: Amounts, before: ?Amounts}} Measure
 */

export const COMPARISON = "change";

/**
 * @param {Profile} profile
 * @param {Float64Array} self
 * @returns {Amounts}
 */
export function accumulate(profile, self) {
    const total = self.slice();
    for (let node = profile.size - 1; node > 0; node--) total[profile.parent[node]] += total[node];
    return { self, total };
}

/**
 * The values that a user can choose.
 * @param {Profile} profile
 */
export function valueNames({ data }) {
    const names = data.values.map((value) => value.name);
    return data.differential ? [COMPARISON, ...names] : names;
}

/**
 * @param {Profile} profile
 * @param {string} name One of valueNames().
 * @returns {Measure}
 */
export function measureValue(profile, name) {
    const { values, differential, defaultValue } = profile.data;
    const compare = differential && name === COMPARISON;
    const index = compare ? defaultValue : values.findIndex((value) => value.name === name);
    return {
        unit: values[index].unit,
        now: accumulate(profile, profile.values[index]),
        before: compare ? accumulate(profile, profile.values[0]) : null,
    };
}

/**
 * Scaling "before" leaves rounding errors, which are no change.
 * @param {number} now
 * @param {number} before
 */
export function difference(now, before) {
    return Math.abs(now - before) > 1e-11 * Math.abs(now) ? now - before : 0;
}

/**
 * What changes are a share of.
 * @param {Measure} measure
 */
export function changeBase({ now, before }) {
    return now.total[0] || (before?.total[0] ?? 0);
}

/**
 * Sums nodes by function. A recursive stack counts once.
 * @param {Profile} profile
 * @param {Amounts} amounts
 * @returns {Amounts} For each function.
 */
export function functionCosts(profile, amounts) {
    const self = new Float64Array(profile.names.length);
    const total = new Float64Array(profile.names.length);
    const countedUpTo = new Int32Array(profile.names.length);
    for (let node = 1; node < profile.size; node++) {
        const id = profile.functions[profile.frame[node]];
        self[id] += amounts.self[node];
        if (node < countedUpTo[id]) continue;
        total[id] += amounts.total[node];
        countedUpTo[id] = profile.end[node];
    }
    return { self, total };
}

/**
 * The cost of the calls between `subject` and each of its direct callers or callees.
 * @param {Profile} profile
 * @param {Amounts} amounts
 * @param {number} subject
 * @param {"callers" | "callees"} side
 */
export function callCosts(profile, amounts, subject, side) {
    const costs = new Float64Array(profile.names.length);
    const countedUpTo = new Int32Array(profile.names.length);
    const upwards = side === "callers";
    for (let node = 1; node < profile.size; node++) {
        const callee = profile.functions[profile.frame[node]];
        const caller = profile.functions[profile.frame[profile.parent[node]]];
        const other = upwards ? caller : callee;
        if ((upwards ? callee : caller) !== subject || node < countedUpTo[other]) continue;
        costs[other] += amounts.total[node];
        countedUpTo[other] = profile.end[node];
    }
    return costs;
}
