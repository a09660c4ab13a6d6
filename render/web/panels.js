import { CallsPanel } from "./calls.js";
import { block, button, element } from "./dom.js";
import { Memo } from "./model.js";
import { FunctionTable } from "./table.js";
import { WaitsPanel } from "./waits.js";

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

/** What stands under the graph: the function table, and beside it the callers and callees or the waits. */
export class Panels {
    /** @param {import("./viewer.js").Viewer} viewer */
    constructor(viewer) {
        this.viewer = viewer;
        this.drawn = new Memo();
        /** @type {import("./table.js").FunctionActions} */
        const actions = {
            select: (id) => viewer.select(id),
            open: (id) => viewer.open(id),
            preview: (id) => viewer.flame.preview(id),
        };
        this.table = new FunctionTable({ ...actions, sort: (sort) => viewer.setState({ sort }) });
        this.calls = new CallsPanel(actions);
        this.waits = new WaitsPanel({
            ...actions,
            select: (id) => viewer.setState(viewer.model.selection(id)),
        });
        this.waitsTab = button("Waits", "Waits by reason (w)", () => viewer.setState({ panel: "waits" }));
        this.callsTab = button("Calls", "Callers and callees (w)", () => viewer.setState({ panel: "calls" }));
        this.tabs = block("segments tabs", this.waitsTab, this.callsTab);
        const side = block("side", this.tabs, this.waits.element, this.calls.element);
        this.element = block("panels", this.table.element, side);
        this.element.append(makeSplitter(this.element));
    }

    destroy() {
        this.table.destroy();
    }

    /**
     * @param {import("./state.js").State} state
     * @param {import("./model.js").Shown} shown
     */
    show(state, shown) {
        this.element.hidden = state.table === "0";
        if (this.element.hidden) return;
        const { drawn, table } = this;
        const { model } = this.viewer;
        const { profile, measure, within, matches, naming, selected } = shown;
        const waits = state.panel === "calls" ? null : profile.waits;
        this.element.classList.toggle("with-waits", profile.waits !== null);
        this.tabs.hidden = !profile.waits;
        this.waitsTab.setAttribute("aria-pressed", String(waits !== null));
        this.callsTab.setAttribute("aria-pressed", String(!waits));
        this.waits.element.hidden = !waits;
        this.calls.element.hidden = waits !== null;

        table.select(selected);
        drawn.get("table", [within, naming, matches, state.sort], () =>
            table.show(model.costs(shown, true), naming, matches?.frames ?? null, state.sort),
        );
        if (waits)
            drawn.get("waits", [within, naming], () =>
                this.waits.show(waits, within, naming, within !== measure),
            );
        else
            drawn.get("calls", [measure, naming, selected], () =>
                this.calls.show(model.costs(shown, false), measure, naming, selected),
            );
    }
}
