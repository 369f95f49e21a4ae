// The part of the live page that everyone sees.

import { watch } from "./stream.js";
import { $, api, notice, poll } from "./unlens.js";

/** Others that want each status. */
export const statusFollowers = [];
export const simulatorFollowers = [];

let calibration;

function showProblem(text, { camera_ok, calibration, warning } = {}) {
  $("problem").hidden = !text;
  $("problem-text").textContent = text ?? "";
  $("to-setup").hidden = camera_ok === undefined || Boolean(calibration && !warning);
  $("to-doctor").hidden = camera_ok !== false;
}

function showOutage(error) {
  showProblem(error.message);
  for (const stat of document.querySelectorAll(".stats dd")) stat.textContent = "–";
  $("shutters").disabled = true;
}

function showScore({ psnr }, method) {
  const expected = method === "learned" && $("score-stat").dataset.expected;
  $("score").textContent = psnr === null ? "–" : `${psnr.toFixed(1)} dB`;
  $("score-label").textContent = expected ? `PSNR (expect ${expected}+)` : "PSNR";
}

function fitStage() {
  const { width, height } = $("raw");
  document.body.style.setProperty("--aspect", Math.max(width / height, 1.2).toFixed(2));
}

async function show(status) {
  showProblem(status.problem ?? status.warning, status);
  $("fps").textContent = status.live ? `${status.fps.toFixed(status.fps < 10 ? 1 : 0)} fps` : "–";
  $("latency").textContent = status.live ? `${Math.round(status.latency_ms)} ms` : "–";
  $("size").textContent = status.live ? `${status.shape[1]}×${status.shape[0]}` : "–";
  for (const button of $("methods").children) {
    button.ariaPressed = button.value === (status.method === "any-psf" ? "learned" : status.method);
  }
  $("preparing").hidden = !status.preparing || status.live;
  $("methods").ariaBusy = status.preparing;
  $("focus-holder").hidden = !status.focus_steps;
  notice($("saving"), status.saving_problem);

  $("scene-pane").hidden = $("score-stat").hidden = !status.simulated;
  $("psf-pane").hidden = status.simulated || !status.calibration;
  if (status.calibration && status.calibration !== calibration) {
    $("psf").src = `/api/v1/psf?v=${(calibration = status.calibration)}`;
  }
  statusFollowers.forEach((follower) => follower(status));
  if (status.simulated) {
    const bench = await api("GET", "/api/v1/simulator");
    showScore(bench, status.method);
    simulatorFollowers.forEach((follower) => follower(bench));
  }
}

watch($("picture"), "/api/v1/live");
watch($("raw"), "/api/v1/raw", { maxFps: 20, onFrame: fitStage });
watch($("scene"), "/api/v1/simulator/scene", { maxFps: 20 });
poll("/api/v1/status", 500, show, showOutage);
$("picture").ondblclick = () => $("picture").parentElement.requestFullscreen?.();
