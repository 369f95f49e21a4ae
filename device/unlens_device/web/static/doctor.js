import { $, action, api, attempt, el } from "./unlens.js";

const LOOKS = { ok: ["good", "OK"], warning: ["warn", "Warning"], problem: ["bad", "Problem"] };

function card({ name, status, finding, fix }) {
  const [tone, word] = LOOKS[status];
  const badge = el("span", { className: `badge ${tone}` }, word);
  return el(
    "section",
    { className: "card check" },
    el("div", { className: "row spread" }, el("h2", {}, name), badge),
    el("p", { className: "muted" }, finding),
    ...(fix ? [el("p", { className: `notice ${tone}` }, fix)] : []),
  );
}

async function examine() {
  const checks = await api("GET", "/api/v1/doctor");
  const unwell = checks.filter(({ status }) => status !== "ok");
  const well = checks.filter(({ status }) => status === "ok");
  $("checks").replaceChildren(...[...unwell, ...well].map(card));
  $("summary").textContent = unwell.length ? `${unwell.length} to look at.` : "All is well.";
}

action($("again"), examine);
attempt(examine)();
