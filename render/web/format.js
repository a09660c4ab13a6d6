const wholeFormat = new Intl.NumberFormat("en-US", { maximumFractionDigits: 3 });
const shortFormat = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });

/**
 * Units, each with how many of it make the next.
 * @type {[string, number][][]}
 */
const UNIT_LADDERS = [
    [
        ["ns", 1000],
        ["us", 1000],
        ["ms", 1000],
        ["s", Infinity],
    ],
    [
        ["bytes", 1024],
        ["KiB", 1024],
        ["MiB", 1024],
        ["GiB", 1024],
        ["TiB", Infinity],
    ],
];

/** @param {number} amount */
export function formatNumber(amount) {
    return (Math.abs(amount) < 1 ? shortFormat : wholeFormat).format(amount);
}

/**
 * "1.25 s" or "3 MiB", and a bare number for what is only counted.
 * @param {number} amount
 * @param {string} unit
 */
export function formatShort(amount, unit) {
    const ladder = UNIT_LADDERS.find((steps) => steps.some(([name]) => name === unit));
    if (!ladder || !amount) return formatNumber(amount);
    let step = ladder.findIndex(([name]) => name === unit);
    for (; Math.abs(amount) >= ladder[step][1] && step + 1 < ladder.length; step++) amount /= ladder[step][1];
    const number = Math.abs(amount) < 1000 ? shortFormat.format(amount) : formatNumber(Math.round(amount));
    return `${number} ${ladder[step][0]}`;
}

/**
 * As formatShort(), but always with a unit.
 * @param {number} amount
 * @param {string} unit
 */
export function formatAmount(amount, unit) {
    const text = formatShort(amount, unit);
    if (text.includes(" ")) return text;
    return `${text} ${amount === 1 && unit === "samples" ? "sample" : unit}`;
}

/**
 * As formatAmount(), for an amount that was scaled. That gives it decimals that were never counted.
 * @param {number} amount
 * @param {string} unit
 */
export function formatRounded(amount, unit) {
    return formatAmount(Number(amount.toFixed(amount < 10 ? 1 : 0)) || Number(amount.toPrecision(1)), unit);
}

/**
 * "30 samples (15.00%)", or for an estimate "about 3 MiB (15.00%)".
 * @param {number} amount
 * @param {{unit: string, base: number, estimated: boolean}} measure
 */
export function formatPortion(amount, { unit, base, estimated }) {
    const text = estimated && amount ? `about ${formatRounded(amount, unit)}` : formatAmount(amount, unit);
    return `${text} (${formatShare(amount, base)})`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function formatShare(part, whole) {
    const percent = whole ? (100 * part) / whole : 0;
    return percent > 0 && percent < 0.005 ? "<0.01%" : `${percent.toFixed(2)}%`;
}

/**
 * @param {number} change
 * @param {number} whole
 */
export function formatChange(change, whole) {
    const size = formatShare(Math.abs(change), whole);
    return change ? `${change > 0 ? "+" : "−"}${size}` : size;
}

/**
 * The class that colours a change.
 * @param {number} change
 */
export function changeClass(change) {
    return change > 0 ? "grew" : change < 0 ? "shrank" : "";
}
