// Shows the page that the address names.

import { compare } from "./compare.js";
import { queryConsole } from "./console.js";
import { decisions } from "./decisions.js";
import { empty, fill, go, h, refresh, submit, value } from "./dom.js";
import { entity } from "./entity.js";
import { overview } from "./overview.js";
import { review } from "./review.js";
import { search } from "./search.js";

const PAGES = { "": overview, search, entity, compare, review, decisions, console: queryConsole };
const main = document.querySelector("main");
const searchBox = document.querySelector("#search input");
let leaving = new AbortController();

async function show() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) {
    localStorage.token = token;
    history.replaceState(null, "", location.pathname + location.search);
  }
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const [, name, ...rest] = location.pathname.split("/");
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.pathname === `/${name}` ? "page" : null;
  main.ariaBusy = "true";
  let content;
  try {
    const params = Object.fromEntries(new URLSearchParams(location.search));
    if (name === "search") searchBox.value = params.q ?? "";
    content = await PAGES[name]({ ref: decodeURIComponent(rest.join("/")), params, signal });
  } catch (error) {
    content = failure(error);
  }
  if (signal.aborted) return;
  fill(main, content).ariaBusy = "false";
  document.title = [main.querySelector("h1")?.textContent, "graphres"].filter(Boolean).join(" · ");
}

function failure(error) {
  if (error.status !== 401) {
    const title = error.message.startsWith("Nothing has been") ? "No run yet" : error.status === 404 ? "Not found" : "That did not work";
    return empty(title, value(error.message));
  }
  const signIn = ({ token }) => {
    localStorage.token = token.trim();
    refresh();
  };
  return h("section.card.empty",
    h("h2", "This server needs its token"),
    h("p.soft", "Open the link that ", h("code", "graphres serve"), " printed, or paste the token here."),
    h("form.row", { onsubmit: submit(signIn) },
      h("input", { type: "password", name: "token", "aria-label": "Token", required: true, pattern: "[ -~]+" }),
      h("button.primary", "Open")));
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='/']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(link.href);
  scrollTo(0, 0);
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, textarea")) return;
  event.preventDefault();
  searchBox.select();
});
document.querySelector("#search").addEventListener("submit", submit((fields) => go(`/search?${new URLSearchParams(fields)}`)));
addEventListener("popstate", show);
show();
