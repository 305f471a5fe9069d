// An entity's members and their neighbours, as a graph that explains itself.

import { get } from "./api.js";
import { legend, weights } from "./charts.js";
import { decisionForm } from "./decisions.js";
import { compareUrl, counted, fill, h, link, toast, value } from "./dom.js";
import { Drawing } from "./graph.js";

const LEGEND = [["record", "blue"], ["identifier", "green"], ["household's", "violet"], ["pruned", "red"], ["another entity's", "grey"],
  ["seen together", "grey", "line"], ["match", "blue", "line"], ["against", "red", "line"], ["cut", "amber", "line.dashed"]];

export function memberGraph(graph, pid) {
  const detail = h("div.detail.soft", "Click an edge to see what it says, or a vertex to expand it. Vertices can be dragged.");
  const drawing = new Drawing(showVertex, showEdge);
  const pids = new Map();
  let chosen;

  function add({ vertices, edges, more }, near) {
    for (const one of vertices) pids.set(one.ref, one.pid);
    drawing.add(vertices.map(vertex), edges.map(edge), near);
    if (more) toast(`${counted(more, "further member")} not drawn.`);
  }

  function vertex(one) {
    const isOthers = one.pid && one.pid !== pid && pid?.startsWith("e");
    const colour = one.pruned ? "red" : one.level === "household" ? "violet" : isOthers ? "grey" : one.kind === "record" ? "blue" : "green";
    const classes = one.pruned ? "pruned" : isOthers ? "outside" : "";
    return { key: one.ref, label: one.id, title: one.ref, colour, classes, square: one.kind === "record", data: one };
  }

  function edge(one) {
    const colour = one.cut ? "amber" : one.against ? "red" : { link: "grey", match: "blue", rule: "violet" }[one.kind];
    const title = `${one.left} – ${one.right}: ${one.text}`;
    return { from: one.left, to: one.right, kind: one.kind, title, colour, classes: one.cut ? "dashed" : "", data: one };
  }

  function show(item, ...content) {
    chosen = item;
    fill(detail, content).classList.remove("soft");
  }

  function showVertex(one) {
    const expand = () => get("graph", { ref: one.ref }).then((found) => add(found, one.ref), (error) => toast(error.message));
    const isOthers = one.pid !== pid;
    show(one, h("div.row.apart",
      h("div", h("span.mono", value(one.ref)), h("div.soft", one.pruned ? `Pruned: ${one.pruned}` : one.level === "household" ? "A household's identifier"
        : isOthers ? ["A member of ", link(one.pid)] : `A ${one.kind} of this entity`)),
      isOthers && h("div.row", one.pid && pid?.startsWith("e") && h("a.button", { href: compareUrl(pid, one.ref) }, "Why apart?"), h("button", { onclick: expand }, "Expand"))));
  }

  async function showEdge(one) {
    const [a, b] = [pids.get(one.left), pids.get(one.right)];
    const chart = h("div");
    show(one,
      h("p", link(one.left), " and ", link(one.right), ": ", value(one.text), "."),
      one.cut && h("p.amber", "Cut: ", value(one.cut), "."),
      chart,
      a && b && decisionForm(one.left, one.right, a === b));
    if (one.kind !== "match") return;
    const answer = await get("explain", { ref: one.left, other: one.right }).catch((error) => toast(error.message));
    if (chosen === one && answer?.comparison) fill(chart, weights(answer.comparison));
  }

  add(graph);
  return [h("div.scroll", drawing.element), legend(LEGEND), detail];
}
