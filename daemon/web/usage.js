import { OTHER_COLOR, layerColor } from "./colors.js";
import { inertText } from "./fields.js";
import { exactFilter } from "./link.js";
import { metricNamed } from "./metrics.js";
import { stretchOf } from "./times.js";

/**
 * What /v1/timeline answers.
 * @typedef {object} TimelineAnswer
 * @property {string} start
 * @property {string} end
 * @property {string} metric
 * @property {string} unit
 * @property {?string} by
 * @property {{start: string, end: string}[]} covered
 * @property {{start: string, end: string}[]} buckets
 * @property {({start: string, end: string} & Shortfall)[]} incomplete
 * @property {{name: ?string, values: number[]}[]} series
 * @property {number[]} other
 * @property {{cpu: number, busy: number[], softirq: number[]}[]} cpus
 */

/** @typedef {{kind: "lost" | "unseen", coverage: ?number, missed_seconds: ?number}} Shortfall */
/** @typedef {{label: string, filter: ?string, color: string, values: number[]}} Layer */

/** One metric over time, ready to draw. */
export class Usage {
    /**
     * @param {TimelineAnswer} answer
     * @param {import("./heartbeat.js").DaemonStatus} status
     */
    constructor(answer, status) {
        this.metric = metricNamed(answer.metric);
        this.unit = answer.unit;
        this.buckets = answer.buckets.map(stretchOf);
        this.incomplete = answer.incomplete.map((entry) => ({ ...entry, ...stretchOf(entry) }));
        this.cpus = answer.cpus;
        this.extent = stretchOf(answer);
        // The axis stays within history, so that a young one fills it.
        const oldest = status.history.covered[0] ?? answer.covered[0];
        const history = stretchOf({ start: oldest?.start, end: status.now });
        history.end = Math.max(history.end, this.buckets.at(-1)?.end ?? 0);
        for (const edge of /** @type {const} */ (["start", "end"]))
            if (history[edge] > this.extent.start && history[edge] < this.extent.end)
                this.extent[edge] = history[edge];

        const sampled = [...status.history.covered.map(stretchOf), ...this.buckets].filter(
            ({ start, end }) => start < this.extent.end && end > this.extent.start,
        );
        this.hasHistory = sampled.length > 0;
        const firstSampled = this.hasHistory ? Math.min(...sampled.map(({ start }) => start)) : 0;
        /** The axis, grown to whole bars, and less any gap at its start. */
        this.whole = {
            start: Math.min(Math.max(this.extent.start, firstSampled), this.buckets[0]?.start ?? Infinity),
            end: Math.max(this.extent.end, this.buckets.at(-1)?.end ?? 0),
        };

        const covered = answer.covered.map(stretchOf);
        const starts = [this.extent.start, ...covered.map(({ end }) => end)];
        this.gaps = starts
            .map((start, i) => ({ start, end: covered[i]?.start ?? this.extent.end }))
            .filter(({ start, end }) => end - start > 500);

        /** @type {Layer[]} */
        this.layers = answer.series.map(({ name, values }) => ({
            label: inertText(name ?? `no ${answer.by}`),
            filter: answer.by && exactFilter(answer.by, name ?? ""),
            color: layerColor(name ?? ""),
            values,
        }));
        if (answer.other.some(Boolean))
            this.layers.push({ label: "all others", filter: null, color: OTHER_COLOR, values: answer.other });
        this.totals = this.buckets.map((_, i) => this.layers.reduce((sum, { values }) => sum + values[i], 0));
    }

    /**
     * The CPU with the highest figure in any bucket, and that figure.
     * @param {"busy" | "softirq"} measure
     */
    hottestCpu(measure) {
        const peaks = this.cpus.map((row) => ({ cpu: row.cpu, peak: Math.max(...row[measure]) }));
        return peaks.reduce((best, other) => (other.peak > best.peak ? other : best), { cpu: 0, peak: 0 });
    }

    /**
     * The position of the bucket at `time`, or -1 in a gap.
     * @param {number} time
     */
    bucketAt(time) {
        if (this.gaps.some(({ start, end }) => start < time && time < end)) return -1;
        return this.buckets.findIndex(({ start, end }) => start <= time && time <= end);
    }

    /**
     * An incident begins with a window, but is known only by the second in which it did.
     * @param {number} second
     */
    edgeWithin(second) {
        return this.buckets.find(({ start }) => start >= second && start < second + 1000)?.start ?? second;
    }

    /**
     * The whole buckets that lie between two times, or null if there are none.
     * @param {number} from
     * @param {number} to
     */
    snap(from, to) {
        const inside = this.buckets.filter(
            ({ start, end }) => end > Math.min(from, to) && start <= Math.max(from, to),
        );
        return inside.length ? { start: inside[0].start, end: inside[inside.length - 1].end } : null;
    }
}
