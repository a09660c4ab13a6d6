import { element, span } from "../../render/web/dom.js";

/** @type {Record<string, number>} */
const LIST_STEPS = {
    ArrowUp: -1,
    ArrowLeft: -1,
    ArrowDown: 1,
    ArrowRight: 1,
    PageUp: -10,
    PageDown: 10,
    Home: -Infinity,
    End: Infinity,
};

/**
 * Spells out the characters that would reorder the text around them, as the daemon's own text does.
 * @param {string} text
 */
export function inertText(text) {
    return text.replace(
        /\p{Bidi_Control}/gu,
        (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`,
    );
}

/** @param {string} color */
export function colorMark(color) {
    const mark = span("swatch");
    mark.style.background = color;
    return mark;
}

/** @param {string[][]} choices Each is a value and its text. */
export function listOptions(choices) {
    return choices.map(([value, text]) => element("option", { value }, text));
}

/**
 * @param {string} label
 * @param {string[][]} choices
 * @param {(value: string) => void} action
 */
export function choiceList(label, choices, action) {
    const list = element("select", { "aria-label": label }, ...listOptions(choices));
    list.addEventListener("change", () => action(list.value));
    return list;
}

/**
 * Where `key` leads in a list whose first option is its label, or -1 if it is no key for that.
 * @param {HTMLSelectElement} list
 * @param {string} key
 */
function browsedIndex({ options, selectedIndex: at }, key) {
    if (key in LIST_STEPS) return Math.min(Math.max(at + LIST_STEPS[key], 1), options.length - 1);
    if (!/^\S$/.test(key)) return -1;
    const found = [...options].filter(({ index, text }) => index && text.startsWith(key.toLowerCase()));
    return (found.find(({ index }) => index > at) ?? found[0])?.index ?? at;
}

/**
 * A list that shows its label, and acts once on what is chosen. A browser takes each arrow key on a
 * closed list as a choice, so here keys only browse, and Enter chooses.
 * @type {typeof choiceList}
 */
export function actionList(label, choices, action) {
    /** @param {string} value */
    const choose = (value) => {
        list.value = "";
        if (value) action(value);
    };
    const list = choiceList(label, [["", label], ...choices], choose);
    list.options[0].hidden = true;
    list.addEventListener("keydown", (event) => {
        const isPlain = !event.altKey && !event.ctrlKey && !event.metaKey;
        const index = isPlain ? browsedIndex(list, event.key) : -1;
        if (index >= 0) list.selectedIndex = index;
        else if (event.key === "Enter" && list.value) choose(list.value);
        else return choose("");
        event.preventDefault();
    });
    for (const type of ["blur", "pointerdown"]) list.addEventListener(type, () => choose(""));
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
