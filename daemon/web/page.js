import { block, element } from "../../render/web/dom.js";
import { mountViewer } from "../../render/web/viewer.js";
import { Chart } from "./chart.js";
import { Loader, Refusal, ask, askViewerData, hasToken, inFormat, keepToken } from "./client.js";
import { Controls, DOWNLOAD_EXTENSIONS, entryField } from "./controls.js";
import { profileQuery, readLink, timelineQuery, writeLink } from "./link.js";
import { parseStretch, pinnedTimes, stretchOf, stretchText } from "./times.js";
import { LayerColors, Usage } from "./usage.js";

/** @import { Link } from "./link.js" */
/** @import { Stretch } from "./times.js" */

/**
 * What the page uses of /v1/status.
 * @typedef {object} DaemonStatus
 * @property {string} now
 * @property {string} target
 * @property {boolean} target_exited
 * @property {boolean} sampling
 * @property {{covered: {start: string}[], problem: ?string}} history
 * @property {{name: string, began: string, summary: string}[]} incidents
 */

const INCIDENT_MARGIN = 5 * 60_000;
const SHORTEST_REFRESH = 5000;

/** Every action changes the link, and update() makes the page follow it. */
export class Page {
    constructor() {
        this.link = readLink();
        /** @type {?DaemonStatus} */
        this.status = null;
        /** @type {?Usage} */
        this.usage = null;
        /** @type {?ReturnType<typeof mountViewer>} */
        this.viewer = null;
        this.palette = new LayerColors();
        this.picksBaseline = false;
        this.loadedAt = 0;
        this.isCutOff = false;

        /** @type {Controls} */
        this.controls = new Controls(this);
        /** @type {Chart} */
        this.chart = new Chart(
            (stretch, isBaseline) => this.select(stretch, isBaseline),
            (cpu) => this.addFilter(`cpu=${cpu}`),
        );
        this.notice = element("div", { class: "notice", role: "alert" });
        this.report = element("pre", { class: "report", role: "region", "aria-label": "Report" });
        this.graph = element("main");
        // The viewer's class brings its colours and controls.
        const { above, below } = this.controls;
        this.top = block(
            "smolder-viewer timeline",
            above,
            this.chart.element,
            below,
            this.notice,
            this.report,
        );
        document.body.append(this.top, this.graph);

        this.timelineLoader = new Loader(this.chart.element, (error) => {
            this.usage = null;
            this.isCutOff = !(error instanceof Refusal && error.status < 500);
            this.complain(error);
            this.render();
        });
        this.profileLoader = new Loader(this.graph, (error) => {
            this.viewer?.destroy();
            this.viewer = null;
            this.report.textContent = "";
            this.complain(error);
        });
        this.systemDark = matchMedia("(prefers-color-scheme: dark)");
        this.systemDark.addEventListener("change", () => this.render());
        addEventListener("hashchange", () => this.update());
        setInterval(() => this.refresh(), 1000);
        this.update();
    }

    /** @param {Partial<Link>} changes */
    change(changes) {
        writeLink(changes);
        this.picksBaseline = false;
        this.update();
    }

    update() {
        const link = (this.link = readLink());
        this.notice.replaceChildren();
        this.render();
        this.timelineLoader.run(timelineQuery(link), (signal) => this.loadTimeline(signal));
        this.profileLoader.run(profileQuery(link), (signal) => this.loadProfile(signal));
    }

    /** A timeline that ends now follows the clock, the more slowly the longer it is. It also outlasts a restart. */
    refresh() {
        const { usage, timelineLoader } = this;
        const isDue = this.isCutOff || (usage && !this.link.until);
        if (!isDue || document.hidden || this.chart.drag || timelineLoader.busy) return;
        const interval = Math.max(
            SHORTEST_REFRESH,
            usage ? (usage.extent.end - usage.extent.start) / 200 : 0,
        );
        if (performance.now() - this.loadedAt < interval) return;
        timelineLoader.forget();
        timelineLoader.run(timelineQuery(this.link), (signal) => this.loadTimeline(signal));
    }

    render() {
        const { link, status, picksBaseline } = this;
        const dark = link.theme === "dark" || (link.theme !== "light" && this.systemDark.matches);
        this.top.dataset.theme = document.documentElement.style.colorScheme = dark ? "dark" : "light";
        this.controls.show();
        this.chart.show(this.usage, {
            range: parseStretch(link.range),
            baseline: parseStretch(link.baseline),
            incidents: (status?.incidents ?? []).map(({ began }) => Date.parse(began)),
            heat: link.heat === "softirq" ? "softirq" : "busy",
            picksBaseline,
        });
    }

    /** @param {AbortSignal} signal */
    async loadTimeline(signal) {
        this.loadedAt = performance.now();
        const queries = [{ path: "v1/status", parameters: [] }, timelineQuery(this.link)];
        const [status, timeline] = await Promise.all(
            queries.map(async (query) => (await ask(query, signal)).json()),
        );
        this.status = status;
        const history = stretchOf({ start: status.history.covered[0]?.start, end: status.now });
        this.usage = new Usage(timeline, this.palette, history);
        const wasCutOff = this.isCutOff;
        this.isCutOff = false;
        if (wasCutOff) this.update();
        else this.render();
    }

    /** @param {AbortSignal} signal */
    async loadProfile(signal) {
        const query = profileQuery(this.link);
        const hasReport = query.path !== "v1/profile";
        const [data, report] = await Promise.all([
            askViewerData(query, signal),
            hasReport ? ask(inFormat(query, "text"), signal).then((answer) => answer.text()) : "",
        ]);
        this.report.textContent = report;
        if (this.viewer) return this.viewer.setData(data);
        this.viewer = mountViewer(this.graph, data, {
            onChange: ({ theme }) => {
                if (theme === this.link.theme) return;
                this.link.theme = theme;
                this.render();
            },
        });
    }

    /** @param {unknown} error */
    complain(error) {
        if (!(error instanceof Refusal && error.status === 401))
            return this.notice.replaceChildren(/** @type {Error} */ (error).message);
        if (this.notice.querySelector("input")) return;
        const field = entryField({ type: "password", "aria-label": "Token" }, (token) => {
            keepToken(token);
            this.timelineLoader.forget();
            this.profileLoader.forget();
            this.update();
        });
        const lead = hasToken() ? "That token is wrong." : "This address needs a token.";
        this.notice.replaceChildren(
            `${lead} Paste the content of smolderd's token file, and press Enter: `,
            field,
        );
        field.focus();
    }

    /** The timeline's times, made absolute, so that it stands still and its link lasts. */
    pinned() {
        return this.usage ? pinnedTimes(this.usage.extent) : {};
    }

    /** @param {{since: string, until: string}} times */
    showTimes(times) {
        this.timelineLoader.forget();
        this.profileLoader.forget();
        this.change({ ...times, range: "", baseline: "", incident: "" });
    }

    /**
     * @param {Stretch} stretch
     * @param {boolean} isBaseline
     */
    select(stretch, isBaseline) {
        const text = stretchText(stretch);
        this.change({
            ...this.pinned(),
            incident: "",
            ...(isBaseline ? { baseline: text } : { range: text, baseline: "" }),
        });
    }

    /** @param {string} filter */
    addFilter(filter) {
        this.change({ only: [...new Set([...this.link.only, filter])] });
    }

    toggleCompare() {
        this.picksBaseline = !this.picksBaseline;
        this.render();
    }

    zoom() {
        const range = parseStretch(this.link.range);
        if (range) this.change(pinnedTimes(range));
    }

    /** Lets the daemon choose the baseline, and puts its choice in the link. */
    async findBaseline() {
        const { range } = this.link;
        const { parameters } = profileQuery({ ...this.link, baseline: "" });
        try {
            const { baseline } = await (await ask({ path: "v1/why", parameters })).json();
            const chosen = stretchOf({ start: baseline.since, end: baseline.until });
            if (range === this.link.range) this.change({ baseline: stretchText(chosen) });
        } catch (error) {
            this.complain(error);
        }
    }

    /** @param {string} name */
    openIncident(name) {
        const began = Date.parse(
            this.status?.incidents.find((incident) => incident.name === name)?.began ?? "",
        );
        const times = pinnedTimes({ start: began - INCIDENT_MARGIN, end: began + INCIDENT_MARGIN });
        this.change({ ...times, incident: name, range: "", baseline: "" });
    }

    /**
     * Through a script, since a plain link could not carry the token.
     * @param {string} format
     */
    async download(format) {
        const { link } = this;
        const start = (parseStretch(link.range) ?? this.usage?.extent)?.start ?? Date.now();
        const stamp = link.incident || new Date(start).toISOString().replace(/[-:]|\.\d+/g, "");
        try {
            const href = URL.createObjectURL(await (await ask(inFormat(profileQuery(link), format))).blob());
            element("a", { href, download: `smolder-${stamp}.${DOWNLOAD_EXTENSIONS[format]}` }).click();
            setTimeout(() => URL.revokeObjectURL(href), 60_000);
        } catch (error) {
            this.complain(error);
        }
    }

    /** @param {HTMLElement} trigger */
    async share(trigger) {
        this.change(this.pinned());
        try {
            await navigator.clipboard.writeText(location.href);
            trigger.textContent = "Copied";
            setTimeout(() => (trigger.textContent = "Copy link"), 2000);
        } catch {
            // Browsers keep the clipboard from plain HTTP, except on localhost.
            this.notice.replaceChildren(`Copy this link: ${location.href}`);
        }
    }
}

export function startPage() {
    return new Page();
}
