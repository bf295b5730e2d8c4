// Everything goes into the page as text, never as markup.

export const byId = (id) => document.getElementById(id);

/** A tag may carry a class, as in "p.note". */
export function element(tag, ...children) {
  const [name, className] = tag.split(".");
  const node = document.createElement(name);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

/** page.js acts on a button's data: `changes` or `cure`, which hold settings; `line`; or `choose`. */
export function button(label, data) {
  const node = Object.assign(element("button", label), { type: "button" });
  Object.assign(node.dataset, data);
  return node;
}

export const terms = (pairs) =>
  Object.entries(pairs).map(([name, value]) => element("div", element("dt", name), element("dd", value)));

export const fill = (id, children) => byId(id).replaceChildren(...children);

// A needless write would move the caret, or make a screen reader repeat itself.
export function set(node, properties) {
  for (const [name, value] of Object.entries(properties)) if (node[name] !== value) node[name] = value;
}

export const write = (id, textContent) => set(byId(id), { textContent });
export const show = (id, shown) => set(byId(id), { hidden: !shown });

/** Skips a drawing whose inputs are as they were, which keeps the focus and the scroll in it. */
export function whenChanged(draw) {
  let last;
  return (...inputs) => {
    if (last?.every((input, i) => input === inputs[i])) return;
    last = inputs;
    draw(...inputs);
  };
}

export const control = (name) => byId("form").querySelector(`[name="${CSS.escape(name)}"]`);
export const valueOf = (input) => (input.type === "checkbox" && !input.checked ? "" : input.value);

export function download(blob, name) {
  const link = Object.assign(element("a"), { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
