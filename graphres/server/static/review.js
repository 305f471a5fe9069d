import { decide, get, undo } from "./api.js";
import { weights } from "./charts.js";
import { signature } from "./decisions.js";
import { card, empty, fill, go, h, heading, number, sideBySide, tag, toast, value } from "./dom.js";

const QUEUES = { pairs: "Doubtful pairs", entities: "Suspect entities" };
const BATCH = 100;

export async function review({ params, signal }) {
  const queue = Object.hasOwn(QUEUES, params.queue) ? params.queue : "pairs";
  let { items, remain } = await get("review", { queue, limit: BATCH });
  const done = []; // of {item, decision}; one that was skipped has no decision
  const body = h("div.stack");
  let isBusy = false;

  async function answer(action) {
    const [item] = items;
    if (!item) return;
    const decision = action && (await decide({ action, ref: item.left, other: item.right, label: true, reason: "review queue" }));
    done.push({ item: items.shift(), decision });
    remain -= 1;
    if (!items.length && remain > 0) {
      const seen = new Set(done.map((one) => one.item.left + one.item.right));
      items = (await get("review", { queue, limit: 2 * BATCH })).items.filter((one) => !seen.has(one.left + one.right));
    }
  }

  async function back() {
    const last = done.at(-1);
    if (!last) return;
    if (last.decision) await undo(last.decision.number);
    items.unshift(done.pop().item);
    remain += 1;
  }

  const ACTIONS = { y: () => answer("merge"), n: () => answer("split"), s: () => answer(null), u: back };

  async function act(key) {
    if (isBusy) return;
    isBusy = true;
    await ACTIONS[key]().catch((error) => toast(error.message));
    isBusy = false;
    show();
  }

  function show() {
    const [item] = items;
    const button = (kind, key, text, disabled) => h(`button.${kind}`, { onclick: () => act(key), disabled }, text, h("kbd", key.toUpperCase()));
    const undoing = button("", "u", "Undo", !done.length);
    if (!item) return fill(body, empty(done.length ? "That was the last" : "Nothing to review", "Answers are in force from the next run."), done.length > 0 && h("div", undoing));
    const chart = h("div");
    const isTogether = item.left_pid === item.right_pid;
    fill(body,
      card("Are these the same?", [
        h("p.soft", value(item.why), "."),
        sideBySide(["left", "right"].map((side) => ({ ref: item[side], fields: item[`${side}_fields`] }))),
        h("div.detail.row", button("yes", "y", "Same"), button("no", "n", "Different"), button("", "s", "Skip"), undoing),
      ], h("div.row", tag(isTogether ? "now together" : "now apart", isTogether ? "green" : "red"), h("span.soft", { id: "remain" }, `${number(remain)} left`))),
      chart);
    get("explain", { ref: item.left, other: item.right }).then(
      ({ comparison }) => comparison && fill(chart, card("Weights", weights(comparison))),
      (error) => toast(error.message));
  }

  document.addEventListener("keydown", (event) => {
    const key = event.key.toLowerCase();
    const isPlain = !(event.ctrlKey || event.metaKey || event.altKey || event.repeat || event.target.matches("input, textarea"));
    if (isPlain && Object.hasOwn(ACTIONS, key)) act(key);
  }, { signal });
  show();
  const tabs = Object.entries(QUEUES).map(([name, title]) => h("button", { "aria-pressed": String(name === queue), onclick: () => go(`/review?queue=${name}`) }, title));
  return [heading("Review", signature()), h("div.row", tabs), body];
}
