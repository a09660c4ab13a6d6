import { valueNames } from "./costs.js";
import { colorLegend, openHelp } from "./dialogs.js";
import { block } from "./dom.js";
import { FlameView } from "./flame_view.js";
import { SHORTCUTS, handleKey } from "./keys.js";
import { Memo, Model } from "./model.js";
import { Panels } from "./panels.js";
import { carryChoices, markVisited, readFragment, writeFragment } from "./state.js";
import { TimePane } from "./time_pane.js";
import { Toolbar } from "./toolbar.js";
import { encodeZoom } from "./zoom_path.js";

/** @import { ViewerData } from "./data.js" */
/** @import { Box } from "./graph.js" */
/** @import { State } from "./state.js" */

/**
 * @typedef {object} ViewerOptions
 * @property {boolean} [fragment] False keeps the state out of the URL.
 * @property {(state: State) => void} [onChange]
 */

const TOGGLES = {
    view: ["flame", "icicle"],
    order: ["name", "size"],
    reverse: ["0", "1"],
    names: ["short", "full"],
    panel: ["waits", "calls"],
    table: ["1", "0"],
    times: ["1", "0"],
    rest: ["0", "1"],
};
/** Back undoes a change to one of these. */
const STEP_KEYS = /** @type {const} */ (["zoom", "during", "threads", "span"]);

/** Every action changes the state, and render() makes the page follow it. */
export class Viewer {
    /**
     * @param {HTMLElement} container
     * @param {ViewerData} data
     * @param {ViewerOptions} options
     */
    constructor(container, data, { fragment = true, onChange }) {
        this.usesFragment = fragment;
        this.onChange = onChange;
        this.model = new Model(data);
        /** @type {State} */
        this.state = fragment ? readFragment(this.model.defaults) : this.model.defaults;
        this.shown = this.model.derive(this.state);
        this.drawn = new Memo();

        /** @type {Toolbar} */
        this.toolbar = new Toolbar(this);
        /** @type {TimePane} */
        this.timePane = new TimePane(this);
        /** @type {FlameView} */
        this.flame = new FlameView((box) => this.pick(box));
        /** @type {Panels} */
        this.panels = new Panels(this);
        this.legend = block("legend muted");
        const footer = block("footer", this.flame.status, this.legend);
        const parts = [
            this.toolbar.element,
            this.timePane.element,
            this.flame.element,
            footer,
            this.panels.element,
        ];
        /** @type {HTMLElement} */
        this.element = block("smolder-viewer", ...parts);
        container.append(this.element);

        this.listeners = new AbortController();
        const { signal } = this.listeners;
        this.systemDark = matchMedia("(prefers-color-scheme: dark)");
        this.systemDark.addEventListener("change", () => this.render(), { signal });
        document.addEventListener("keydown", (event) => handleKey(this, event), { signal });
        if (fragment) {
            addEventListener("popstate", () => carryChoices(this.state, this.model.defaults), { signal });
            addEventListener("hashchange", () => this.adopt(readFragment(this.model.defaults)), { signal });
            markVisited();
        }
        this.render();
    }

    /**
     * Shows another profile, and keeps what the user has chosen.
     * @param {ViewerData} data
     */
    setData(data) {
        const { defaults } = this.model;
        const chosen = Object.entries(this.state).filter(
            ([key, value]) => value !== defaults[/** @type {keyof State} */ (key)],
        );
        this.model = new Model(data);
        this.adopt({ ...this.model.defaults, ...Object.fromEntries(chosen) });
    }

    /** @param {Partial<State>} changes */
    setState(changes) {
        const state = { ...this.state, ...changes };
        const isStep = STEP_KEYS.some((key) => state[key] !== this.state[key]);
        if (this.usesFragment) writeFragment(state, this.model.defaults, isStep);
        this.adopt(state);
    }

    destroy() {
        this.listeners.abort();
        this.timePane.destroy();
        this.flame.destroy();
        this.panels.destroy();
        this.element.remove();
    }

    /** @param {State} state */
    adopt(state) {
        if (this.usesFragment) markVisited();
        this.state = state;
        this.shown = this.model.derive(state);
        this.render();
        this.onChange?.(state);
    }

    isDark() {
        return this.state.theme === "dark" || (this.state.theme !== "light" && this.systemDark.matches);
    }

    render() {
        const { state, shown, drawn } = this;
        const { profile, graph, zoom, matches, selected, measure, naming } = shown;
        const dark = this.isDark();
        this.element.dataset.theme = dark ? "dark" : "light";
        this.element.classList.toggle("negated", profile.data.negate);
        this.element.classList.toggle("comparing", measure.before !== null);
        drawn.get("profile", [profile], () => this.toolbar.showProfile(profile));
        this.toolbar.show(state, shown, dark);
        this.timePane.show(state, shown);
        this.legend.replaceChildren(...colorLegend(profile.data, measure.before !== null));
        this.flame.show({ graph, zoom, matches, naming, selected, icicle: state.view === "icicle", dark });
        this.panels.show(state, shown);
    }

    /**
     * Zooms to a box and selects its function.
     * @param {?Box} box
     */
    pick(box) {
        if (box) this.setState({ zoom: this.zoomPath(box), ...this.model.selection(box.frame) });
    }

    /** @param {number} id A function. */
    open(id) {
        this.flame.preview(0);
        this.pick(this.shown.graph.widestBox(id));
    }

    /** @param {?Box} box */
    zoomTo(box) {
        this.setState({ zoom: this.zoomPath(box) });
    }

    /** @param {?Box} box */
    zoomPath(box) {
        const { graph } = this.shown;
        return !box?.parent && graph.roots.length < 2 ? "" : encodeZoom(graph, box);
    }

    /** To the nearest caller that shows more. */
    zoomOut() {
        let box = this.shown.zoom;
        while (box && box.width === this.shown.zoom?.width) box = box.parent;
        this.zoomTo(box);
    }

    /**
     * Shows the callers and callees of a frame's function.
     * @param {number} frame
     */
    select(frame) {
        const panel = this.shown.profile.waits && this.state.panel !== "lines" ? "calls" : this.state.panel;
        this.setState({ ...this.model.selection(frame), table: "1", panel });
    }

    /**
     * @param {?Box} from
     * @param {1 | -1} step
     */
    moveToMatch(from, step) {
        const box = this.model.nextMatch(this.shown, from, step);
        if (!box) return;
        const zoom = this.flame.zoomShowing(this.shown, box);
        if (zoom !== this.shown.zoom) this.zoomTo(zoom);
        this.flame.moveTo(box);
    }

    /** @param {boolean} inwards To the selected times, or else to all. */
    zoomTimes(inwards) {
        if (!inwards || this.state.during) this.setState({ span: inwards ? this.state.during : "" });
    }

    clearTimes() {
        this.setState({ during: "", threads: "", rest: "0" });
    }

    dismiss() {
        const { search, zoom, function: name } = this.state;
        if (search) this.setState({ search: "" });
        else if (zoom || name) this.setState({ zoom: "", ...this.model.selection(0) });
        else this.clearTimes();
    }

    /** @param {keyof typeof TOGGLES} key */
    toggle(key) {
        const [first, second] = TOGGLES[key];
        this.setState({
            [key]: this.state[key] === second ? first : second,
            ...(key === "reverse" && { zoom: "" }),
        });
    }

    /** @param {"0" | "1"} rule */
    toggleCase(rule) {
        this.setState({ case: this.state.case === rule ? "auto" : rule });
    }

    toggleLines() {
        const isOpen = this.state.panel === "lines" && this.state.table !== "0";
        this.setState({ panel: isOpen ? "calls" : "lines", table: "1" });
    }

    toggleTheme() {
        this.setState({ theme: this.isDark() ? "light" : "dark" });
    }

    nextValue() {
        const names = valueNames(this.shown.profile);
        this.setState({ value: names[(names.indexOf(this.shown.measure.name) + 1) % names.length] });
    }

    focusSearch() {
        this.toolbar.search.focus();
        this.toolbar.search.select();
    }

    showHelp() {
        openHelp(this.element, SHORTCUTS);
    }
}

/**
 * Fills `container`, which needs a height, with a viewer. render/html.h writes this module, its style sheet
 * and `data`. Serve all three from the same build, because the JSON is internal and may change.
 *
 * setData() keeps the search, the zoom and the other choices. setState() takes the fragment's keys, with
 * strings as values. The viewer leaves the page's styles and fragment keys alone, adds only `visited` to
 * `history.state`, and takes only key presses made inside it or with nothing in focus.
 * @param {HTMLElement} container
 * @param {ViewerData} data
 * @param {ViewerOptions} options
 * @returns {Pick<Viewer, "state" | "setState" | "setData" | "destroy">}
 */
export function mountViewer(container, data, options = {}) {
    return new Viewer(container, data, options);
}

/** Starts the self-contained file. */
export function mountPage() {
    const data = JSON.parse(document.getElementById("profile")?.textContent ?? "");
    document.title = `${data.title} · Smolder`;
    mountViewer(document.body, data);
}
