import { watch } from "/static/stream.js";
import { $, action, api, attempt, drawHistogram, el, notice, poll, timeSpan } from "/static/unlens.js";
import { datasetUrl, reportUrl, sampleStrip } from "./samples.js";

const API = "/api/v1/rig";
const TONES = { collecting: "good", calibrating: "good", finished: "good", paused: "warn" };
const SHOWN_ALARMS = 5;
const panes = new Map();
let [estimatedFor, newestShown, newestAt, adopted] = [null, null, 0, false];

const count = (number) => number.toLocaleString();
const clock = (time) => new Date(time).toLocaleTimeString();

function cameraPane(name) {
  const [picture, histogram] = [el("canvas", { width: 480, height: 300 }), el("canvas", { className: "histogram" })];
  const caption = el("figcaption", {}, el("span", { className: "pulse" }), name);
  const [facts, problem] = [el("small", { className: "muted" }), el("p", { className: "notice bad", hidden: true })];
  const root = el("div", { className: "camera" }, el("figure", { className: "pane" }, picture, caption), histogram, facts, problem);
  watch(picture, `${API}/cameras/${name}`, { maxFps: 3 });
  return { root, histogram, facts, problem };
}

function showCameras(cameras) {
  for (const { name } of cameras) if (!panes.has(name)) panes.set(name, cameraPane(name));
  const roots = cameras.map(({ name }) => panes.get(name).root);
  const shown = [...$("cameras").children];
  if (roots.length !== shown.length || roots.some((root, index) => root !== shown[index])) $("cameras").replaceChildren(...roots);
  for (const { name, problem, histogram, exposure_ms, gain, saturated } of cameras) {
    const pane = panes.get(name);
    notice(pane.problem, problem);
    if (!histogram) continue;
    drawHistogram(pane.histogram, histogram);
    pane.facts.textContent = `${+exposure_ms.toPrecision(3)} ms · gain ${+gain.toPrecision(2)} · ${(100 * saturated).toFixed(1)}% saturated`;
  }
}

function showCalibration({ state, calibration, task, card, problem }) {
  const busy = state === "calibrating" || state === "collecting";
  const failure = task && !task.dataset ? task.error : "";
  $("calibrated").textContent = calibration ? new Date(calibration.time).toLocaleString() : "Not yet, for this plan";
  $("findings").textContent = calibration?.summary.join("\n") ?? "Patterns on the monitor give the placement, exposures, PSFs and alignment. Darken the room first.";
  notice($("warnings"), failure || calibration?.warnings.join("\n"));
  $("overlay").hidden = !calibration;
  const overlay = calibration && `${API}/overlay?of=${encodeURIComponent(calibration.time)}`;
  if (overlay && $("overlay").getAttribute("src") !== overlay) $("overlay").src = overlay;
  $("calibrating").hidden = state !== "calibrating";
  if (state === "calibrating") {
    $("step").textContent = task.message;
    Object.assign($("steps"), { max: task.total || 1, value: task.done });
  }
  $("calibrate").disabled = $("card").disabled = busy;
  $("card").checked = card;
  notice($("problem"), problem);
}

function showRun({ state, task, datasets, calibration }) {
  const run = task?.dataset ? task : null;
  const [running, paused] = [state === "collecting", state === "paused"];
  if (run && (running || paused || !adopted)) $("dataset").value = run.dataset;
  adopted = true;
  const name = $("dataset").value;
  $("dataset").disabled = running || paused;
  if ($("datasets").children.length !== datasets.length) $("datasets").replaceChildren(...datasets.map((value) => el("option", { value })));
  Object.assign($("report"), { hidden: !datasets.includes(name), href: reportUrl(name) });
  Object.assign($("start"), { hidden: running, disabled: state === "calibrating", textContent: paused || datasets.includes(name) ? "Resume" : "Start" });
  $("pause").hidden = !running;
  $("cancel").hidden = !running && !paused;
  $("run").hidden = !run;
  notice($("reason"), paused ? run.error : "");

  if (running) [$("estimate").textContent, estimatedFor] = [run.newest === null ? run.message : "", null];
  else showEstimate(name, `${name} ${state} ${calibration?.time}`);
  const alarms = (run?.alarms ?? []).slice(-SHOWN_ALARMS).reverse();
  $("alarms").replaceChildren(...alarms.map(({ time, message }) => el("li", {}, el("span", {}, message), el("small", { className: "muted" }, clock(time)))));
  if (!run) return $("newest").replaceChildren();
  Object.assign($("progress"), { max: run.total || 1, value: run.done });
  $("samples").textContent = run.counting ? `${count(run.done)} of ${count(run.total)}` : "–";
  $("rate").textContent = run.seconds_each ? `${run.seconds_each.toFixed(2)} s` : "–";
  $("eta").textContent = run.eta_s === null ? "–" : timeSpan(run.eta_s);
  $("retakes").textContent = count(run.retakes);
  $("skipped").textContent = count(run.skipped);
  showNewest(run);
}

async function showEstimate(name, key) {
  if (estimatedFor === key || $("start").matches(":disabled")) return;
  estimatedFor = key;
  const reply = await api("GET", `${API}/estimate?${new URLSearchParams({ dataset: name })}`).catch((error) => ({ words: error.message }));
  if (estimatedFor !== key) return;
  const words = reply.samples === 0 ? "This dataset is complete." : reply.words;
  Object.assign($("estimate"), { textContent: words, className: reply.fits ? "muted" : "notice warn" });
}

const showNewest = attempt(async ({ dataset, newest }) => {
  if (newest === null || newestShown === `${dataset} ${newest}` || Date.now() - newestAt < 3000) return;
  [newestShown, newestAt] = [`${dataset} ${newest}`, Date.now()];
  const { samples, cameras } = await api("GET", `${datasetUrl(dataset)}?start=-2`);
  const strips = samples.reverse().map((sample) => sampleStrip(dataset, sample, cameras));
  // Swapped in only when loaded, so that the page does not jump.
  await Promise.allSettled(strips.flatMap((strip) => [...strip.querySelectorAll("img")].map((img) => img.decode())));
  $("newest").replaceChildren(el("h3", {}, "Newest"), ...strips);
});

function show(status) {
  Object.assign($("state"), { textContent: status.state, className: `badge ${TONES[status.state] ?? ""}` });
  showCameras(status.cameras);
  showCalibration(status);
  showRun(status);
}

const command = (verb, body) => async () => show(await api("POST", `${API}/${verb}`, body?.()));
action($("calibrate"), command("calibrate"));
action($("start"), command("start", () => ({ dataset: $("dataset").value })));
action($("pause"), command("pause"));
action($("cancel"), command("cancel"));
action($("stop"), command("cancel"));
$("card").addEventListener("change", attempt(async () => show(await api("PUT", `${API}/card`, { shown: $("card").checked }))));
poll(API, 500, show, () => Object.assign($("state"), { textContent: "no connection", className: "badge bad" }));
