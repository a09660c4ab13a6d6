/**
 * Makes an element. Strings become text nodes, so no name from a profile is ever parsed as markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {(Node | string)[]} children
 */
export function element(tag, attributes = {}, ...children) {
    const made = document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    made.append(...children);
    return made;
}

/**
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function span(className, ...children) {
    return element("span", { class: className }, ...children);
}

/**
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function block(className, ...children) {
    return element("div", { class: className }, ...children);
}

/**
 * @param {string} label
 * @param {string} title
 * @param {() => void} action
 */
export function button(label, title, action) {
    const made = element("button", { type: "button", title }, label);
    made.addEventListener("click", action);
    return made;
}

/** @param {number} rgb */
export function cssColor(rgb) {
    return `#${rgb.toString(16).padStart(6, "0")}`;
}

/** @param {number} rgb */
export function swatch(rgb) {
    const made = span("swatch");
    made.style.background = cssColor(rgb);
    return made;
}

/**
 * Fills a share of the element's background.
 * @param {HTMLElement} target
 * @param {number} share
 */
export function withBar(target, share) {
    target.classList.add("bar");
    target.style.setProperty("--share", `${Math.min(Math.abs(share) || 0, 1) * 100}%`);
    return target;
}
