import { block, element, span, swatch } from "../../render/web/dom.js";
import { ChartFrame, paintChart } from "./chart_paint.js";
import { describeStretch } from "./times.js";

/** @import { Stretch } from "./times.js" */
/** @import { Usage } from "./usage.js" */

/**
 * @typedef {object} ChartMarks
 * @property {?Stretch} range
 * @property {?Stretch} baseline
 * @property {number[]} incidents When each began.
 * @property {"busy" | "softirq"} heat
 * @property {boolean} picksBaseline Whether the next drag does, even without Shift.
 */

/**
 * @param {number} cpus
 * @param {(Node | string)[]} label
 */
function tipLine(cpus, ...label) {
    return block("line", span("name", ...label), cpus.toFixed(2));
}

/** @param {Stretch & import("./usage.js").Shortfall} shortfall */
function describeShortfall({ start, end, kind, coverage, missed_seconds: missed }) {
    const title = kind === "lost" ? "Samples were lost" : "Some CPU time was not seen";
    const lines = [block("shortfall", `${title}, ${describeStretch({ start, end })}`)];
    if (coverage !== null && missed !== null)
        lines.push(
            block("line", span("name", "coverage"), `${Math.round(100 * coverage)}%`),
            tipLine((1000 * missed) / Math.max(end - start, 1), "CPUs missed, of the whole target"),
        );
    return lines;
}

/** The stacked timeline and the heat map, on one time axis that can be dragged over. */
export class Chart {
    /**
     * @param {(stretch: Stretch, isBaseline: boolean) => void} onSelect
     * @param {(cpu: number) => void} onPickCpu
     */
    constructor(onSelect, onPickCpu) {
        this.canvas = element("canvas", { role: "img", "aria-label": "CPU use over time, and on each CPU" });
        this.overlay = block("overlay");
        this.tip = block("chart-tip");
        this.tip.hidden = true;
        this.element = block("chart", this.canvas, this.overlay, this.tip);
        /** @type {?ChartFrame} */
        this.frame = null;
        /** @type {ChartMarks} */
        this.marks = { range: null, baseline: null, incidents: [], heat: "busy", picksBaseline: false };
        /** @type {?{from: number, isBaseline: boolean, stretch: ?Stretch}} */
        this.drag = null;

        this.canvas.addEventListener("pointerdown", (event) => {
            if (!this.frame || event.button) return;
            const row = this.frame.cpuAt(event.offsetY);
            if (row && event.offsetX < this.frame.left) return onPickCpu(row.cpu);
            this.canvas.setPointerCapture(event.pointerId);
            const isBaseline = this.marks.picksBaseline || (event.shiftKey && this.marks.range !== null);
            this.drag = { from: this.frame.time(event.offsetX), isBaseline, stretch: null };
            this.follow(event);
        });
        this.canvas.addEventListener("pointermove", (event) => this.follow(event));
        this.canvas.addEventListener("pointerleave", () => (this.tip.hidden = true));
        this.canvas.addEventListener("pointerup", () => {
            const { drag } = this;
            this.endDrag();
            if (drag?.stretch) onSelect(drag.stretch, drag.isBaseline);
        });
        this.canvas.addEventListener("pointercancel", () => this.endDrag());
        new ResizeObserver(() => {
            if (this.frame?.width !== this.element.clientWidth)
                this.show(this.frame?.usage ?? null, this.marks);
        }).observe(this.element);
    }

    /**
     * @param {?Usage} usage
     * @param {ChartMarks} marks
     */
    show(usage, marks) {
        this.marks = marks;
        this.frame = usage && new ChartFrame(usage, this.element.clientWidth);
        this.canvas.hidden = !usage;
        if (this.frame) paintChart(this.canvas, this.frame, marks.heat);
        this.showMarks();
    }

    endDrag() {
        this.drag = null;
        this.showMarks();
    }

    /** @param {PointerEvent} event */
    follow({ offsetX, offsetY }) {
        const { frame, drag, tip } = this;
        if (!frame) return;
        const time = frame.time(offsetX);
        if (drag) {
            drag.stretch = frame.usage.snap(drag.from, time);
            this.showMarks();
        }
        tip.hidden = offsetX < frame.left;
        // By pixels, since a short stretch is drawn wider than it is.
        const shortfall = frame.usage.incomplete.find(
            ({ start, end }) => frame.x(start) <= offsetX && offsetX <= Math.max(frame.x(end), frame.x(start) + 2),
        );
        tip.replaceChildren(
            ...(drag?.stretch
                ? [describeStretch(drag.stretch)]
                : [...(shortfall ? describeShortfall(shortfall) : []), ...this.describe(frame, time, offsetY)]),
        );
        const fitsRight = offsetX + 16 + tip.offsetWidth < frame.width;
        tip.style.left = `${Math.max(0, fitsRight ? offsetX + 16 : offsetX - 16 - tip.offsetWidth)}px`;
    }

    /**
     * @param {ChartFrame} frame
     * @param {number} time
     * @param {number} y
     */
    describe(frame, time, y) {
        const { usage } = frame;
        const i = usage.bucketAt(time);
        if (i < 0) return ["Not sampled"];
        const heading = block("muted", `${describeStretch(usage.buckets[i])}, in CPUs`);
        const row = frame.cpuAt(y);
        if (row)
            return [heading, tipLine(row.busy[i], `CPU ${row.cpu}`), tipLine(row.softirq[i], "in softirqs")];
        const layers = usage.layers.filter(({ cpus }) => cpus[i]).sort((a, b) => b.cpus[i] - a.cpus[i]);
        const lines = layers.map(({ cpus, color, label }) => tipLine(cpus[i], swatch(color), label));
        return [heading, ...lines, tipLine(usage.totals[i], "total")];
    }

    showMarks() {
        const { frame, drag, marks, overlay } = this;
        overlay.replaceChildren();
        if (!frame) return;
        /** @type {(kind: string, label: string, stretch: ?Stretch) => void} */
        const add = (kind, label, stretch) => {
            const { extent } = frame.usage;
            if (!stretch || stretch.end < extent.start || stretch.start > extent.end) return;
            const band = block(`band ${kind}`, label);
            band.style.left = `${frame.x(stretch.start)}px`;
            band.style.width = `${Math.max(frame.x(stretch.end) - frame.x(stretch.start), 2)}px`;
            overlay.append(band);
        };
        for (const gap of frame.usage.gaps) add("gap", "not sampled", gap);
        for (const shortfall of frame.usage.incomplete)
            add("incomplete", shortfall.kind === "lost" ? "samples lost" : "partly seen", shortfall);
        for (const time of marks.incidents.map((second) => frame.usage.edgeWithin(second)))
            add("incident", "▼", { start: time, end: time });
        add("baseline", "baseline", drag?.isBaseline ? drag.stretch : marks.baseline);
        add("range", "selected", drag && !drag.isBaseline ? drag.stretch : marks.range);
    }
}
