import { parseStretch, stretchParameters } from "./times.js";

/**
 * What the page shows. It lives in the URL's fragment, beside the viewer's keys. docs/web.md lists both.
 * @typedef {ReturnType<typeof readLink>} Link
 */

const LINK_DEFAULTS = {
    since: "15m",
    until: "",
    by: "comm",
    heat: "busy",
    range: "",
    baseline: "",
    incident: "",
};

export function readLink() {
    const parameters = new URLSearchParams(location.hash.slice(1));
    const entries = Object.entries(LINK_DEFAULTS).map(([key, value]) => [key, parameters.get(key) || value]);
    return {
        .../** @type {typeof LINK_DEFAULTS} */ (Object.fromEntries(entries)),
        only: parameters.getAll("only"),
        theme: parameters.get("theme") ?? "auto",
    };
}

/**
 * Makes a step that Back undoes.
 * @param {Partial<Link>} changes
 */
export function writeLink(changes) {
    const parameters = new URLSearchParams(location.hash.slice(1));
    for (const [key, value] of Object.entries(changes)) {
        parameters.delete(key);
        for (const item of [value].flat()) if (item) parameters.append(key, item);
    }
    const url = new URL(location.href);
    url.hash = parameters.toString();
    if (url.href !== location.href) history.pushState(null, "", url);
}

/** @param {Link} link */
function viewParameters({ by, only }) {
    return [["by", by], ...only.map((filter) => ["only", filter])];
}

/** @param {Link} link */
function timeParameters({ since, until }) {
    return [["since", since], ...(until ? [["until", until]] : [])];
}

/** @param {Link} link */
export function timelineQuery(link) {
    return { path: "v1/timeline", parameters: [...timeParameters(link), ...viewParameters(link)] };
}

/**
 * The profile below the timeline. With no selection, it is that of the whole timeline.
 * @param {Link} link
 */
export function profileQuery(link) {
    const view = viewParameters(link);
    if (link.incident) return { path: "v1/incident", parameters: [["name", link.incident], ...view] };
    const range = parseStretch(link.range);
    const baseline = parseStretch(link.baseline);
    const period = range ? stretchParameters(range) : timeParameters(link);
    if (!baseline) return { path: "v1/profile", parameters: [...period, ...view] };
    return { path: "v1/why", parameters: [...period, ...stretchParameters(baseline, "baseline-"), ...view] };
}
