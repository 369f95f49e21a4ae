// The part of the live page that operators get.

import * as controls from "./controls.js";
import { simulatorFollowers, statusFollowers } from "./live.js";
import { $, action, api, attempt, drawHistogram, el, showJob, toast, upload } from "./unlens.js";

const { bindSlider, duration, percent, settings, simulator, slider } = controls;

// Shots. A job is followed whoever started it, so that a reload does not lose its progress bar.
const followed = new Set();
const saved = (id) => toast(["Saved. ", el("a", { href: `/gallery#${id}` }, "Open in the gallery")]);

const follow = attempt(async (job) => {
  if (followed.has(job.id)) return;
  followed.add(job.id);
  const result = await showJob($("jobs"), job).catch((error) => {
    if (error.cause !== "job") followed.delete(job.id); // only the connection failed
    throw error;
  });
  if (result?.shot) saved(result.shot);
  await settings.refresh();
});
const start = async (kind, options) => void follow(await api("POST", `/api/v1/${kind}`, options));

action($("snapshot"), async () => {
  $("picture").animate({ filter: ["brightness(2.5)", "none"] }, 250);
  saved((await api("POST", "/api/v1/snapshots")).id);
});
action($("still"), () => start("stills"));
action($("clip"), () => start("clips"));
action($("ambient"), () => start("ambient"));
action($("time-lapse"), () => $("lapse-dialog").showModal());
$("lapse-form").onsubmit = attempt(async ({ submitter, target }) => {
  if (submitter.value === "start") await start("time-lapses", Object.fromEntries(new FormData(target)));
});

// Reconstruction
for (const button of $("methods").children) {
  action(button, () => settings.change({ method: button.value }));
}
const showStrength = slider("strength", controls.strengthText, (exponent) =>
  settings.change({ strength: 10 ** exponent }),
);
settings.follow(({ strength }) => showStrength(Math.log10(strength)));
bindSlider(settings, "focus", percent);
controls.bindSwitch("subtract_ambient");
controls.bindLook();

// Exposure
const holdExposure = () => {
  const exposure_us = Math.round(10 ** $("time").valueAsNumber);
  return settings.change({ exposure: { exposure_us, gain: $("gain").valueAsNumber } });
};
const showTime = slider("time", (exponent) => duration(10 ** exponent), holdExposure);
const showGain = slider("gain", (gain) => `${gain.toFixed(1)}×`, holdExposure);
$("automatic").onchange = attempt(() =>
  $("automatic").checked ? settings.change({ exposure: null }) : holdExposure(),
);
settings.follow(({ exposure }) => ($("automatic").checked = !exposure));

let limitsFor;
async function showLimits(camera) {
  if (camera === limitsFor) return;
  limitsFor = camera;
  const { exposure_range_us: [shortest, longest], max_gain } = await api("GET", "/api/v1/camera");
  Object.assign($("time"), { min: Math.log10(shortest), max: Math.log10(longest) });
  $("gain").max = max_gain;
  // A replay has no exposure to set.
  $("time-field").hidden = $("automatic").parentElement.hidden = shortest === longest;
  $("gain-field").hidden = max_gain === 1;
}

// The simulated scene
const showPhoto = attempt(async (file) => {
  if (file) simulator.take(await upload("/api/v1/simulator/photo", file));
  $("photo").value = "";
});
$("photo").onchange = () => showPhoto($("photo").files[0]);
document.ondragover = (event) => $("simulator").hidden || event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  showPhoto(event.dataTransfer.files[0]);
};
document.onpaste = (event) => $("simulator").hidden || showPhoto(event.clipboardData.files[0]);
action($("scenes"), () => simulator.change({ subject: "scenes" }));
$("subject-lit").onchange = attempt(({ target }) =>
  simulator.change({ subject: target.checked ? "scenes" : "nothing" }),
);
bindSlider(simulator, "room_light", percent);
bindSlider(simulator, "mask_turn", (degrees) => `${degrees}°`);
simulator.follow(({ subject }) => {
  $("scenes").hidden = subject === "scenes" || subject === "nothing";
  $("subject-lit").checked = subject !== "nothing";
});
simulatorFollowers.push(simulator.take);

statusFollowers.push((status) => {
  $("simulator").hidden = !status.simulated;
  $("shutters").disabled = !status.live || Boolean(status.saving_problem);
  $("strength").disabled = !["wiener", "refined", "admm"].includes(status.method);
  $("balance").disabled = status.method === "learned";
  $("subtract_ambient").disabled = !status.has_ambient;
  if (status.focus_steps) $("focus").step = 1 / status.focus_steps;
  if (status.camera_ok) attempt(showLimits)(status.camera);
  if (status.histogram) drawHistogram($("histogram"), status.histogram);
  showTime(Math.log10(status.exposure.exposure_us));
  showGain(status.exposure.gain);
  status.jobs.forEach(follow);
});
attempt(settings.refresh)();
