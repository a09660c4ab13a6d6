import { block, element, span } from "../../render/web/dom.js";
import { Refusal, keepToken, keptToken } from "./client.js";
import { entryField, inertText } from "./fields.js";

/** Says what is wrong for as long as it is, and asks for the token. */
export class Notice {
    /** @param {() => void} onToken */
    constructor(onToken) {
        this.element = element("div", { class: "notice", role: "alert" });
        this.shown = "";
        this.isMalformed = false;
        this.lead = span("");
        /** @type {HTMLInputElement} */
        this.field = entryField({ type: "password", "aria-label": "Token" }, (pasted) => {
            this.isMalformed = !keepToken(pasted);
            this.field.value = "";
            if (this.isMalformed) this.askForToken();
            else onToken();
        });
    }

    /** @param {(?Error)[]} errors */
    show(errors) {
        if (errors.some((error) => error instanceof Refusal && error.status === 401))
            return this.askForToken();
        const messages = [...new Set(errors.flatMap((error) => (error ? [inertText(error.message)] : [])))];
        // A screen reader would repeat it, and the user may be copying it.
        if (messages.join() === this.shown && !this.field.isConnected) return;
        this.shown = messages.join();
        this.element.replaceChildren(...messages.map((message) => block("", message)));
    }

    askForToken() {
        const text = `${this.tokenProblem()} Paste the content of smolderd's token file, and press Enter: `;
        if (this.lead.textContent !== text) this.lead.textContent = text;
        if (this.field.isConnected) return;
        this.element.replaceChildren(this.lead, this.field);
        this.field.focus();
    }

    tokenProblem() {
        if (this.isMalformed) return "That is not a token, which is one word of ASCII.";
        if (/^(["'`]).*\1$/.test(keptToken())) return "That token is wrong. Try it without the quotes.";
        return keptToken() ? "That token is wrong." : "This address needs a token.";
    }
}
