// The box that says what is under the pointer.
import { byId, element } from "./dom.js";

/** In pixels, from the pointer. */
const TOOLTIP_GAP = 14;

/**
 * It goes below the pointer and to its right, unless that is outside the window.
 * @param {string[]} lines the first is the title
 * @param {MouseEvent} pointer
 */
export function showTooltip([title, ...rest], { clientX, clientY }) {
  const tooltip = byId("tooltip");
  const others = rest.map((line) => element("div", {}, [line]));
  tooltip.replaceChildren(element("div", { class: "name" }, [title]), ...others);
  tooltip.hidden = false;

  const { clientWidth, clientHeight } = document.documentElement;
  const left = Math.min(clientX + TOOLTIP_GAP, clientWidth - tooltip.offsetWidth);
  const fitsBelow = clientY + TOOLTIP_GAP + tooltip.offsetHeight <= clientHeight;
  const top = fitsBelow ? clientY + TOOLTIP_GAP : clientY - TOOLTIP_GAP - tooltip.offsetHeight;
  tooltip.style.left = `${Math.max(0, left)}px`;
  tooltip.style.top = `${Math.max(0, top)}px`;
}

export function hideTooltip() {
  byId("tooltip").hidden = true;
}
