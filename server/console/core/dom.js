// Describes elements, and makes the document match the description.
//
// A string only ever becomes a text node or an attribute's value. An element that is described again is kept, and
// with it the focus, the selection and the scroll position.

/** @typedef {Record<string, any>} Props Attributes, `on…` handlers, `value`, `checked`, `key`, and `css` for styles. */
/** @typedef {{tag: string, props: Props, children: Child[]}} View */
/** @typedef {View | string | number | null | undefined | false | Children} Child */
/** @typedef {{[Symbol.iterator](): Iterator<Child>, length: number, flat: unknown}} Children An array of them. */
/** @typedef {{node: Text | HTMLElement | SVGElement, props: Props, children: Map<string, Drawn>}} Drawn */

const SVG = "http://www.w3.org/2000/svg";

/**
 * @param {string} name A tag with its classes, such as `p.note`.
 * @param {Props | null} [props]
 * @param {...Child} children
 * @returns {View}
 */
export function h(name, props, ...children) {
  const [tag, ...classes] = name.split(".");
  if (props?.class) classes.push(props.class);
  return { tag, props: { ...props, class: classes.join(" ") || null }, children };
}

/**
 * Returns the function that draws into `node`.
 * @param {HTMLElement} node
 */
export function mount(node) {
  /** @type {Drawn} */
  const root = { node, props: {}, children: new Map() };
  node.replaceChildren();
  return (/** @type {Child} */ view) => drawChildren(root, [view]);
}

/**
 * A child without a key is known by its place. Absent ones count, so that one that appears shifts no other.
 * @param {Children} children
 * @param {string} path
 * @param {Map<string, View | string>} found
 */
function identify(children, path, found) {
  let place = 0;
  for (const child of children) {
    place += 1;
    if (child === null || child === undefined || child === false) continue;
    if (typeof child !== "object") found.set(`${path}${place}`, String(child));
    else if ("tag" in child) found.set(`${path}${child.props.key ?? place}:${child.tag}`, child);
    else identify(child, `${path}${place}/`, found);
  }
  return found;
}

/** @param {Drawn} parent @param {Child[]} children */
function drawChildren(parent, children) {
  const wanted = identify(children, "", new Map());
  for (const [key, { node }] of parent.children) {
    if (wanted.has(key)) continue;
    node.remove();
    parent.children.delete(key);
  }
  let next = parent.node.firstChild;
  for (const [key, view] of wanted) {
    const drawn = parent.children.get(key) ?? { node: create(view, parent.node), props: {}, children: new Map() };
    parent.children.set(key, drawn);
    update(drawn, view);
    if (drawn.node === next) next = next.nextSibling;
    else parent.node.insertBefore(drawn.node, next);
  }
}

/** @param {View | string} view @param {Node} parent */
function create(view, parent) {
  if (typeof view === "string") return document.createTextNode(view);
  const isSvg = view.tag === "svg" || parent instanceof SVGElement;
  return isSvg ? document.createElementNS(SVG, view.tag) : document.createElement(view.tag);
}

/** @param {Drawn} drawn @param {View | string} view */
function update(drawn, view) {
  const { node } = drawn;
  if (node instanceof Text || typeof view === "string") {
    if (node.nodeValue !== view) node.nodeValue = String(view);
    return;
  }
  // A `select` takes its value only once it has its options.
  drawChildren(drawn, view.children);
  for (const name in { ...drawn.props, ...view.props }) {
    const value = view.props[name];
    if (name === "value" || name === "checked" || name.startsWith("on")) {
      if (Reflect.get(node, name) !== value) Reflect.set(node, name, value);
    } else if (name === "css") {
      // The server's policy forbids the `style` attribute, but not the object model.
      for (const property in value) node.style.setProperty(property, value[property]);
    } else if (name !== "key" && (value ?? null) !== (drawn.props[name] ?? null)) {
      if (value === null || value === undefined || value === false) node.removeAttribute(name);
      else node.setAttribute(name, value);
    }
  }
  drawn.props = view.props;
}
