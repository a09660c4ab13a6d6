import { CallsPanel } from "./calls.js";
import { valueNames } from "./costs.js";
import { colorLegend, openHelp } from "./dialogs.js";
import { block, element } from "./dom.js";
import { FlameView } from "./flame_view.js";
import { SHORTCUTS, handleKey } from "./keys.js";
import { Memo, Model } from "./model.js";
import { readFragment, writeFragment } from "./state.js";
import { FunctionTable } from "./table.js";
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
    case: ["0", "1"],
    table: ["1", "0"],
};

/**
 * A handle that drags the border between the graph and `panels`.
 * @param {HTMLElement} panels
 */
function makeSplitter(panels) {
    const splitter = element("div", { class: "splitter", role: "separator" });
    splitter.addEventListener("pointerdown", (event) => {
        splitter.setPointerCapture(event.pointerId);
        event.preventDefault();
    });
    splitter.addEventListener("pointermove", (event) => {
        if (splitter.hasPointerCapture(event.pointerId))
            panels.style.height = `${panels.getBoundingClientRect().bottom - event.clientY}px`;
    });
    return splitter;
}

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

        const actions = {
            sort: (/** @type {string} */ sort) => this.setState({ sort }),
            select: (/** @type {number} */ id) => this.select(id),
            open: (/** @type {number} */ id) => this.open(id),
            preview: (/** @type {number} */ id) => this.flame.preview(id),
        };
        /** @type {Toolbar} */
        this.toolbar = new Toolbar(this);
        /** @type {FlameView} */
        this.flame = new FlameView((box) => this.pick(box));
        this.table = new FunctionTable(actions);
        this.calls = new CallsPanel(actions);
        this.legend = block("legend muted");
        this.panels = block("panels", this.table.element, this.calls.element);
        this.panels.append(makeSplitter(this.panels));
        const footer = block("footer", this.flame.status, this.legend);
        /** @type {HTMLElement} */
        this.element = block("smolder-viewer", this.toolbar.element, this.flame.element, footer, this.panels);
        container.append(this.element);

        this.listeners = new AbortController();
        const { signal } = this.listeners;
        this.systemDark = matchMedia("(prefers-color-scheme: dark)");
        this.systemDark.addEventListener("change", () => this.render(), { signal });
        document.addEventListener("keydown", (event) => handleKey(this, event), { signal });
        if (fragment)
            addEventListener("hashchange", () => this.adopt(readFragment(this.model.defaults)), { signal });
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
        if (this.usesFragment) writeFragment(state, this.model.defaults, state.zoom !== this.state.zoom);
        this.adopt(state);
    }

    destroy() {
        this.listeners.abort();
        this.flame.destroy();
        this.table.destroy();
        this.element.remove();
    }

    /** @param {State} state */
    adopt(state) {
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
        const { profile, graph, zoom, matches, selected, measure } = shown;
        const dark = this.isDark();
        this.element.dataset.theme = dark ? "dark" : "light";
        this.element.classList.toggle("negated", profile.data.negate);
        this.panels.hidden = state.table === "0";
        drawn.get("profile", [profile], () => this.toolbar.showProfile(profile));
        this.toolbar.show(state, shown, dark);
        this.legend.replaceChildren(...colorLegend(profile.data, measure.before !== null));
        this.flame.show({ graph, zoom, matches, selected, icicle: state.view === "icicle", dark });
        if (!this.panels.hidden) this.renderPanels();
    }

    renderPanels() {
        const { state, shown, drawn, model, table } = this;
        const { measure, within, matches, selected } = shown;
        table.select(selected);
        drawn.get("table", [within, matches, state.sort], () =>
            table.show(model.costs(shown, true), matches?.frames ?? null, state.sort),
        );
        drawn.get("calls", [measure, selected], () =>
            this.calls.show(model.costs(shown, false), measure, selected),
        );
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

    /** @param {number} frame */
    select(frame) {
        this.setState({ ...this.model.selection(frame), table: "1" });
    }

    dismiss() {
        this.setState(this.state.search ? { search: "" } : { zoom: "", ...this.model.selection(0) });
    }

    /** @param {keyof typeof TOGGLES} key */
    toggle(key) {
        const [first, second] = TOGGLES[key];
        this.setState({
            [key]: this.state[key] === second ? first : second,
            ...(key === "reverse" && { zoom: "" }),
        });
    }

    toggleTheme() {
        this.setState({ theme: this.isDark() ? "light" : "dark" });
    }

    nextValue() {
        const names = valueNames(this.shown.profile);
        this.setState({ value: names[(names.indexOf(this.shown.value) + 1) % names.length] });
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
 * Fills `container`, which needs a height, with a viewer.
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
