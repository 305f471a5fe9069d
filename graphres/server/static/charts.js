// Bar charts, in plain elements, so that they fit any width.

import { h, number, probability, table, value } from "./dom.js";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format;
const percent = (share) => `${100 * share}%`;

export const legend = (entries) =>
  h("div.legend", entries.map(([name, colour, shape = ""]) => h(`span.${colour}`, h(`i.${shape}`), h("span", value(name)))));

// Rows of [label, amount, text].
export function bars(rows, colour = "blue") {
  const most = Math.max(...rows.map(([, amount]) => amount)) || 1;
  return h("div.bars", rows.map(([label, amount, text]) => [
    h("span.soft", value(label)),
    h("div", h(`div.bar.${colour}`, { style: { width: percent(amount / most) } })),
    h("span", text ?? number(amount)),
  ]));
}

// Columns of {label, title, amounts}, stacked as the series of [name, colour].
export function columns(items, series) {
  const total = (item) => item.amounts.reduce((a, b) => a + b);
  const most = Math.max(...items.map(total)) || 1;
  const step = Math.ceil(items.length / 6);
  const column = (item, at) => {
    const isLabelled = (items.length - 1 - at) % step === 0;
    const title = [item.title, ...series.map(([name], n) => `${number(item.amounts[n])} ${name}`)].join("\n");
    const pieces = series.map(([, colour], n) => h(`i.${colour}`, { style: { height: `${(134 * item.amounts[n]) / most}px` } }));
    return h("div", { title }, h("span", isLabelled && compact(total(item))), pieces.reverse(), h("span", isLabelled && item.label));
  };
  return [h("div.plot", items.map(column)), series.length > 1 && legend(series)];
}

// What each field of two records adds to the log-odds that they are one.
export function weights(pair) {
  const rows = [
    ...pair.fields.map((one) => [one.field, value(one.left), value(one.right), one.level, one.weight]),
    ["prior", "", "", "any two records", pair.prior],
    ...(Math.abs(pair.adjustment) >= 0.01 ? [["adjustment", "", "", "for lookalikes", pair.adjustment]] : []),
    ["total", "", "", `p = ${probability(pair.probability)}`, pair.score],
  ];
  const most = Math.max(...rows.map((row) => Math.abs(row[4]))) || 1;
  const line = ([name, left, right, level, weight]) => {
    const style = { width: percent(Math.abs(weight) / most / 2), [weight < 0 ? "right" : "left"]: "50%" };
    const bar = h("div.weight", weight !== 0 && h(`div.bar.${weight < 0 ? "red" : "green"}`, { style }));
    return [h("th", value(name)), left, right, h("td.soft", level), bar, h("td.number", (weight > 0 ? "+" : "") + weight.toFixed(2))];
  };
  return table(["field", value(pair.left), value(pair.right), "agreement", "against ← → for", "weight"], rows.map(line), "weights");
}
