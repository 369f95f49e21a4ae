// The set-up wizard.

import { bindLook, bindSlider, duration, percent, settings, simulator } from "./controls.js";
import { watch } from "./stream.js";
import { $, action, api, attempt, drawHistogram, el, inView, showJob, sleep, upload } from "./unlens.js";

const CALIBRATION = "/api/v1/calibration";

// `subject` is what the simulated camera is shown. `run` must succeed before the step is `done`.
const STEPS = [
  { name: "camera", subject: "scenes" },
  { name: "aim", subject: "point" },
  { name: "exposure", subject: "point", label: "Find the exposure", run: findExposure },
  { name: "dark", subject: "covered", label: "Capture the dark frame", run: captureDark },
  { name: "psf", subject: "point", label: "Capture the PSF", run: capturePsf },
  { name: "picture", subject: "scenes" },
];
const [AIM, PSF, PICTURE] = [1, 4, 5];

let [index, done, simulated, uploaded, sharpest] = [0, false, false, false, 0];

const note = (tone, ...content) => el("p", { className: `notice ${tone}` }, ...content);
const say = (...notes) => $("findings").replaceChildren(...notes);
const describe = (tone) => ({ problem, advice }) => note(tone, el("strong", {}, problem), ` ${advice}`);
const measure = async (step) => showJob($("job"), await api("POST", `${CALIBRATION}/${step}`));

function render() {
  const step = STEPS[index];
  document.querySelectorAll(".steps li").forEach((item, at) => {
    item.ariaCurrent = at === index ? "step" : null;
    item.classList.toggle("passed", at < index);
  });
  for (const section of document.querySelectorAll("[data-step]")) {
    section.hidden = section.dataset.step !== step.name;
  }
  const judged = index === PSF && $("draft").hasAttribute("src");
  $("draft-pane").hidden = !judged;
  $("picture-pane").hidden = index !== PICTURE;
  $("raw-pane").hidden = judged || index === PICTURE;
  $("meters").hidden = index !== AIM;
  $("mistakes").hidden = !simulated || index === 0 || index === PICTURE;
  $("back").hidden = index === 0 || index === PICTURE;
  $("again").hidden = !(index === PSF && done) || uploaded;
  const onward = { [PSF]: "Use this PSF", [PICTURE]: "Go to the live picture" }[index] ?? "Next";
  $("next").textContent = step.run && !done ? step.label : onward;
}

async function go(to) {
  const { subject } = STEPS[to];

  if (simulated) await simulator.change({ subject });
  [index, done, uploaded, sharpest] = [to, false, false, 0];
  $("draft").removeAttribute("src");
  say();
  render();
  if (to === 0) await listCameras();
}

async function findExposure() {
  const found = await measure("exposure");
  if (!found) return false;
  const setting = `${duration(found.exposure_us)} at a gain of ${found.gain.toFixed(1)}`;
  if (found.peak > 0.97) say(note("warn", `Even ${setting} saturates. Dim the light, or move it away.`));
  else if (found.peak < 0.3) say(note("warn", `Even ${setting} is dim. Use a brighter light.`));
  else say(note("good", `${setting} brings the peak to ${percent(found.peak)}.`));
  return true;
}

async function captureDark() {
  if (!(await measure("dark"))) return false;
  say(note("good", "The dark frame is captured."));
  return true;
}

function showVerdict({ usable, findings }) {
  $("draft").src = `${CALIBRATION}/draft?v=${Date.now()}`;
  const good = note("good", el("strong", {}, "A good PSF."), " It is sharp, whole and free of stray light.");
  say(...(findings.length ? findings.map(describe(usable ? "warn" : "bad")) : [good]));
  return usable;
}

async function capturePsf() {
  $("draft").removeAttribute("src");
  render();
  const verdict = await measure("psf");
  return Boolean(verdict) && showVerdict(verdict);
}

async function runStep() {
  say();
  $("back").disabled = true;
  try {
    done = false;
    done = await STEPS[index].run();
  } catch (error) {
    say(note("bad", error.message));
  }
  $("back").disabled = false;
  render();
}

action($("next"), async () => {
  if (STEPS[index].run && !done) return runStep();
  if (index === PICTURE) return location.assign("/");
  if (index === 0) await api("GET", "/api/v1/camera"); // says why, if there is none
  if (index === PSF) {
    await api("POST", CALIBRATION);
    await settings.refresh();
  }
  await go(index + 1);
});
action($("again"), runStep);
action($("back"), () => go(uploaded ? 0 : index - 1));

$("upload").onchange = attempt(async ({ target }) => {
  const [file] = target.files;
  const verdict = await upload(`${CALIBRATION}/upload`, file).finally(() => (target.value = ""));
  [index, uploaded] = [PSF, true];
  done = showVerdict(verdict);
  render();
});

async function listCameras() {
  const cameras = await api("GET", "/api/v1/cameras");
  simulated = cameras.some(({ spec, chosen }) => chosen && spec === "sim");
  const choices = cameras.map(({ spec, label, chosen }) => {
    const choice = el("button", { ariaPressed: chosen }, label);
    action(choice, () => api("PUT", "/api/v1/camera", { spec }).finally(listCameras));
    return choice;
  });
  $("cameras").replaceChildren(...choices);
  const { camera_ok, problem } = await api("GET", "/api/v1/status");
  if (index === 0) say(...(camera_ok || !problem ? [] : [note("warn", problem)]));
}

async function showAim() {
  const reading = await api("POST", `${CALIBRATION}/aim`);
  if (index !== AIM) return;
  const sharpness = Math.round(100 * reading.sharpness);
  // Clipped peaks would set a record that no exposure can match.
  if (reading.peak < 0.97) sharpest = Math.max(sharpest, sharpness);
  drawHistogram($("histogram"), reading.histogram);
  $("peak").value = `peak ${percent(reading.peak)}`;
  $("sharpness").value = $("sharpness-value").value = sharpness;
  $("sharpest").textContent = `Best so far: ${sharpest}`;
  const good = note("good", "The pattern is centred and sharp.");
  const notes = reading.findings.length ? reading.findings.map(describe("warn")) : [good];
  if (notes.map((each) => each.textContent).join("") !== $("findings").textContent) say(...notes);
}

async function keepAiming() {
  for (;;) {
    await inView();
    if (index === AIM) await showAim().catch((error) => say(note("bad", error.message)));
    await sleep(200);
  }
}

// The simulated bench is put back however the page is left.
addEventListener("pagehide", () => {
  const tidy = { subject: "scenes", misaim: 0, defocus: 0, room_light: 0 };
  if (simulated) api("PATCH", "/api/v1/simulator", tidy, { keepalive: true });
});

bindLook();
for (const mistake of ["misaim", "defocus", "room_light"]) bindSlider(simulator, mistake, percent);
watch($("raw"), () => `/api/v1/raw${index ? "?pattern" : ""}`, { maxFps: 20 });
watch($("picture"), "/api/v1/live");
render();
keepAiming();
attempt(listCameras)();
