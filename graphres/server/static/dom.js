// Builds the page. Data only ever becomes text nodes and attribute values, never markup.

const SVG = new Set(["svg", "g", "path", "circle", "rect", "text", "title"]);

export function h(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  const node = SVG.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  const attributes = parts[0]?.constructor === Object ? parts.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(node.style, value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, parts);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false && child !== ""));
  return node;
}

// Isolated, so that right-to-left text cannot reorder what is around it.
export const value = (text) => (text == null ? h("span.soft", "–") : h("bdi", String(text)));
export const number = (n) => n.toLocaleString("en");
export const counted = (n, one, many = one + "s") => `${number(n)} ${n === 1 ? one : many}`;
export const tag = (text, colour = "") => h(`span.tag.${colour}`, text);

export const entityUrl = (ref) => `/entity/${encodeURIComponent(ref)}`;
export const compareUrl = (a, b) => `/compare?${new URLSearchParams({ a, b })}`;
export const link = (ref, text) => h(text ? "a" : "a.mono", { href: entityUrl(ref) }, value(text ?? ref));

export const card = (title, body, ...aside) => h("section.card", h("div.row.apart", h("h2", title), ...aside), body);
export const empty = (title, ...body) => h("section.card.empty", h("h2", title), h("p.soft", ...body));
export const heading = (title, ...aside) => h("div.row.apart", h("h1", title), ...aside);

export function table(columns, rows, kind = "") {
  const cell = (item) => (item?.matches?.("td, th") ? item : typeof item === "number" ? h("td.number", number(item)) : h("td", item));
  const head = columns.length > 0 && h("thead", h("tr", columns.map((name) => h("th", name))));
  return h("div.scroll", h(`table.${kind}`, head, h("tbody", rows.map((row) => h("tr", row.map(cell))))));
}

// Records as columns. A value is marked where it is not the golden one or, with none, where the row has several.
export function sideBySide(records, golden, title = (record) => link(record.ref)) {
  const plain = (text) => text?.toLowerCase();
  const names = [...new Set(records.flatMap((record) => Object.keys(record.fields)))];
  const rows = names.flatMap((name) => {
    const values = records.map((record) => (Object.hasOwn(record.fields, name) ? record.fields[name] : null));
    const kinds = new Set(values.filter(Boolean).map(plain));
    const differs = (text) => text && kinds.size > 1 && plain(text) !== plain(golden?.[name]?.value);
    return kinds.size ? [[h("th", value(name)), ...values.map((text) => h(differs(text) ? "td.differs" : "td", value(text)))]] : [];
  });
  return table(["", ...records.map(title)], rows, "wide");
}

let hiding;
export function toast(text) {
  fill(document.querySelector("#toast"), value(text));
  clearTimeout(hiding);
  hiding = setTimeout(() => fill(document.querySelector("#toast")), 6000);
}

export function go(url) {
  history.pushState(null, "", url);
  refresh();
}

export const refresh = () => dispatchEvent(new PopStateEvent("popstate"));

export const submit = (action) => (event) => {
  event.preventDefault();
  action(Object.fromEntries(new FormData(event.target)));
};

// Three decimal places, as the server writes a probability in a sentence. Only certainty is 0.000 or 1.000.
export const probability = (p) => (p > 0 && p < 1 ? Math.min(Math.max(p, 0.001), 0.999) : p).toFixed(3);
