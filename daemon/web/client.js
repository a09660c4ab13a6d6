const TOKEN_KEY = "smolder-token";
const TOKEN_PATTERN = /^[!-~]+$/;

/** @typedef {{path: string, parameters: string[][]}} Query */

/** A request that gave no result. The daemon's own messages say what is wrong, and then the remedy. */
export class Refusal extends Error {
    /**
     * @param {number} status 0 if there was no answer.
     * @param {string} message
     */
    constructor(status, message) {
        super(message);
        this.status = status;
    }
}

export function noAnswer() {
    return new Refusal(0, "smolderd does not answer. Check it, and the tunnel if any.");
}

/**
 * The token lasts as long as the tab, and never enters a URL. Returns false if `pasted` cannot be one.
 * @param {string} pasted
 */
export function keepToken(pasted) {
    // A token is ASCII, so what a chat or an editor put around it is no part of it.
    const token = pasted.replace(/^[^!-~]+|[^!-~]+$/g, "");
    if (TOKEN_PATTERN.test(token)) sessionStorage.setItem(TOKEN_KEY, token);
    return TOKEN_PATTERN.test(token);
}

/** Or "". Anything else in a header would make every request throw. */
export function keptToken() {
    const token = sessionStorage.getItem(TOKEN_KEY) ?? "";
    return TOKEN_PATTERN.test(token) ? token : "";
}

/**
 * Paths are relative, so that the page also works below a proxy's prefix.
 * @param {Query} query
 * @param {AbortSignal} [signal]
 */
export async function ask({ path, parameters }, signal) {
    const headers = new Headers(keptToken() ? { Authorization: `Bearer ${keptToken()}` } : {});
    const search = parameters.map((pair) => pair.map(encodeURIComponent).join("=")).join("&");
    let response, body;
    try {
        response = await fetch(`${path}?${search}`, { headers, signal });
        body = await response.blob();
    } catch {
        throw noAnswer();
    }
    if (!response.ok) throw new Refusal(response.status, (await body.text()).trim());
    return body;
}

/**
 * @param {Query} query
 * @param {AbortSignal} [signal]
 */
export async function askText(query, signal) {
    const text = await (await ask(query, signal)).text();
    signal?.throwIfAborted();
    return text;
}

/**
 * @param {Query} query
 * @param {AbortSignal} [signal]
 */
export async function askJson(query, signal) {
    return JSON.parse(await askText(query, signal));
}

/**
 * @param {Query} query
 * @param {string} format
 * @returns {Query}
 */
export function inFormat({ path, parameters }, format) {
    return { path, parameters: [...parameters, ["format", format]] };
}

/**
 * The viewer's data has no format of its own, so it is taken out of the HTML one.
 * @param {Query} query
 * @param {AbortSignal} signal
 * @returns {Promise<import("../../render/web/data.js").ViewerData>}
 */
export async function askViewerData(query, signal) {
    const html = await askText(inFormat(query, "html"), signal);
    const start = html.indexOf(">", html.indexOf(' id="profile"')) + 1;
    return JSON.parse(html.slice(start, html.indexOf("</", start)));
}
