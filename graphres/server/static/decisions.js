import { change, decide, get, undo } from "./api.js";
import { empty, h, heading, link, submit, table, tag, value } from "./dom.js";

const COLOURS = { waiting: "amber", "in force": "green" };
const SHOWN = 500;

export async function decisions() {
  const all = await get("decisions");
  return [
    heading("Decisions", signature()),
    all.length ? h("section.card", decisionTable(all.slice(-SHOWN).toReversed()), all.length > SHOWN && h("p.soft", `The latest ${SHOWN}. graphres curate list shows all.`))
      : empty("No decisions yet", "Merge or split from an entity's graph, a comparison or the review queue."),
  ];
}

export function signature() {
  const oninput = ({ target }) => (localStorage.steward = target.value.trim());
  return h("input.signature", { value: localStorage.steward, placeholder: "Your name", "aria-label": "Your name, kept with each decision", maxlength: 200, oninput });
}

export function decisionTable(rows) {
  const what = (one) => (one.field ? [value(one.field), " = ", value(one.value)] : link(one.other ?? one.pid));
  const undoing = (one) => !one.undone && h("button.small", { onclick: () => change(undo(one.number), `Decision ${one.number} is undone from the next run.`) }, "Undo");
  return table(["decision", "", "who and when", "reason", ""], rows.map((one) => [
    [h("strong", `${one.number}. ${one.action} `), tag(one.state, COLOURS[one.state])],
    [link(one.ref), h("br"), what(one)],
    [value(one.by), h("div.soft", `${one.at.slice(0, 16).replace("T", " ")} UTC`)],
    value(one.reason),
    undoing(one),
  ]), "decisions");
}

// Overrules the last run on two members.
export function decisionForm(ref, other, areTogether) {
  const action = areTogether ? "split" : "merge";
  const send = ({ reason }) => change(decide({ action, ref, other, reason: reason.trim() || null }), `The ${action} is in force from the next run.`);
  return h("form.row", { onsubmit: submit(send) },
    h("input", { name: "reason", placeholder: "Reason (optional)", "aria-label": "Reason", dir: "auto", maxlength: 2000 }),
    h(areTogether ? "button.no" : "button.yes", areTogether ? "Split them" : "Merge them"));
}
