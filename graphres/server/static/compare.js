import { get } from "./api.js";
import { weights } from "./charts.js";
import { decisionForm } from "./decisions.js";
import { card, compareUrl, empty, go, h, heading, link, submit, tag, value } from "./dom.js";

export async function compare({ params: { a = "", b = "" } }) {
  const box = (name, text, label) => h("input", { name, value: text, required: true, dir: "auto", "aria-label": label, placeholder: "source:id, email:… or a PID" });
  const form = h("form.card.row", { onsubmit: submit((given) => go(compareUrl(given.a.trim(), given.b.trim()))) },
    box("a", a, "One"), box("b", b, "The other"), h("button.primary", "Compare"));
  const top = [heading("Compare"), form];
  if (!a || !b) return [top, empty("Why are two together, or apart?", "Name two records, identifiers or PIDs.")];
  try {
    return [top, verdict(await get("explain", { ref: a, other: b }))];
  } catch (error) {
    if (error.status === 401) throw error;
    return [top, empty("They cannot be compared", value(error.message))];
  }
}

function verdict({ left, right, left_pid, right_pid, together, path, reasons, comparison }) {
  const isSamePair = (other) => other.left === comparison?.left && other.right === comparison?.right;
  const hop = (one) => h("li", link(one.left), " → ", link(one.right), h("div.soft", value(one.text)));
  const reason = (one) => h("li", tag(one.kind, ["household", "waiting"].includes(one.kind) ? "" : "red"), " ", value(one.text.replace(`${one.kind}: `, "")), ".");
  const charts = [...path.map((one) => one.comparison).filter((one) => one && !isSamePair(one)), comparison].filter((one) => one && one.left !== one.right);
  return [
    card(together ? "One entity" : "Apart", [
      together ? h("p", "Both are in ", link(left_pid), path.length > 0 && ". The strongest path between them:") : h("p", link(left), " and ", link(right), " are apart because:"),
      h("ul.lines", together ? path.map(hop) : reasons.map(reason)),
      left_pid && right_pid && left !== right && h("div.detail", decisionForm(left, right, together)),
    ], tag(together ? "together" : "apart", together ? "green" : "red")),
    charts.map((one) => card("Weights", weights(one), h("span.soft", one.compared ? "in log-odds" : "as they would be, had the run compared them"))),
  ];
}
