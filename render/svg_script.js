// Hover, zoom and search for a flame graph. ASCII only, since the SVG's encoding is the user's choice.
(function () {
    "use strict";

    /**
     * @typedef {object} Interval A stretch of the graph, in counts.
     * @property {number} start
     * @property {number} total
     *
     * @typedef {Interval & {name: string}} Named
     * @typedef {Named & {depth: number, vanished: boolean, element: Element}} Frame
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
        const [start, total, depth] = data(element, "box").split(" ").map(Number);
        const vanished = element.hasAttribute("data-vanished");
        frames.set(element, { element, start, total, depth, vanished, name: data(element, "name") });
    }

    /** @type {Frame | undefined} */
    let zoomed;
    /** @type {Named[] | undefined} */
    let narrow;
    let term = "";
    let ignoreCase = false;

    /** @param {string} name @param {number} pixels */
    function fitLabel(name, pixels) {
        const room = Math.floor((pixels - padding) / letter);
        if (room < 3) return "";
        const letters = [...name];
        return letters.length <= room ? name : letters.slice(0, room - 2).join("") + "..";
    }

    /** @param {Frame} frame @param {number} x @param {number} pixels */
    function place(frame, x, pixels) {
        const [, box, label] = frame.element.children;
        box.setAttribute("x", String(x));
        box.setAttribute("width", String(pixels));
        label.setAttribute("x", String(x + padding));
        label.textContent = fitLabel(frame.name, pixels);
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

    /** @returns {Named[]} The frames that are too narrow to draw. */
    function readNarrowFrames() {
        const bytes = Uint8Array.from(atob(byId("narrow").textContent ?? ""), (byte) => byte.charCodeAt(0));
        const found = [];
        for (const line of new TextDecoder().decode(bytes).split("\n")) {
            const [pairs, name] = line.split("\t");
            const numbers = pairs.split(" ").map(Number);
            for (let i = 0; i + 1 < numbers.length; i += 2)
                found.push({ name, start: numbers[i], total: numbers[i + 1] });
        }
        return found;
    }

    /**
     * The percentage of `within` that `intervals` cover. Nested matches count once.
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
        return covered > 0 ? (100 * covered) / within.total : 0;
    }

    /** @param {number} percent */
    function formatShare(percent) {
        return (percent > 0 && percent < 0.1 ? Number(percent.toPrecision(2)) : Number(percent.toFixed(2))) + "%";
    }

    /** @param {Interval[]} matches */
    function describeMatches(matches) {
        const bound = data(byId("narrow"), "complete") === "1" ? "" : "at least ";
        const text = "Matched: " + bound + formatShare(coverage(matches, { start: 0, total: base }));
        return zoomed ? `${text} (${formatShare(coverage(matches, zoomed))} of the zoom)` : text;
    }

    /** Text that is no regular expression, such as "operator(", is looked for as it is. */
    function compileTerm() {
        const flags = ignoreCase ? "i" : "";
        try {
            return new RegExp(term, flags);
        } catch {
            return new RegExp(term.replace(/\W/g, "\\$&"), flags);
        }
    }

    /** @param {string} text */
    function search(text) {
        term = text;
        const pattern = compileTerm();
        /** @type {Interval[]} */
        const matches = [];
        for (const frame of frames.values()) {
            const isMatch = term !== "" && frame.depth > 0 && pattern.test(frame.name);
            frame.element.classList.toggle("match", isMatch);
            if (isMatch) matches.push(frame);
        }
        if (term) {
            narrow ??= readNarrowFrames();
            matches.push(...narrow.filter((frame) => pattern.test(frame.name)));
        }
        byId("search").textContent = term ? "Reset Search" : "Search";
        byId("matched").textContent = term ? describeMatches(matches) : "";
    }

    function askForTerm() {
        search(prompt("Search for a regular expression, such as ^tcp_", term) ?? term);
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

    /** @param {Frame} frame */
    function describeFrame(frame) {
        const origin = data(frame.element, "origin");
        return `${data(graph, "name-type")} ${frame.element.children[0].textContent}${origin && " in "}${origin}`;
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
        byId("details").textContent = frame ? describeFrame(frame) : "";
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
