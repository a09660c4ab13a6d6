const TOKEN_KEY = "smolder-token";

/** @typedef {{path: string, parameters: string[][]}} Query */

/** An answer that is not 200. Its message is the daemon's own: what is wrong, and then the remedy. */
export class Refusal extends Error {
    /**
     * @param {number} status
     * @param {string} message
     */
    constructor(status, message) {
        super(message);
        this.status = status;
    }
}

/**
 * The token lasts as long as the tab, and never enters a URL.
 * @param {string} token
 */
export function keepToken(token) {
    sessionStorage.setItem(TOKEN_KEY, token);
}

export function hasToken() {
    return Boolean(sessionStorage.getItem(TOKEN_KEY));
}

/**
 * Paths are relative, so that the page also works below a proxy's prefix.
 * @param {Query} query
 * @param {AbortSignal} [signal]
 */
export async function ask({ path, parameters }, signal) {
    const headers = new Headers();
    if (hasToken()) headers.set("Authorization", `Bearer ${sessionStorage.getItem(TOKEN_KEY)}`);
    const search = parameters.map((pair) => pair.map(encodeURIComponent).join("=")).join("&");
    const response = await fetch(`${path}?${search}`, { headers, signal }).catch((error) => {
        throw signal?.aborted
            ? error
            : new Error("smolderd does not answer. Check it, and the tunnel if any.");
    });
    if (!response.ok) throw new Refusal(response.status, (await response.text()).trim());
    return response;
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
    const html = await (await ask(inFormat(query, "html"), signal)).text();
    const start = html.indexOf(">", html.indexOf(' id="profile"')) + 1;
    return JSON.parse(html.slice(start, html.indexOf("</", start)));
}

/** Runs one load at a time: a new one cancels the last, so that a slow answer never replaces a newer one. */
export class Loader {
    /**
     * @param {HTMLElement} region Marked as busy meanwhile.
     * @param {(error: Error) => void} onError
     */
    constructor(region, onError) {
        this.region = region;
        this.onError = onError;
        this.controller = new AbortController();
        this.key = "";
        this.busy = false;
    }

    /**
     * @param {unknown} inputs Nothing is loaded if they are the same as last time.
     * @param {(signal: AbortSignal) => Promise<void>} load
     */
    async run(inputs, load) {
        const key = JSON.stringify(inputs);
        if (key === this.key) return;
        this.key = key;
        this.controller.abort();
        const { signal } = (this.controller = new AbortController());
        this.setBusy(true);
        try {
            await load(signal);
        } catch (error) {
            if (signal.aborted) return;
            this.forget();
            this.onError(/** @type {Error} */ (error));
        }
        if (!signal.aborted) this.setBusy(false);
    }

    forget() {
        this.key = "";
    }

    /** @param {boolean} busy */
    setBusy(busy) {
        this.busy = busy;
        this.region.setAttribute("aria-busy", String(busy));
    }
}
