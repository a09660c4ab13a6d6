import { cssColor } from "../../render/web/dom.js";
import { timeTicks } from "./times.js";

/** @import { Usage } from "./usage.js" */

const CHART = { left: 62, right: 12, top: 18, stack: 104, axis: 20, heatRow: 14, heatMost: 128, bottom: 4 };

/** Where things are on the chart, in CSS pixels. The stack is above the time axis, and the heat map below. */
export class ChartFrame {
    /**
     * @param {Usage} usage
     * @param {number} width
     */
    constructor(usage, width) {
        this.usage = usage;
        this.width = width;
        this.left = CHART.left;
        this.right = Math.max(width - CHART.right, CHART.left + 1);
        this.floor = CHART.top + CHART.stack;
        this.heatTop = this.floor + CHART.axis;
        this.rowHeight = Math.max(1, Math.min(CHART.heatRow, Math.floor(CHART.heatMost / usage.cpus.length)));
        this.height = this.heatTop + usage.cpus.length * this.rowHeight + CHART.bottom;
        const peak = Math.max(0.01, ...usage.totals);
        const magnitude = 10 ** Math.floor(Math.log10(peak));
        const factor = [1, 1.2, 1.6, 2, 3, 4, 6, 8].find((step) => step * magnitude >= peak) ?? 10;
        this.ceiling = factor * magnitude;
    }

    /** @param {number} time */
    x(time) {
        const { start, end } = this.usage.extent;
        const share = Math.min(Math.max((time - start) / (end - start), 0), 1);
        return Math.round(this.left + share * (this.right - this.left));
    }

    /** @param {number} x */
    time(x) {
        const { start, end } = this.usage.extent;
        return start + Math.min(Math.max((x - this.left) / (this.right - this.left), 0), 1) * (end - start);
    }

    /** @param {number} cpus */
    y(cpus) {
        return Math.round(this.floor - (cpus / this.ceiling) * CHART.stack);
    }

    /** @param {number} y */
    cpuAt(y) {
        return y < this.heatTop
            ? undefined
            : this.usage.cpus[Math.floor((y - this.heatTop) / this.rowHeight)];
    }
}

/** @typedef {{pen: CanvasRenderingContext2D, frame: ChartFrame, color: (name: string) => string}} Easel */

/** @param {Easel} easel */
function paintAxes({ pen, frame, color }) {
    for (const cpus of [0, frame.ceiling / 2, frame.ceiling]) {
        pen.fillStyle = color("line");
        pen.fillRect(frame.left, frame.y(cpus), frame.right - frame.left, 1);
        pen.fillStyle = color("muted");
        pen.textAlign = "right";
        const unit = cpus < frame.ceiling ? "" : cpus === 1 ? " CPU" : " CPUs";
        pen.fillText(`${Number(cpus.toPrecision(3))}${unit}`, frame.left - 6, frame.y(cpus));
    }
    pen.textAlign = "center";
    for (const { time, label } of timeTicks(frame.usage.extent, (frame.right - frame.left) / 80)) {
        pen.fillRect(frame.x(time), frame.floor, 1, 4);
        if (frame.x(time) + 26 < frame.width) pen.fillText(label, frame.x(time), frame.floor + 11);
    }
}

/** @param {Easel} easel */
function paintStack({ pen, frame }) {
    frame.usage.buckets.forEach(({ start, end }, i) => {
        const width = Math.max(frame.x(end) - frame.x(start), 1);
        let below = 0;
        for (const { color, cpus } of frame.usage.layers) {
            const top = frame.y(below + cpus[i]);
            pen.fillStyle = cssColor(color);
            pen.fillRect(frame.x(start), top, width, frame.y(below) - top);
            below += cpus[i];
        }
    });
}

/**
 * @param {Easel} easel
 * @param {"busy" | "softirq"} measure
 */
function paintHeat({ pen, frame, color }, measure) {
    const { rowHeight, usage } = frame;
    const height = rowHeight > 4 ? rowHeight - 1 : rowHeight;
    pen.textAlign = "right";
    usage.cpus.forEach((row, position) => {
        const top = frame.heatTop + position * rowHeight;
        pen.fillStyle = color("muted");
        if (position % Math.ceil(12 / rowHeight) === 0)
            pen.fillText(`CPU ${row.cpu}`, frame.left - 6, top + rowHeight / 2);
        pen.fillStyle = color("hover");
        pen.fillRect(frame.left, top, frame.right - frame.left, height);
        pen.fillStyle = color(measure === "busy" ? "accent" : "match");
        usage.buckets.forEach(({ start, end }, i) => {
            pen.globalAlpha = Math.min(row[measure][i], 1);
            pen.fillRect(frame.x(start), top, Math.max(frame.x(end) - frame.x(start), 1), height);
        });
        pen.globalAlpha = 1;
    });
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {ChartFrame} frame
 * @param {"busy" | "softirq"} measure
 */
export function paintChart(canvas, frame, measure) {
    canvas.width = Math.round(frame.width * devicePixelRatio);
    canvas.height = Math.round(frame.height * devicePixelRatio);
    canvas.style.height = `${frame.height}px`;
    const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "11px system-ui, sans-serif";
    pen.textBaseline = "middle";
    const style = getComputedStyle(canvas);
    /** @type {Easel} */
    const easel = { pen, frame, color: (name) => style.getPropertyValue(`--${name}`) };
    paintAxes(easel);
    paintStack(easel);
    paintHeat(easel, measure);
}
