import { block, button, element, span, swatch } from "../../render/web/dom.js";
import { describeStretch, localTime, parseStretch } from "./times.js";

/** @import { Link } from "./link.js" */
/** @import { Page } from "./page.js" */

const RECENT_RANGES = ["5m", "15m", "1h", "6h", "1d", "7d"];
const STACK_LABELS = ["unit", "context", "container", "pod", "cgroup", "pid", "thread", "softirq", "cpu"];

/** @type {Record<string, string>} */
export const DOWNLOAD_EXTENSIONS = {
    html: "html",
    svg: "svg",
    pprof: "pb.gz",
    folded: "folded",
    text: "txt",
    tree: "tree.txt",
    json: "json",
    smol: "smol",
};

/**
 * @param {string} label
 * @param {string[][]} choices Each is a value and its text.
 * @param {(value: string) => void} action
 */
function choiceList(label, choices, action) {
    const options = choices.map(([value, text]) => element("option", { value }, text));
    const list = element("select", { "aria-label": label }, ...options);
    list.addEventListener("change", () => action(list.value));
    return list;
}

/**
 * A list that shows its label, and acts once on what is chosen.
 * @type {typeof choiceList}
 */
function actionList(label, choices, action) {
    const list = choiceList(label, [["", label], ...choices], (value) => {
        list.value = "";
        action(value);
    });
    list.options[0].hidden = true;
    return list;
}

/**
 * @param {Record<string, string>} attributes
 * @param {(text: string) => void} action Runs on Enter.
 */
export function entryField(attributes, action) {
    const field = element("input", { spellcheck: "false", autocomplete: "off", ...attributes });
    field.addEventListener("keydown", (event) => {
        if (event.key === "Enter" && !event.isComposing) action(field.value.trim());
    });
    return field;
}

/** The bars above and below the chart. */
export class Controls {
    /** @param {Page} page */
    constructor(page) {
        this.page = page;
        this.target = span("description muted");
        this.recent = RECENT_RANGES.map((since) =>
            button(since, `Follow the last ${since}`, () => page.showTimes({ since, until: "" })),
        );
        const title = "Such as 2h, 03:12 or yesterday 23:00, in the host's time zone";
        const applyTimes = () => page.showTimes({ since: this.since.value, until: this.until.value });
        /** @type {HTMLInputElement} */
        this.since = entryField({ "aria-label": "Since", class: "time", title }, applyTimes);
        /** @type {HTMLInputElement} */
        this.until = entryField(
            { "aria-label": "Until", class: "time", title, placeholder: "now" },
            applyTimes,
        );
        this.incidents = span("incidents");
        this.shown = { times: "", incidents: "", key: "" };

        const labels = [["comm", "By process"], ...STACK_LABELS.map((key) => [key, `By ${key}`])];
        this.by = choiceList("Stack by", labels, (by) => page.change({ by }));
        const measures = ["busy", "softirq"].map((measure) => [measure, `Heat: ${measure}`]);
        this.heat = choiceList("Heat map", measures, (heat) => page.change({ heat }));
        /** @type {HTMLInputElement} */
        this.filter = entryField(
            { "aria-label": "Filter", class: "filter", placeholder: "Filter, as in comm=nginx*" },
            (text) => {
                this.filter.value = "";
                if (text) page.addFilter(/^\w+!?=/.test(text) ? text : `${page.link.by}=*${text}*`);
            },
        );
        this.key = span("chart-key");

        this.selection = span("description");
        this.why = button("What changed?", "Compare with a calm stretch before", () => page.findBaseline());
        this.compare = button("Compare with…", "Drag over a baseline. Shift-drag does the same.", () =>
            page.toggleCompare(),
        );
        this.zoom = button("Zoom in", "Fill the timeline with the selection", () => page.zoom());
        this.clear = button("Clear", "Select nothing", () =>
            page.change({ range: "", baseline: "", incident: "" }),
        );
        const formats = Object.keys(DOWNLOAD_EXTENSIONS).map((format) => [format, format]);
        const download = actionList("Download", formats, (format) => page.download(format));
        const share = button("Copy link", "Copy a link to these very times", () => page.share(share));

        const heading = [element("h1", {}, "Smolder"), this.target, this.incidents];
        this.above = element(
            "header",
            {},
            block("controls", ...heading, ...this.recent, this.since, span("muted", "to"), this.until),
            block("controls", this.by, this.heat, this.filter, this.key),
        );
        const actions = [this.why, this.compare, this.zoom, this.clear, download, share];
        this.below = block("controls selection", this.selection, ...actions);
    }

    show() {
        const { link, status, picksBaseline } = this.page;
        const problem = status && (status.history.problem ?? (status.sampling ? "" : "not sampling"));
        this.target.textContent = [status?.target, status?.target_exited && "exited", problem]
            .filter(Boolean)
            .join(" · ");
        this.recent.forEach((choice, i) =>
            choice.setAttribute("aria-pressed", String(!link.until && link.since === RECENT_RANGES[i])),
        );
        if (this.isNew("times", [link.since, link.until]))
            [this.since.value, this.until.value] = [link.since, link.until];
        this.by.value = link.by;
        this.heat.value = link.heat;
        this.showIncidents();
        this.showKey();
        this.selection.textContent = this.describeSelection();
        this.why.disabled = this.compare.disabled = this.zoom.disabled = !parseStretch(link.range);
        this.compare.setAttribute("aria-pressed", String(picksBaseline));
        this.clear.disabled = !link.range && !link.incident;
    }

    /**
     * A refresh must not disturb what is being typed, or a list that is open.
     * @param {"times" | "incidents" | "key"} part
     * @param {unknown} content
     */
    isNew(part, content) {
        const before = this.shown[part];
        this.shown[part] = JSON.stringify(content);
        return this.shown[part] !== before;
    }

    showIncidents() {
        const choices = (this.page.status?.incidents ?? [])
            .toSorted((a, b) => b.began.localeCompare(a.began))
            .map(({ name, began, summary }) => [name, `${localTime(Date.parse(began))}  ${summary}`]);
        if (!this.isNew("incidents", choices)) return;
        const list = actionList(`Incidents (${choices.length})`, choices, (name) =>
            this.page.openIncident(name),
        );
        list.disabled = !choices.length;
        this.incidents.replaceChildren(list);
    }

    showKey() {
        const { page } = this;
        const { only } = page.link;
        const layers = (page.usage?.layers ?? []).map(({ label, filter, color }) => ({
            label,
            filter,
            color,
        }));
        const isIncomplete = Boolean(page.usage?.incomplete.length);
        if (!this.isNew("key", [only, layers, isIncomplete])) return;
        const chips = only.map((filter) => {
            const remove = () => page.change({ only: only.filter((other) => other !== filter) });
            const chip = button("", "Remove this filter", remove);
            chip.append(span("name", filter), " ×");
            chip.className = "chip";
            return chip;
        });
        const entries = layers.map(({ label, filter, color }) => {
            const entry = button("", "Show only this", () => filter && page.addFilter(filter));
            entry.append(swatch(color), span("name", label));
            entry.className = "layer";
            entry.disabled = !filter;
            return entry;
        });
        const hatching = span("hatching-key", span("hatching"), "incomplete: more ran than is drawn");
        this.key.replaceChildren(...chips, ...entries, ...(isIncomplete ? [hatching] : []));
    }

    describeSelection() {
        const { link, picksBaseline } = this.page;
        const [range, baseline] = [parseStretch(link.range), parseStretch(link.baseline)];
        if (link.incident) return `Incident ${link.incident}, as it was saved`;
        if (!range) return "Drag over the timeline to see the flame graph of a range.";
        if (picksBaseline) return "Now drag over the baseline.";
        const rest = baseline
            ? `, compared with ${describeStretch(baseline)}`
            : ". Shift-drag a second range to compare.";
        return describeStretch(range) + rest;
    }
}
