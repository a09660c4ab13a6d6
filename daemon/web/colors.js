export const OTHER_COLOR = "#94918b";

const GOLDEN_ANGLE = 137.508;
const LIGHTNESS = [0.7, 0.58, 0.8];

/** Names that meet on one chart. Numbering them keeps their colours apart. */
const USUAL_NAMES = [
    ...["user", "kernel", "softirq", "irq", "host"],
    ...["lock", "socket", "pipe", "poll", "timer", "child", "io", "memory", "cpu", "throttled", "other"],
];

/** @param {string} name */
function numberOfName(name) {
    if (/^\d{1,9}$/.test(name)) return Number(name);
    if (USUAL_NAMES.includes(name)) return USUAL_NAMES.indexOf(name);
    let hash = 0x811c9dc5;
    for (let i = 0; i < name.length; i++) hash = Math.imul(hash ^ name.charCodeAt(i), 0x01000193);
    return hash >>> 8;
}

/**
 * It depends on the name alone, so it is the same in every tab, range and metric.
 * @param {string} name
 */
export function layerColor(name) {
    const number = numberOfName(name);
    const hue = (50 + number * GOLDEN_ANGLE) % 360;
    return `oklch(${LIGHTNESS[number % LIGHTNESS.length]} 0.14 ${hue.toFixed(1)})`;
}
