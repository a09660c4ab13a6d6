import { button, span } from "../../render/web/dom.js";
import { colorMark, inertText } from "./fields.js";

/** @import { Page } from "./page.js" */

/** Beyond this, the heat map does not label every row. */
const LABELLED_CPUS = 9;

/**
 * One thin row among hundreds is easily missed.
 * @param {Page} page
 */
export function hottestEntries(page) {
    const { usage, heat } = page;
    if (!usage || usage.cpus.length <= LABELLED_CPUS) return [];
    const { cpu, peak } = usage.hottestCpu(heat);
    const label = `Hottest: CPU ${cpu}, up to ${Math.round(100 * Math.min(peak, 1))}% ${heat}`;
    return peak ? [button(label, "Show only this CPU", () => page.narrow(`cpu=${cpu}`))] : [];
}

/**
 * The filters, and then what the chart's colours mean.
 * @param {Page} page
 */
export function keyEntries(page) {
    const { usage, chart } = page;
    const { only } = page.link;
    const chips = only.map((filter) => {
        const remove = () => page.change({ only: only.filter((other) => other !== filter) });
        const chip = button("", "Remove this filter", remove);
        chip.append(span("name", inertText(filter)), " ×");
        chip.className = "chip";
        return chip;
    });
    if (!usage) return chips;
    const entries = usage.layers.map(({ label, filter, color }) => {
        const entry = button("", "Show only this", () => filter && page.narrow(filter));
        entry.append(colorMark(color), span("name", label));
        entry.className = "layer";
        entry.disabled = !filter;
        entry.addEventListener("pointerenter", () => chart.stress(label));
        entry.addEventListener("pointerleave", () => chart.stress(null));
        return entry;
    });
    const { meaning, labels } = usage.metric;
    const scope = labels.length ? "" : `, on the whole host${only.length ? ", whatever the filters" : ""}`;
    const hatching = span("hatching-key", span("hatching"), "incomplete: more ran than is drawn");
    return [
        ...chips,
        span("meaning muted", `${meaning[0].toUpperCase()}${meaning.slice(1)}${scope}`),
        ...entries,
        ...(usage.incomplete.length ? [hatching] : []),
    ];
}
