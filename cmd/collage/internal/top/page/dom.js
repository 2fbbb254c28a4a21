// Peers' text reaches the page only as text nodes and attribute values, which are never parsed.

// Control characters are spelled out: some would turn the text around them.
export const safe = (text) => String(text).replace(/[\p{Cc}\p{Cf}]/gu, (c) => `\\u{${c.codePointAt(0).toString(16)}}`);

export function el(tag, className, ...children) {
  const e = document.createElement(tag);
  e.className = className;
  e.append(...children.map((c) => (c instanceof Node ? c : safe(c))));
  return e;
}

export function withAttributes(e, attributes) {
  for (const [name, value] of Object.entries(attributes)) e.setAttribute(name, value);
  return e;
}

export const shape = (tag, attributes) => withAttributes(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes);

// keyed marks an element as the one that stands for the same thing in each update.
export const keyed = (key, e) => withAttributes(e, { "data-key": key });

const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

// update makes parent's children equal to fresh ones, and touches only what differs.
// So focus, scrolling and selections stay.
export function update(parent, fresh) {
  const old = Map.groupBy(parent.childNodes, identity);
  const nodes = fresh.map((node) => {
    const kept = old.get(identity(node))?.shift();
    if (kept) copy(node, kept);
    return kept ?? node;
  });
  for (const unused of [...old.values()].flat()) unused.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function copy(from, to) {
  if (from.nodeType === Node.TEXT_NODE) {
    if (to.data !== from.data) to.data = from.data;
    return;
  }
  for (const { name, value } of from.attributes) {
    if (to.getAttribute(name) !== value) to.setAttribute(name, value);
  }
  update(to, [...from.childNodes]);
}
