import { stretchOf } from "./times.js";

/**
 * What /v1/timeline answers.
 * @typedef {object} TimelineAnswer
 * @property {string} start
 * @property {string} end
 * @property {string} by
 * @property {{start: string, end: string}[]} covered
 * @property {{start: string, end: string}[]} buckets
 * @property {({start: string, end: string} & Shortfall)[]} incomplete
 * @property {{name: ?string, cpus: number[]}[]} series
 * @property {number[]} other
 * @property {{cpu: number, busy: number[], softirq: number[]}[]} cpus
 */

/** @typedef {{kind: "lost" | "unseen", coverage: ?number, missed_seconds: ?number}} Shortfall */
/** @typedef {{label: string, filter: ?string, color: number, cpus: number[]}} Layer */

const LAYER_COLORS = [
    0xee7d33, 0x3f8fd2, 0x47a86b, 0xa974d6, 0xe0b531, 0xdb5a7b, 0x35b5b0, 0xa5784f, 0x6f7be8, 0x9bb840,
];
const OTHER_COLOR = 0x94918b;

/** Gives each name a colour, which it keeps while it stays on the chart. */
export class LayerColors {
    constructor() {
        /** @type {Map<?string, number>} */
        this.given = new Map();
    }

    /** @param {(?string)[]} names */
    assign(names) {
        this.given = new Map([...this.given].filter(([name]) => names.includes(name)));
        const free = LAYER_COLORS.filter((color) => ![...this.given.values()].includes(color));
        return names.map((name) => {
            const color = this.given.get(name) ?? free.shift() ?? OTHER_COLOR;
            this.given.set(name, color);
            return color;
        });
    }
}

/** CPU use over time, ready to draw. */
export class Usage {
    /**
     * @param {TimelineAnswer} answer
     * @param {LayerColors} palette
     * @param {import("./times.js").Stretch} history The axis stays within it, so that a young one fills it.
     */
    constructor(answer, palette, history) {
        this.buckets = answer.buckets.map(stretchOf);
        this.incomplete = answer.incomplete.map((entry) => ({ ...entry, ...stretchOf(entry) }));
        this.cpus = answer.cpus;
        this.extent = stretchOf(answer);
        for (const edge of /** @type {const} */ (["start", "end"]))
            if (history[edge] > this.extent.start && history[edge] < this.extent.end)
                this.extent[edge] = history[edge];

        const covered = answer.covered.map(stretchOf);
        const starts = [this.extent.start, ...covered.map(({ end }) => end)];
        this.gaps = starts
            .map((start, i) => ({ start, end: covered[i]?.start ?? this.extent.end }))
            .filter(({ start, end }) => end - start > 500);

        const colors = palette.assign(answer.series.map(({ name }) => name));
        /** @type {Layer[]} */
        this.layers = answer.series.map(({ name, cpus }, i) => ({
            label: name ?? `no ${answer.by}`,
            filter: `${answer.by}=${(name ?? "").replace(/[\\*?[]/g, "\\$&")}`,
            color: colors[i],
            cpus,
        }));
        if (answer.other.some(Boolean))
            this.layers.push({ label: "all others", filter: null, color: OTHER_COLOR, cpus: answer.other });
        this.totals = this.buckets.map((_, i) => this.layers.reduce((sum, { cpus }) => sum + cpus[i], 0));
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
