import { summarizeBox } from "./box_summary.js";
import { block, element } from "./dom.js";
import { layOutTiles } from "./flame_layout.js";
import { Painter, ROW_HEIGHT } from "./flame_paint.js";
import { formatNumber } from "./format.js";

/** @import { Box } from "./graph.js" */
/** @import { Range, Tile } from "./flame_layout.js" */
/** @import { Scene } from "./flame_paint.js" */

const ZOOM_MILLISECONDS = 180;
/** Rows laid out beyond the window. Scrolling finds more, so depth costs nothing until it is looked at. */
const SPARE_ROWS = 48;
const CALLERS_KEPT = 2;
/** A match that is narrower than the first is zoomed to, until it is as wide as the second. */
const [VISIBLE_PIXELS, READABLE_PIXELS] = [3, 40];

/**
 * @param {Scene} scene
 * @returns {Range}
 */
function zoomRange({ zoom, graph }) {
    return zoom ? { from: zoom.start, to: zoom.start + zoom.width } : { from: 0, to: graph.extent };
}

/** The flame graph: a canvas the size of the window, over a scroller the size of the graph. */
export class FlameView {
    /** @param {(box: Box) => void} onPick */
    constructor(onPick) {
        this.canvas = element("canvas");
        this.spacer = block("spacer");
        this.scroller = element(
            "div",
            {
                class: "scroller",
                tabindex: "0",
                role: "application",
                "aria-label": "Flame graph. Arrow keys move, Enter zooms.",
            },
            this.spacer,
        );
        this.tooltip = element("div", { class: "tooltip", role: "tooltip", hidden: "" });
        this.empty = block("empty");
        this.status = element("div", { class: "status", role: "status" });
        this.element = block("flame", this.canvas, this.scroller, this.empty, this.tooltip);

        /** @type {?Scene} */
        this.scene = null;
        /** @type {Tile[][]} */
        this.rows = [];
        /** @type {?Box} */
        this.cursor = null;
        this.previewed = 0;
        /** @type {Range} */
        this.range = { from: 0, to: 1 };
        /** @type {?{range: Range, offsets: [number, number], time: number}} A zoom under way. */
        this.departure = null;
        this.pendingFrame = 0;

        this.scroller.addEventListener("scroll", () => this.invalidate());
        this.scroller.addEventListener("pointermove", (event) => this.hover(event));
        this.scroller.addEventListener("pointerleave", () => (this.tooltip.hidden = true));
        this.scroller.addEventListener("click", (event) => {
            const tile = this.tileAt(event);
            if (tile && event.detail < 2) onPick(tile.box);
        });
        this.observer = new ResizeObserver(() => this.draw());
        this.observer.observe(this.element);
    }

    destroy() {
        this.observer.disconnect();
        cancelAnimationFrame(this.pendingFrame);
    }

    /** @param {Scene} scene */
    show(scene) {
        const old = this.scene;
        this.scene = scene;
        this.scroller.classList.toggle("upwards", !scene.icicle);
        this.empty.hidden = scene.graph.extent > 0;
        this.empty.textContent = scene.graph.measure.empty;
        const sameGraph = old?.graph === scene.graph;
        if (sameGraph && old.naming !== scene.naming) this.setCursor(this.cursor);
        if (sameGraph && old.zoom === scene.zoom && old.icicle === scene.icicle) return this.invalidate();

        const animate =
            sameGraph && old.zoom !== scene.zoom && !matchMedia("(prefers-reduced-motion: reduce)").matches;
        const offset = this.bestOffset(scene);
        this.departure = animate
            ? { range: this.range, offsets: [this.offset(), offset], time: performance.now() }
            : null;
        if (!animate) this.scrollTo(offset);
        this.tooltip.hidden = true;
        this.setCursor(scene.zoom);
        this.draw();
    }

    /**
     * Slides a zoomed frame's callers out of the window, as far as its callees need the room.
     * @param {Scene} scene
     */
    bestOffset(scene) {
        if (!scene.zoom) return 0;
        const { clientWidth: width, clientHeight: height } = this.scroller;
        const wanted = scene.zoom.depth + Math.ceil(height / ROW_HEIGHT);
        const rows = layOutTiles(scene.graph, zoomRange(scene), width, wanted, null).length;
        return Math.max(
            Math.min(rows * ROW_HEIGHT - height, (scene.zoom.depth - CALLERS_KEPT) * ROW_HEIGHT),
            0,
        );
    }

    /**
     * Lights one function's frames alone.
     * @param {number} id 0 for none.
     */
    preview(id) {
        this.previewed = id;
        this.invalidate();
    }

    /** @param {?Box} box */
    setCursor(box) {
        this.cursor = box;
        if (box && this.scene) this.status.replaceChildren(...summarizeBox(this.scene, box));
        else this.status.replaceChildren(block("muted", "Click a frame to zoom. Press ? for the keys."));
        this.invalidate();
    }

    /** @param {number} depth */
    reveal(depth) {
        const least = (depth + 2) * ROW_HEIGHT - this.scroller.clientHeight;
        this.scrollTo(Math.max(Math.min(Math.max(this.offset(), least), (depth - 1) * ROW_HEIGHT), 0));
    }

    /** @param {number} offset */
    scrollTo(offset) {
        const height = Math.max(offset + this.scroller.clientHeight, this.spacer.offsetHeight);
        this.spacer.style.height = `${height}px`;
        this.scroller.scrollTop = this.scene?.icicle ? offset : -offset;
    }

    /** How far the window has moved from the root, in pixels. */
    offset() {
        return Math.round(Math.abs(this.scroller.scrollTop));
    }

    invalidate() {
        this.pendingFrame ||= requestAnimationFrame(() => {
            this.pendingFrame = 0;
            this.draw();
        });
    }

    /**
     * Takes a zoom one step further.
     * @param {Scene} scene
     */
    advance(scene) {
        const target = (this.range = zoomRange(scene));
        if (!this.departure) return;
        const { range, offsets, time } = this.departure;
        const remaining = Math.max(1 - (performance.now() - time) / ZOOM_MILLISECONDS, 0) ** 3;
        /**
         * @param {number} start
         * @param {number} end
         */
        const between = (start, end) => end + (start - end) * remaining;
        this.range = { from: between(range.from, target.from), to: between(range.to, target.to) };
        this.scrollTo(between(...offsets));
        if (remaining) this.invalidate();
        else this.departure = null;
    }

    draw() {
        const { scene, canvas } = this;
        const { clientWidth: width, clientHeight: height } = this.scroller;
        const context = canvas.getContext("2d");
        if (!scene || !context || !width) return;
        this.advance(scene);
        this.element.setAttribute("aria-busy", String(this.departure !== null));
        const lastRow = Math.ceil((this.offset() + height) / ROW_HEIGHT);
        this.rows = layOutTiles(scene.graph, this.range, width, lastRow + SPARE_ROWS, scene.matches);
        if (!this.departure) this.spacer.style.height = `${this.rows.length * ROW_HEIGHT}px`;

        canvas.width = Math.round(width * devicePixelRatio);
        canvas.height = Math.round(height * devicePixelRatio);
        canvas.style.width = `${width}px`;
        canvas.style.height = `${height}px`;
        context.scale(devicePixelRatio, devicePixelRatio);
        const painter = new Painter(context, scene, this);
        const offset = this.offset();
        const clipped = this.rows.length * ROW_HEIGHT - offset > height + 1;
        this.element.dataset.more = clipped ? (scene.icicle ? "below" : "above") : "";
        for (
            let depth = Math.floor(offset / ROW_HEIGHT);
            depth < Math.min(lastRow, this.rows.length);
            depth++
        ) {
            const distance = depth * ROW_HEIGHT - offset;
            for (const tile of this.rows[depth])
                painter.paint(tile, scene.icicle ? distance : height - distance - ROW_HEIGHT);
        }
    }

    /** @param {MouseEvent} event */
    tileAt(event) {
        const bounds = this.canvas.getBoundingClientRect();
        const x = event.clientX - bounds.left;
        const distance = this.scene?.icicle ? event.clientY - bounds.top : bounds.bottom - event.clientY;
        const row = this.rows[Math.floor((distance + this.offset()) / ROW_HEIGHT)];
        return row?.find(
            (tile) => Math.round(tile.left) <= x && x < Math.max(Math.round(tile.right), tile.left + 1),
        );
    }

    /** @param {MouseEvent} event */
    hover(event) {
        const tile = this.tileAt(event);
        const { tooltip, scene } = this;
        tooltip.hidden = !tile;
        this.scroller.style.cursor = tile ? "pointer" : "";
        if (!tile || !scene) return;
        if (tile.box !== this.cursor) this.setCursor(tile.box);
        tooltip.replaceChildren(...summarizeBox(scene, tile.box));
        if (tile.crowd > 1)
            tooltip.prepend(block("muted", `The widest of ${formatNumber(tile.crowd)} narrow frames:`));
        const above = event.clientY - tooltip.offsetHeight - 14;
        const below = event.clientY + 18;
        const left = Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 8);
        tooltip.style.left = `${Math.max(left, 0)}px`;
        tooltip.style.top = `${below + tooltip.offsetHeight > innerHeight ? above : below}px`;
    }

    /** @param {Box | null | undefined} box */
    moveTo(box) {
        if (!box) return;
        this.departure = null;
        this.tooltip.hidden = true;
        this.setCursor(box);
        this.reveal(box.depth);
        this.draw();
    }

    /** @param {string} key An arrow key. */
    move(key) {
        const { cursor, rows } = this;
        if (!cursor) return this.moveTo(rows[0]?.[0].box);
        if (key === "ArrowLeft" || key === "ArrowRight") {
            const row = rows[cursor.depth] ?? [];
            const position = row.findIndex((tile) => tile.box === cursor);
            return this.moveTo(row[position + (key === "ArrowLeft" ? -1 : 1)]?.box);
        }
        if ((key === "ArrowUp") === this.scene?.icicle) return this.moveTo(cursor.parent);
        const children = (rows[cursor.depth + 1] ?? [])
            .map((tile) => tile.box)
            .filter((box) => box.parent === cursor);
        this.moveTo(children.sort((left, right) => right.width - left.width)[0]);
    }

    /**
     * The zoom in which `box` can be seen: the present one if that will do, or else the widest.
     * @param {Pick<Scene, "graph" | "zoom">} scene
     * @param {Box} box
     */
    zoomShowing({ graph, zoom }, box) {
        const path = box.path();
        /** @param {?Box} outer */
        const pixels = (outer) => (box.width / (outer?.width ?? graph.extent)) * this.scroller.clientWidth;
        const isInside = !zoom || path.includes(zoom) || zoom.path().includes(box);
        if (isInside && pixels(zoom) >= VISIBLE_PIXELS) return zoom;
        if (pixels(null) >= VISIBLE_PIXELS) return null;
        return path.find((outer) => pixels(outer) >= READABLE_PIXELS) ?? box;
    }
}
