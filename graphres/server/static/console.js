import { download, post } from "./api.js";
import { card, counted, fill, h, heading, link, table, value } from "./dom.js";
import { Drawing } from "./graph.js";

const EXAMPLES = {
  "Largest entities": "MATCH (e:Entity)\nRETURN e.pid, e.name, e.size\nORDER BY e.size DESC LIMIT 20",
  "Duplicate records": "MATCH (r:Member {kind: 'record'})-[:MEMBER_OF]->(e:Entity)\nWITH e, collect(r.id) AS records WHERE size(records) > 1\nRETURN e.pid, e.name, records LIMIT 50",
  "Pruned identifiers": "MATCH (m:Member)-[:LINK]-(:Member) WHERE m.pruned IS NOT NULL\nRETURN m.source, m.id, m.pruned, count(*) AS links\nORDER BY links DESC LIMIT 20",
  "Refused merges": "MATCH (a:Member)-[r:REFUSED]->(b:Member)\nRETURN a, r, b LIMIT 12",
  "Largest households": "MATCH (h:Household)\nWITH h ORDER BY h.size DESC LIMIT 4\nMATCH (e:Entity)-[l:LIVES_IN]->(h)\nRETURN e, l, h",
};
const COLOURS = { Member: "green", Entity: "blue", Household: "violet" };
const SHOWN_ROWS = 1000;
const DRAWN = 300;

export function queryConsole() {
  const editor = h("textarea", { rows: 6, spellcheck: "false", "aria-label": "Query" }, sessionStorage.query ?? EXAMPLES["Largest entities"]);
  const output = h("div.stack");
  const runner = h("button.primary", { onclick: run }, "Run", h("kbd", "Ctrl+Enter"));
  editor.onkeydown = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && run();

  async function run() {
    if (runner.disabled) return;
    const query = (sessionStorage.query = editor.value);
    runner.disabled = true;
    fill(output, h("p.soft", "Running. The first query after a run also loads the graph."));
    try {
      fill(output, result(query, await post("query", { query })));
    } catch (error) {
      fill(output, h("section.card.error", { role: "alert" }, value(error.message)));
    }
    runner.disabled = false;
  }

  const example = ([name, text]) => h("button.small", { onclick: () => ((editor.value = text), run()) }, name);
  return [
    heading("Console", h("span.soft", "Read-only. Up to 10,000 rows and 20 seconds")),
    h("section.card", editor, h("p.row.apart", h("span.row", Object.entries(EXAMPLES).map(example)), runner)),
    output,
  ];
}

function result(query, { columns, rows, truncated, notice }) {
  const body = h("div");
  const { vertices, edges } = elementsIn(rows);
  const views = { Table: () => table(columns.map(value), rows.slice(0, SHOWN_ROWS).map((row) => row.map(cell)), "wide") };
  if (vertices.size) views.Graph = () => drawn([...vertices.values()], edges);
  const buttons = Object.keys(views).map((name) => h("button.small", { onclick: () => choose(name) }, name));
  function choose(name) {
    for (const button of buttons) button.ariaPressed = String(button.textContent === name);
    fill(body, views[name]());
  }
  choose(edges.length && vertices.size ? "Graph" : "Table");
  const csv = h("button.small", { onclick: () => download("query.csv", "query", {}, { query, format: "csv" }) }, "Download CSV");
  return [
    notice && h("div.notice", notice),
    truncated && h("div.notice", `There are more: these are the first ${counted(rows.length, "row")}.`),
    card(counted(rows.length, "row") + (rows.length > SHOWN_ROWS ? `, of which the table shows ${counted(SHOWN_ROWS, "row")}` : ""), body, h("div.row", buttons, csv)),
  ];
}

function cell(item) {
  if (typeof item === "string" && /^[eh]_[0-9a-z]{26}$/.test(item)) return link(item);
  const shown = (key, part) => (["_id", "_src", "_dst"].includes(key) ? undefined : part);
  return item !== null && typeof item === "object" ? h("span.mono", value(JSON.stringify(item, shown))) : value(item);
}

function elementsIn(item, found = { vertices: new Map(), edges: [] }) {
  if (item?._src) found.edges.push(item);
  else if (item?._id) found.vertices.set(item._id, item);
  else if (item && typeof item === "object") for (const part of Object.values(item)) elementsIn(part, found);
  return found;
}

function drawn(vertices, edges) {
  const detail = h("div.detail.soft", vertices.length > DRAWN ? `The first ${DRAWN} vertices.` : "Click a vertex or an edge to see its properties.");
  const describe = (item) => fill(detail, item.pid || item.id ? [link(item.pid ?? `${item.source}:${item.id}`), " "] : null, cell(item));
  const drawing = new Drawing(describe, describe);
  drawing.add(
    vertices.slice(0, DRAWN).map((one) => {
      const label = String(one.name ?? one.id ?? one.type ?? one._label);
      return { key: one._id, label, title: label, colour: Object.hasOwn(COLOURS, one._label) ? COLOURS[one._label] : "grey", square: one._label !== "Member", data: one };
    }),
    edges.map((one) => ({ from: one._src, to: one._dst, kind: one._label, title: one._label, colour: "grey", data: one })));
  return [h("div.scroll", drawing.element), detail];
}
