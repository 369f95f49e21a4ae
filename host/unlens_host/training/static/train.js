import { $, action, api, el, notice, poll, showJob, timeSpan } from "/static/unlens.js";
import { compare } from "./compare.js";
import { drawCurve } from "./curve.js";

const API = "/api/v1/training";
const TONES = { running: "warn", done: "good", failed: "bad", unreachable: "bad" };
let [chosen, compared, listed] = [null, null, ""];

const url = () => `${API}/${encodeURIComponent(chosen)}`;
const badge = (state) => el("span", { className: `badge ${TONES[state] ?? ""}` }, state);
const refresh = async () => show(await api("GET", API));

function show(runs) {
  const run = runs.find(({ id }) => id === chosen) ?? runs[0];
  chosen = run?.id;
  $("run").hidden = $("earlier").hidden = !run;
  const key = JSON.stringify([chosen, runs.map(({ id, state }) => [id, state])]);
  if (key !== listed) $("runs").replaceChildren(...runs.map(runRow));
  listed = key;
  if (run) showRun(run);
}

function runRow({ id, state }) {
  const button = el("button", { className: "quiet", ariaCurrent: id === chosen }, id);
  action(button, () => {
    chosen = id;
    return refresh();
  });
  return el("li", {}, button, badge(state));
}

function showRun({ id, state, progress, sample, error }) {
  const { phase = "Starting", done = null, eta_s = null, curve = [] } = progress ?? {};
  $("name").textContent = id;
  $("stop").hidden = $("working").hidden = state !== "running";
  $("resume").hidden = state === "running" || state === "done";
  $("delete").hidden = state === "running";
  $("download").hidden = $("result").hidden = state !== "done";
  $("download").href = `${url()}/model`;
  notice($("error"), error);

  $("phase").textContent = phase;
  $("eta").textContent = eta_s ? `${timeSpan(eta_s)} left` : "";
  if (done === null) $("bar").removeAttribute("value");
  else $("bar").value = done;

  $("learning").hidden = !curve.length;
  drawCurve($("curve"), curve);
  $("best").textContent = `Best so far: ${Math.max(...curve.map(([, level]) => level)).toFixed(1)} dB on held-out pairs`;
  const source = `${url()}/sample.png?${sample}`;
  $("sample").hidden = !sample;
  if (sample && $("sample").getAttribute("src") !== source) $("sample").src = source;

  if (state === "done" && compared !== id) {
    $("outcomes")?.replaceChildren();
    compare(url());
  }
  compared = state === "done" ? id : null;
}

async function train() {
  const order = { ...JSON.parse($("length").value), recipe: $("recipe").value || null };
  chosen = (await api("POST", API, { ...JSON.parse($("source").value), ...order })).id;
  await refresh();
}

async function push() {
  const hosts = [...document.querySelectorAll("[name=host]:checked")].map(({ value }) => value);
  if (!hosts.length) throw new Error("Tick at least one device.");
  const job = await api("POST", "/api/v1/fleet/push", { run: chosen, hosts, force: $("force").checked });
  $("outcomes").replaceChildren();
  const { outcomes = [] } = (await showJob($("pushing"), job)) ?? {};
  $("outcomes").append(...outcomes.map(({ host, state, message }) =>
    el("li", {}, el("strong", {}, host), el("span", { className: "muted" }, message), badge(state))));
}

if ($("train")) action($("train"), train);
if ($("push")) action($("push"), push);
for (const order of ["stop", "resume"]) action($(order), () => api("POST", `${url()}/${order}`).then(refresh));
action($("delete"), () => confirm(`Delete ${chosen}? Devices keep their copies.`) && api("DELETE", url()).then(refresh));
$("rival").addEventListener("change", () => compare(url()));
poll(API, 1000, show);
