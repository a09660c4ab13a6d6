/**
 * Milliseconds since the epoch.
 * @typedef {{start: number, end: number}} Stretch
 */

const DAY_SECONDS = 86400;
const TICK_SECONDS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 10800, 21600, 43200, DAY_SECONDS];

/** @param {{start: string, end: string}} times In RFC 3339. */
export function stretchOf({ start, end }) {
    return { start: Date.parse(start), end: Date.parse(end) };
}

/**
 * @param {string} text As stretchText() makes it.
 * @returns {?Stretch}
 */
export function parseStretch(text) {
    const [start, end] = text.split("-").map((seconds) => Math.round(Number(seconds) * 1000));
    return start > 0 && end > start && end < 1e13 ? { start, end } : null;
}

/** @param {Stretch} stretch */
export function stretchText({ start, end }) {
    return `${start / 1000}-${end / 1000}`;
}

/**
 * The daemon rounds outwards to whole windows, so these lie just inside the first and the last.
 * @param {Stretch} stretch
 */
export function stretchParameters({ start, end }, prefix = "") {
    const margin = Math.min(5, (end - start) / 4);
    return [
        [`${prefix}since`, `@${((start + margin) / 1000).toFixed(4)}`],
        [`${prefix}until`, `@${((end - margin) / 1000).toFixed(4)}`],
    ];
}

/**
 * With its zone, so that it means the same to the daemon and to whoever gets the link.
 * @param {Stretch} stretch
 */
export function pinnedTimes({ start, end }) {
    /** @param {number} seconds */
    const text = (seconds) => new Date(seconds * 1000).toISOString().replace(".000", "");
    return { since: text(Math.floor(start / 1000)), until: text(Math.ceil(end / 1000)) };
}

/**
 * "2026-12-25 03:12:00" in the browser's zone.
 * @param {number} time
 */
export function localTime(time) {
    const shifted = new Date(time - new Date(time).getTimezoneOffset() * 60000);
    return shifted.toISOString().slice(0, 19).replace("T", " ");
}

/** @param {Stretch} stretch */
export function describeStretch({ start, end }) {
    const [from, to] = [localTime(start), localTime(end)];
    const today = localTime(Date.now()).slice(0, 10);
    const isToday = from.startsWith(today) && to.startsWith(today);
    return isToday ? `${from.slice(11)} to ${to.slice(11)}` : `${from} to ${to}`;
}

/**
 * Round local times, at most `most` of them.
 * @param {Stretch} stretch
 * @param {number} most
 */
export function timeTicks({ start, end }, most) {
    const least = (end - start) / 1000 / Math.max(most, 1);
    const seconds =
        TICK_SECONDS.find((step) => step >= least) ?? Math.ceil(least / DAY_SECONDS) * DAY_SECONDS;
    const step = seconds * 1000;
    const offset = new Date(start).getTimezoneOffset() * 60000;
    const ticks = [];
    for (let time = Math.ceil((start - offset) / step) * step + offset; time <= end; time += step) {
        const text = localTime(time);
        const isDate = seconds >= DAY_SECONDS || text.endsWith("00:00:00");
        ticks.push({ time, label: isDate ? text.slice(5, 10) : text.slice(11, seconds < 60 ? 19 : 16) });
    }
    return ticks;
}
