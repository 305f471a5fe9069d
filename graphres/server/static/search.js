import { get } from "./api.js";
import { counted, empty, entityUrl, h, heading, tag, value } from "./dom.js";

const LIMIT = 50;

export async function search({ params: { q = "" } }) {
  if (!q.trim()) return [heading("Search"), empty("Who are you looking for?", "Type a name, an email, a phone number, a record's ID or a PID above.")];
  const found = await get("search", { q, limit: LIMIT });
  const count = found.length === LIMIT ? `The best ${LIMIT}` : counted(found.length, "entity", "entities");
  return [
    heading(["Search: ", value(q)], h("span.soft", count)),
    found.length ? h("section.card", h("ul.lines", found.map(result))) : empty("Nothing found", "No entity has all those words, even allowing for typos. Try fewer."),
  ];
}

function result(one) {
  const others = Object.values(one.fields).filter((text) => !one.name?.includes(text)).slice(0, 6);
  return h("li",
    h("div.row", h("a.result", { href: entityUrl(one.pid) }, value(one.name ?? one.pid)), one.exact && tag("exact", "green"),
      one.size && tag(counted(one.size, "member")), h("span.mono.soft", one.pid)),
    h("div.soft", others.map((text, at) => [at > 0 && " · ", value(text.slice(0, 80))])));
}
