// Calls to the server. The token goes in a header, so no other site's page can make the browser send it.

import { h, refresh, toast } from "./dom.js";

export class Refused extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

async function call(method, path, params, body) {
  const headers = { Authorization: `Bearer ${localStorage.token ?? ""}`, "Content-Type": "application/json" };
  const reply = await fetch(`/v1/${path}?${new URLSearchParams(params)}`, { method, headers, body: body && JSON.stringify(body) })
    .catch(() => Promise.reject(new Refused(0, "The server does not answer. Is graphres serve still running?")));
  if (reply.ok) return reply;
  throw new Refused(reply.status, (await reply.json().catch(() => ({}))).detail ?? "The server failed. See its output.");
}

// An integer too large for JavaScript, such as a vid, stays as it was written.
const exact = (key, item, { source } = {}) => (Number.isInteger(item) && !Number.isSafeInteger(item) && source) || item;
const json = async (reply) => JSON.parse(await (await reply).text(), exact);

export const get = (path, params = {}) => json(call("GET", path, params));
export const post = (path, body) => json(call("POST", path, {}, body));

export const steward = () => localStorage.steward || "browser";
export const decide = (decision) => post("decisions", { ...decision, by: steward() });
export const undo = (number) => json(call("DELETE", `decisions/${number}`, { by: steward() }));

// Makes a change, says how it went, and shows the page again.
export async function change(work, done) {
  try {
    await work;
    toast(done);
    refresh();
  } catch (error) {
    toast(error.message);
  }
}

export async function download(name, path, params, body) {
  try {
    const href = URL.createObjectURL(await (await call(body ? "POST" : "GET", path, params, body)).blob());
    h("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  } catch (error) {
    toast(error.message);
  }
}
