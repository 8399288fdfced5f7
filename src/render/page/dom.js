// Finds and makes elements. Text only ever enters the page as text nodes, so that a name from a
// module can never become markup.

/** @typedef {Record<string, string | number>} Attributes */
/** @typedef {(Node | string)[]} Children */

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

/**
 * An element that is known to be in the page.
 * @param {string} id
 * @returns {HTMLElement}
 */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * An input, a menu or a button that is known to be in the page.
 * @param {string} id
 * @returns {HTMLInputElement}
 */
export function controlById(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/**
 * Makes an HTML element.
 * @param {string} tag
 * @param {Attributes} [attributes]
 * @param {Children} [children]
 * @returns {HTMLElement}
 */
export function element(tag, attributes = {}, children = []) {
  const node = document.createElement(tag);
  fillElement(node, attributes, children);
  return node;
}

/**
 * Makes an SVG element.
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Children} [children]
 * @returns {SVGElement}
 */
export function shape(tag, attributes, children = []) {
  const node = document.createElementNS(SVG_NAMESPACE, tag);
  fillElement(node, attributes, children);
  return node;
}

/**
 * @param {Element} node
 * @param {Attributes} attributes
 * @param {Children} children
 */
function fillElement(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    node.setAttribute(name, String(value));
  }
  // One at a time, since a table may have more rows than a call may have arguments.
  for (const child of children) {
    node.append(child);
  }
}
