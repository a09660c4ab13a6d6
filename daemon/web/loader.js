import { Refusal } from "./client.js";

/** Fills a part of the page. A new load cancels the last, so that a slow answer never replaces a newer one. */
export class Loader {
    /**
     * @param {HTMLElement[]} regions Marked as busy during a load, and as stale while they show other inputs.
     * @param {() => void} onEnd
     */
    constructor(regions, onEnd) {
        this.regions = regions;
        this.onEnd = onEnd;
        this.controller = new AbortController();
        this.key = "";
        this.isDue = false;
        this.isStale = true;
        /** @type {?Promise<void>} */
        this.running = null;
        /** @type {?Error} */
        this.error = null;
    }

    /**
     * @param {unknown} inputs Nothing is loaded if they are the same as last time, unless it is due.
     * @param {(signal: AbortSignal) => Promise<void>} load
     */
    run(inputs, load) {
        const key = JSON.stringify(inputs);
        if (key === this.key && !this.isDue) return;
        if (key !== this.key) [this.isStale, this.error] = [true, null];
        [this.key, this.isDue] = [key, false];
        this.controller.abort();
        const { signal } = (this.controller = new AbortController());
        /** @param {?Error} error */
        const end = (error) => {
            if (signal.aborted) return;
            [this.running, this.error] = [null, error];
            this.isStale &&= error !== null;
            this.mark();
            this.onEnd();
        };
        this.running = load(signal).then(() => end(null), end);
        this.mark();
    }

    /** @param {unknown} inputs Another way to ask for what is shown, which then needs no load. */
    rename(inputs) {
        this.key = JSON.stringify(inputs);
    }

    /** Waits for the latest load, and throws its error if that left nothing to show. */
    async finished() {
        while (this.running) await this.running;
        if (this.isStale) throw this.error;
    }

    /** Whether the last load failed for a reason that passes. */
    mayRetry() {
        return !this.running && this.error instanceof Refusal && [0, 401, 503].includes(this.error.status);
    }

    mark() {
        for (const region of this.regions) {
            region.setAttribute("aria-busy", String(this.running !== null));
            region.classList.toggle("stale", this.isStale);
        }
    }
}
