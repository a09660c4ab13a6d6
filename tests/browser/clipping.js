/** A phone, a small laptop's half, and a desktop. */
export const WIDTHS = [390, 900, 1440];

/**
 * The texts with a digit in them that the window or an element around them cuts off. Text that scrolling
 * up or down would show is whole. What matches `exempt` may be cut.
 */
export function clippedFigures(page, exempt = ".name, .origin") {
    return page.evaluate((exempt) => {
        const isCut = (text, parent) => {
            let mayScroll = false;
            for (let holder = parent; holder; holder = holder.parentElement) {
                const { overflowX, overflowY, position } = getComputedStyle(holder);
                const { left, right, top, bottom } = holder.getBoundingClientRect();
                const clips = holder.localName === "svg" || overflowX !== "visible";
                mayScroll ||= overflowY === "auto";
                if (clips && (text.left < left - 1 || text.right > right + 1)) return true;
                if (clips && !mayScroll && (text.top < top - 2 || text.bottom > bottom + 2)) return true;
                if (position === "fixed") break;
            }
            // An SVG has its own width, which the window scrolls.
            return document.body !== null && (text.left < -1 || text.right > innerWidth + 1);
        };
        const clipped = [];
        const texts = document.createTreeWalker(document.documentElement, NodeFilter.SHOW_TEXT);
        while (texts.nextNode()) {
            const { data, parentElement } = texts.currentNode;
            if (!/\d/.test(data) || parentElement.closest(exempt)) continue;
            const range = document.createRange();
            range.selectNode(texts.currentNode);
            const lines = [...range.getClientRects()].filter(({ width }) => width > 0);
            if (lines.some((line) => isCut(line, parentElement))) clipped.push(data);
        }
        return clipped;
    }, exempt);
}
