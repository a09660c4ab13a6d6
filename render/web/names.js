import { element, span, swatch } from "./dom.js";

/**
 * How frames are named on screen. Links, and what counts as one function, always go by the full name.
 * @typedef {{profile: import("./data.js").Profile, short: boolean}} Naming
 */

/**
 * @param {Naming} naming
 * @param {number} frame
 */
export function frameName({ profile, short }, frame) {
    return (short && profile.shortNames[frame]) || profile.names[frame];
}

/**
 * The length of "std::map<…>::" in "std::map<…>::find(std::string)", which is the first to be cut.
 * A closure's number or Rust's hash says nothing alone, so it stays with the function before it.
 * @param {string} name
 */
export function scopeLength(name) {
    let [length, nesting] = [0, 0];
    for (const { 0: token, index = 0 } of name.matchAll(/::(?!h[\da-f]{16})(?=[\w~])|->|[<([{}\])>]/g)) {
        if (name.startsWith("operator", length)) break;
        if (token === "::" && !nesting) length = index + token.length;
        nesting += Number("<([{".includes(token)) - Number(">)]}".includes(token));
    }
    return length;
}

/**
 * @param {string} name
 * @param {number} room In letters.
 */
export function fitName(name, room) {
    if (name.length <= room) return name;
    const start = Math.min(scopeLength(name), name.length - room + 1);
    const kept = start ? `…${name.slice(start).replace(/^[\udc00-\udfff]/, "")}` : name;
    return kept.length <= room ? kept : `${kept.slice(0, room - 1).replace(/[\ud800-\udbff]$/, "")}…`;
}

/**
 * A function's colour and name, for a row of a list.
 * @param {Naming} naming
 * @param {number} id
 */
export function nameCell(naming, id) {
    const name = frameName(naming, id);
    const cut = scopeLength(name);
    return element(
        "span",
        { class: "name", title: naming.profile.names[id] },
        swatch(naming.profile.colors[id]),
        cut ? span("scope", name.slice(0, cut)) : "",
        span("unscoped", name.slice(cut)),
    );
}
