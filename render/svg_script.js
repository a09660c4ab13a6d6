// Hover, zoom and search for a flame graph. ASCII only, since the SVG's encoding is the user's choice.
import { matchNames } from "./search_term.js";

(function () {
    "use strict";

    /**
     * @typedef {object} Interval A stretch of the graph, in counts.
     * @property {number} start
     * @property {number} total
     *
     * @typedef {Interval & {depth: number, node: number, vanished: boolean, element: Element}} Frame
     *
     * @typedef {object} Index The call tree, with the frames that are too narrow to draw. Callers come first.
     * @property {boolean} sampled Those are only a sample, scaled up.
     * @property {string[]} names
     * @property {string[]} shortNames
     * @property {number[]} parent For each node, as are the rest.
     * @property {number[]} name
     * @property {number[]} total
     * @property {?number[]} before
     */

    /** @param {string} id */
    const byId = (id) => /** @type {Element} */ (document.getElementById(id));
    /** @param {Element} element @param {string} key */
    const data = (element, key) => element.getAttribute("data-" + key) ?? "";

    const graph = byId("frames");
    const [left, width, padding, letter, extent, base] =
        ["left", "width", "padding", "letter", "extent", "base"].map((key) => Number(data(graph, key)));
    const slack = extent * 1e-12;

    /** @type {Map<Element, Frame>} */
    const frames = new Map();
    for (const element of graph.children) {
        const [start, total, depth, node] = data(element, "box").split(" ").map(Number);
        const vanished = element.hasAttribute("data-vanished");
        frames.set(element, { element, start, total, depth, node, vanished });
    }

    /** @type {Frame | undefined} */
    let zoomed;
    /** @type {Index | undefined} */
    let index;
    let term = "";
    let ignoreCase = false;

    /** @param {Frame} frame */
    const labelOf = ({ element }) => data(element, "label") || data(element, "name");

    /** @param {string[]} letters @param {number} room */
    function cut(letters, room) {
        return letters.length <= room ? letters.join("") : letters.slice(0, Math.max(room - 2, 0)).join("") + "..";
    }

    /**
     * A name that is too long loses its scope first.
     * @param {Frame} frame
     * @param {number} pixels
     */
    function fitLabel(frame, pixels) {
        const room = Math.floor((pixels - padding) / letter);
        if (room < 3) return "";
        const letters = [...labelOf(frame)];
        const own = Number(data(frame.element, "own"));
        if (letters.length <= room || !own) return cut(letters, room);
        return (own + 2 <= room ? ".." : "") + cut(letters.slice(-own), room);
    }

    /** @param {Frame} frame @param {number} x @param {number} pixels */
    function place(frame, x, pixels) {
        const [, box, label] = frame.element.children;
        box.setAttribute("x", String(x));
        box.setAttribute("width", String(pixels));
        label.setAttribute("x", String(x + padding));
        label.textContent = fitLabel(frame, pixels);
    }

    /** @param {Interval} outer @param {Interval} inner */
    function holds(outer, inner) {
        return inner.start >= outer.start - slack && inner.start + inner.total <= outer.start + outer.total + slack;
    }

    /** @param {Frame | undefined} target */
    function zoom(target) {
        zoomed = target && (target.depth > 0 || target.vanished) ? target : undefined;
        const shown = zoomed ?? { start: 0, total: extent, depth: 0 };
        const scale = width / shown.total;
        for (const frame of frames.values()) {
            const isCaller = frame.depth < shown.depth && holds(frame, shown);
            const isInside = frame.depth >= shown.depth && holds(shown, frame);
            frame.element.classList.toggle("caller", isCaller);
            frame.element.classList.toggle("hide", !isCaller && !isInside);
            if (isCaller) place(frame, left, width);
            if (isInside) place(frame, left + (frame.start - shown.start) * scale, frame.total * scale);
        }
        byId("unzoom").classList.toggle("hide", !zoomed);
        search(term);
    }

    /**
     * `nodes` has, for each: how far back its caller is, its name, its total, and any total before.
     * @returns {Index}
     */
    function readIndex() {
        const bytes = Uint8Array.from(atob(byId("index").textContent ?? ""), (byte) => byte.charCodeAt(0));
        const { nodes, differential, ...rest } = JSON.parse(new TextDecoder().decode(bytes));
        const columns = differential ? 4 : 3;
        /** @param {number} offset */
        const column = (offset) =>
            Array.from({ length: nodes.length / columns }, (_, node) => Number(nodes[node * columns + offset]));
        const parent = column(0).map((distance, node) => node - distance);
        return { ...rest, parent, name: column(1), total: column(2), before: differential ? column(3) : null };
    }

    /**
     * How much of the node `top` is in stacks that have a matching frame. Nested matches count once.
     * @param {Index} index
     * @param {Uint8Array} matching For each name.
     * @param {number[]} totals
     * @param {number} top
     */
    function matchedAmount({ parent, name }, matching, totals, top) {
        const amounts = new Float64Array(parent.length);
        for (let node = parent.length - 1; node > top; node--)
            amounts[parent[node]] += matching[name[node]] ? totals[node] : amounts[node];
        for (let node = top; node; node = parent[node]) if (matching[name[node]]) return totals[top];
        return Math.min(amounts[top], totals[top]);
    }

    /**
     * What each node holds of the code that only "before" has.
     * @param {Index} index
     * @param {number[]} before
     */
    function vanishedTotals({ parent, total }, before) {
        const gone = before.map(() => 0);
        for (let node = parent.length - 1; node >= 0; node--) {
            if (!total[node]) gone[node] = before[node];
            if (node) gone[parent[node]] += gone[node];
        }
        return gone;
    }

    /**
     * How much of `within` the `intervals` cover.
     * @param {Interval[]} intervals
     * @param {Interval} within
     */
    function coverage(intervals, within) {
        let covered = 0;
        let reached = within.start;
        for (const { start, total } of intervals.sort((a, b) => a.start - b.start)) {
            const end = Math.min(start + total, within.start + within.total);
            covered += Math.max(0, end - Math.max(start, reached));
            reached = Math.max(reached, end);
        }
        return covered;
    }

    /** @param {number} part @param {number} whole */
    function formatShare(part, whole) {
        const percent = part > 0 ? (100 * part) / whole : 0;
        return Number(percent < 0.1 ? percent.toPrecision(2) : percent.toFixed(2)) + "%";
    }

    /** @param {Index} index @param {Uint8Array} matching @param {Frame} zoomed */
    function shareOfZoom(index, matching, zoomed) {
        // A chart's frame is only one of the times that its stack ran, so the tree cannot say.
        if (data(graph, "chart")) {
            const matches = [...frames.values()].filter((frame) => matching[index.name[frame.node]]);
            const bound = data(graph, "chart") === "partial" ? "at least " : "";
            return bound + formatShare(coverage(matches, zoomed), zoomed.total);
        }
        const totals = zoomed.vanished && index.before ? vanishedTotals(index, index.before) : index.total;
        return formatShare(matchedAmount(index, matching, totals, zoomed.node), totals[zoomed.node]);
    }

    /** @param {Index} index @param {Uint8Array} matching */
    function describeMatches(index, matching) {
        const { sampled, total, before } = index;
        const remarks = [
            before && `${formatShare(matchedAmount(index, matching, before, 0), before[0])} before`,
            zoomed && `${shareOfZoom(index, matching, zoomed)} of the zoom`,
        ].filter(Boolean);
        const share = formatShare(matchedAmount(index, matching, total, 0), base);
        return `Matched: ${sampled ? "about " : ""}${share}${remarks.length ? ` (${remarks.join(", ")})` : ""}`;
    }

    /** @param {string} text */
    function search(text) {
        term = text;
        const tree = term ? (index ??= readIndex()) : null;
        const matching = tree && matchNames(term, ignoreCase ? "ignore" : "auto", tree.names, tree.shortNames);
        for (const { element, node } of frames.values())
            element.classList.toggle("match", Boolean(tree && matching?.[tree.name[node]]));
        byId("search").textContent = term ? "Reset Search" : "Search";
        byId("matched").textContent = tree && matching ? describeMatches(tree, matching) : "";
    }

    function askForTerm() {
        search(prompt("Search for a name or a regular expression, such as ^tcp_", term) ?? term);
    }

    function toggleCase() {
        ignoreCase = byId("ignorecase").classList.toggle("on");
        search(term);
    }

    /** @param {Event} event */
    function frameOf(event) {
        const element = /** @type {Element} */ (event.target).closest("[data-box]");
        return element ? frames.get(element) : undefined;
    }

    /**
     * Shows the longest form of a line that fits, and returns whether any does.
     * @param {number} longest
     * @param {(length: number) => string} form
     */
    function fitDetails(longest, form) {
        const details = /** @type {SVGTextElement} */ (byId("details"));
        /** @param {number} length */
        const fits = (length) => {
            details.textContent = form(length);
            return details.getComputedTextLength() <= width;
        };
        if (fits(longest)) return true;
        let length = 0;
        for (let step = 2 ** Math.floor(Math.log2(longest || 1)); step >= 1; step /= 2)
            if (length + step < longest && fits(length + step)) length += step;
        return fits(length);
    }

    /**
     * The figures matter most, and then the end of the name, where a method's is.
     * @param {Frame} frame
     */
    function showDetails(frame) {
        const [name, origin] = [data(frame.element, "name"), data(frame.element, "origin")];
        const title = frame.element.children[0].textContent ?? "";
        const letters = title.startsWith(name) ? [...labelOf(frame)] : [];
        const figures = title.slice(letters.length && name.length) + (origin && ` in ${origin}`);
        /** @param {number} kept */
        const shorten = (kept) => {
            const head = Math.floor(kept / 3);
            const gap = kept < letters.length ? ".." : "";
            return [...letters.slice(0, head), gap, ...letters.slice(letters.length - kept + head)].join("");
        };
        if (fitDetails(letters.length, (kept) => `${data(graph, "name-type")} ${shorten(kept)}${figures}`)) return;
        const rest = [...figures.trim()];
        fitDetails(rest.length, (room) => cut(rest, room));
    }

    /** @param {Element} panel @param {number} pixels */
    function shiftPanel(panel, pixels) {
        panel.setAttribute("transform", `translate(0 ${pixels})`);
        panel.children[0].setAttribute("opacity", pixels ? "0.92" : "0");
    }

    function keepPanelsInView() {
        const { top, bottom } = document.documentElement.getBoundingClientRect();
        shiftPanel(byId("header"), Math.max(0, -top));
        shiftPanel(byId("footer"), Math.min(0, (window.visualViewport?.height ?? innerHeight) - bottom));
    }

    /** One deep stack makes a tall graph whose top is nearly empty, so start where the wide frames are. */
    function scrollToRoot() {
        const root = graph.firstElementChild?.getBoundingClientRect();
        if (root && root.bottom > innerHeight) scrollTo(0, document.documentElement.getBoundingClientRect().height);
        keepPanelsInView();
    }

    window.addEventListener("load", scrollToRoot);
    window.addEventListener("scroll", keepPanelsInView);
    window.addEventListener("resize", keepPanelsInView);
    graph.addEventListener("mouseover", (event) => {
        const frame = frameOf(event);
        if (frame) showDetails(frame);
    });
    graph.addEventListener("mouseout", () => (byId("details").textContent = ""));
    graph.addEventListener("click", (event) => {
        const frame = frameOf(event);
        // A frame with a link zooms too, and follows its link on a Ctrl-click.
        if (!frame || (frame.element.localName === "a" && /** @type {MouseEvent} */ (event).ctrlKey)) return;
        event.preventDefault();
        zoom(frame);
    });
    byId("unzoom").addEventListener("click", () => zoom(undefined));
    byId("search").addEventListener("click", () => (term ? search("") : askForTerm()));
    byId("ignorecase").addEventListener("click", toggleCase);
    window.addEventListener("keydown", (event) => {
        const isCommand = event.ctrlKey || event.metaKey;
        if (event.key === "F3" || event.key === "/" || (isCommand && event.key === "f")) askForTerm();
        else if (isCommand && event.key === "i") toggleCase();
        else if (event.key === "Escape" && term) search("");
        else if (event.key === "Escape") zoom(undefined);
        else return;
        event.preventDefault();
    });
    search(new URLSearchParams(location.search).get("s") ?? "");
})();
