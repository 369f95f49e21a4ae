import { $, action, api, attempt, el, poll, showJob } from "/static/unlens.js";
import { showResult } from "./result.js";

const API = "/api/v1/visitors";

function ticketRow(id) {
  const url = `${API}/${id}`;
  const [approve, decline] = [el("button", { className: "primary" }, "Show it"), el("button", {}, "Decline")];
  action(approve, async () => showJob($("showing"), await api("POST", url, { run: $("model").value || null })));
  action(decline, () => api("DELETE", url));
  return el("li", { id }, el("img", { src: url, alt: "A visitor's photo" }), el("div", { className: "row" }, decline, approve));
}

function show({ url, qr_code, on_network, waiting, pictures }) {
  $("open").checked = Boolean(url);
  $("invitation").hidden = !url;
  $("local").hidden = !url || on_network;
  if (url) {
    $("qr").src = qr_code;
    Object.assign($("url"), { href: url, textContent: url });
  }
  for (const row of [...$("waiting").children]) if (!waiting.includes(row.id)) row.remove();
  $("waiting").append(...waiting.filter((id) => !$(id)).map(ticketRow));
  $("nobody").hidden = waiting.length > 0;
  showResult(pictures);
}

$("open").addEventListener("change", attempt(async ({ target }) => show(await api("PUT", API, { open: target.checked }))));
poll(API, 700, show);
