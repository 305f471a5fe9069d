import { download, get } from "./api.js";
import { bars } from "./charts.js";
import { decisionTable } from "./decisions.js";
import { card, compareUrl, counted, entityUrl, h, heading, link, probability, sideBySide, table, tag, value } from "./dom.js";
import { memberGraph } from "./members.js";

const COLOURS = { new: "green", merged: "blue", split: "amber", retired: "red", restored: "violet" };
const REFERENCES = 25;

export async function entity({ ref, signal }) {
  const page = await get("entity", { ref });
  const pid = page.pid ?? page.household_pid;
  if (pid && pid !== ref && !signal.aborted) history.replaceState(null, "", entityUrl(pid));
  const isEntity = page.level === "entity" && page.status === "active";
  const isHousehold = page.level === "household" && page.status === "active";
  const title = page.name ?? (isHousehold ? "Household" : pid ?? ref);

  const head = [
    h("div",
      heading(value(title), page.status !== "retired" && h("div.row",
        isEntity && h("a.button", { href: compareUrl(pid, "") }, "Compare with…"),
        h("button", { onclick: () => download(`${pid ?? "graph"}.graphml`, "graphml", { ref }) }, "GraphML"))),
      h("p.row", pid && h("span.mono", { id: "pid" }, pid),
        page.status !== "active" && tag(page.status, "red"),
        isEntity && [tag(value(page.type), "blue"), tag(counted(page.size, "member"))],
        isEntity && page.confidence !== null && tag(`confidence ${probability(page.confidence)}`),
        page.rank && tag(`rank ${page.rank.toPrecision(3)}`, "violet"),
        isHousehold && tag(counted(page.size, "person", "people")),
        "consent" in page && tag(`consent: ${page.consent ?? "not given"}`, { yes: "green", no: "red" }[page.consent]))),
    page.redirected_from?.length > 0 && h("div.notice", h("span.mono", ref), " was merged, and now leads here."),
    page.status === "retired" && h("div.notice", "No entity holds this PID now. It will never be given to anyone else."),
    page.reason && h("div.notice", "This identifier is in no group: ", value(page.reason), "."),
    page.decisions.some((one) => one.waiting) && h("div.notice", "A decision about this entity is waiting for the next run."),
  ];
  if (page.status === "retired") return [head, timeline(page, pid)];

  const side = [isEntity && golden(page), household(page, pid, isHousehold), pid && timeline(page, pid)].filter(Boolean);
  const graph = page.graph ? card("Graph", memberGraph(page.graph, pid)) : summary(page);
  return [
    head,
    side.length ? h("div.columns.lean", h("div.stack", side), h("div.stack", references(page, "references", "Refers to"), references(page, "referred_by", "Referred to by"), graph)) : graph,
    records(page),
    page.decisions.length > 0 && card("Stewards' decisions", decisionTable(page.decisions.map((one) => ({ ...one, state: one.waiting ? "waiting" : "in force" })))),
  ];
}

function golden({ fields }) {
  const origin = ({ source, id }) => (source === "steward" ? h("a", { href: "/decisions" }, `decision ${id}`) : h("span.mono.soft.origin", value(`${source}:${id}`)));
  const rows = Object.entries(fields).map(([name, cell]) => [h("th", value(name)), value(cell.value), origin(cell)]);
  return card("Golden record", rows.length ? table(["field", "value", "from"], rows) : h("p.soft", "It has no record with values: it is known by its identifiers alone."));
}

function records({ records: shown, fields, counts }) {
  if (!shown.length) return null;
  const all = counts.filter(({ kind }) => kind === "record").reduce((sum, { count }) => sum + count, 0);
  const title = (record, at) => [link(record.ref), at > 0 && [" ", h("a", { href: compareUrl(shown[0].ref, record.ref) }, "Why?")]];
  const note = all > shown.length ? `The first ${shown.length} of ${counted(all, "record")}` : shown.length > 1 && "Marked values differ from the golden record";
  return card("Records", sideBySide(shown, fields, title), h("span.soft", note));
}

function references(page, key, title) {
  if (!page[key]?.length) return null;
  const rows = page[key].slice(0, REFERENCES).map((one) => [link(one.pid, one.name), h("td.soft", value(one.type)), tag(value(one.relation))]);
  const all = page[`${key}_count`];
  return card(title, table([], rows), h("span.soft", all > rows.length && `The ${rows.length} highest ranked of ${counted(all, "entity", "entities")}`));
}

function household(page, pid, isHousehold) {
  if (!page.household.length) return null;
  const person = (one) => h("li.row.apart", one.pid === pid ? value(one.name ?? one.pid) : link(one.pid, one.name),
    one.pid === pid ? tag("this one") : isHousehold ? tag(counted(one.size, "member")) : h("a", { href: compareUrl(pid, one.pid) }, "Why apart?"));
  return card(isHousehold ? "People" : "Household", h("ul.lines", page.household.map(person)), !isHousehold && link(page.household_pid));
}

function timeline({ changes, values }, pid) {
  const name = (other) => (other === pid ? "this one" : link(other));
  const words = ({ pid: subject, change, other_pid: other }) =>
    other ? [name(subject), change === "merged" ? " into " : " from ", name(other)] : subject !== pid ? name(subject) : change === "changed" && "its members or values";
  const earlier = (one) => values.filter((old) => old.pid === one.pid && old.to_run === one.run - 1)
    .map((old) => h("div.soft", value(old.field), " was ", value(old.value)));
  const line = (one) => h("li", h("div.row", tag(one.change, COLOURS[one.change]), h("span.soft", `run ${one.run}, ${one.as_of}`)), h("div", words(one)), earlier(one));
  return card("History", changes.length ? h("ul.timeline", changes.toReversed().map(line)) : h("p.soft", "It came by FastPath, and no run has seen it yet."));
}

function summary({ counts, members }) {
  return card("Too large to draw", [
    bars(counts.map(({ source, count }) => [source, count])),
    h("p.soft", "So many members often mean that a shared value joins strangers. Compare two of them to see the path between them."),
    h("ul.lines", members.slice(1, 9).map(({ source, id }) => h("li.row.apart", h("span.mono", value(`${source}:${id}`)),
      h("a", { href: compareUrl(`${members[0].source}:${members[0].id}`, `${source}:${id}`) }, "Why?")))),
  ]);
}
