import { get } from "./api.js";
import { bars, columns } from "./charts.js";
import { card, counted, h, heading, link, number, table, value } from "./dom.js";

const CHANGES = [["new", "green"], ["merged", "blue"], ["split", "amber"], ["retired", "red"], ["restored", "violet"]];

export async function overview() {
  const { report, runs, sizes, pruned, largest } = await get("overview");
  const figures = [["entities", report.entities], ["households", report.households], ["records", report.records],
    ["identifiers", report.identifiers], ["links", report.links], ["scored pairs", report.matches]];
  const steps = new Map();
  for (const { name, seconds } of report.steps) steps.set(name, (steps.get(name) ?? 0) + seconds);
  const byRun = runs.map((run) => ({ label: `run ${run.run}`, title: `Run ${run.run}, as of ${run.as_of.slice(0, 10)}`, amounts: [run.entities] }));
  const band = ({ from, to }) => (to === null ? `over ${number(from - 1)}` : from === to ? `${to}` : `${from}–${number(to)}`);
  const none = (text) => h("p.soft", text);

  return [
    heading("Overview", h("span.soft", `Run ${report.run}, as of ${report.as_of.slice(0, 10)}, took ${report.seconds.toFixed(1)} s`)),
    report.notices.map((text) => h("div.notice", value(text))),
    h("div.figures", figures.map(([name, n]) => h("div.card", h("strong", number(n)), h("span.soft", name)))),
    h("div.columns",
      card("Entities, run by run", columns(byRun, [["entities", "blue"]])),
      card("Changes by day", changesByDay(runs))),
    h("div.columns",
      card("Largest entities", largest.length
        ? table([], largest.map((one) => [link(one.pid, one.name), h("td.soft", value(one.type)), h("td.number", counted(one.size, "member"))]))
        : none("There are no entities.")),
      card("Pruned identifiers", pruned.length
        ? table([], pruned.map((one) => [link(one.ref), h("td.soft", value(one.reason))]))
        : none("Nothing had to be pruned."))),
    h("div.columns",
      card("Entities by number of members", bars(sizes.map((one) => [band(one), one.entities]), "green")),
      card("Time of each step", bars([...steps].map(([name, seconds]) => [name, seconds, `${seconds.toFixed(2)} s`]), "amber"))),
  ];
}

// The first run is left out, as everything is new in it.
function changesByDay(runs) {
  const days = new Map();
  for (const run of runs.filter((one) => one.run > 1)) {
    const day = run.as_of.slice(0, 10);
    days.set(day, CHANGES.map(([name], n) => (days.get(day)?.[n] ?? 0) + run.changes.entity[name]));
  }
  if (!days.size) return h("p.soft", "Merges and splits show here from the second run.");
  return columns([...days].map(([day, amounts]) => ({ label: day.slice(5), title: day, amounts })), CHANGES);
}
