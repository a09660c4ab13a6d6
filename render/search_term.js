// What a search term matches, in the SVG and in the viewer alike. ASCII only, as the SVG's script is.

/**
 * With "auto", case counts unless the term would then match nothing.
 * @typedef {"auto" | "match" | "ignore"} CaseRule
 */

/**
 * Names are full of brackets and stars, so a term also matches as plain text: pasting a name finds it.
 * @param {string} term
 * @param {string} flags
 */
function compileTerm(term, flags) {
    const literal = term.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    try {
        return new RegExp(`${new RegExp(term).source}|${literal}`, flags);
    } catch {
        return new RegExp(literal, flags);
    }
}

/**
 * Flags the names that match, in full or in short. The first name is the root's, which never does.
 * @param {string} term
 * @param {CaseRule} caseRule
 * @param {string[]} names
 * @param {string[]} shortNames Empty or missing where a name has no shorter form.
 * @returns {Uint8Array}
 */
export function matchNames(term, caseRule, names, shortNames) {
    const pattern = compileTerm(term, caseRule === "ignore" ? "i" : "");
    const flags = new Uint8Array(names.length);
    for (let i = 1; i < names.length; i++)
        flags[i] = +(pattern.test(names[i]) || (!!shortNames[i] && pattern.test(shortNames[i])));
    return caseRule === "auto" && !flags.includes(1) ? matchNames(term, "ignore", names, shortNames) : flags;
}
