import { watch } from "./stream.js";
import { $, poll } from "./unlens.js";

const EXPLANATION_MS = 60_000;

let [calibration, closingTimer] = [];

function show(status) {
  $("closed").hidden = true;
  $("headline").textContent = status.booth_title;
  $("privacy").textContent =
    status.kiosk && !status.booth_saving ? "No picture is stored." : "The operator may save pictures.";
  if (status.calibration && status.calibration !== calibration) {
    calibration = status.calibration;
    for (const image of document.querySelectorAll(".psf")) image.src = `/api/v1/psf?v=${calibration}`;
  }
}

function invite({ url, qr_code }) {
  $("invitation").hidden = !url;
  if (!url) return;
  for (const image of document.querySelectorAll(".qr-code")) image.src = qr_code;
  for (const text of document.querySelectorAll(".address")) text.textContent = url.replace("http://", "");
}

// A hundred phones ask for these, so they ask seldom.
const onPhone = matchMedia("(orientation: portrait) and (max-width: 860px)").matches;
poll("/api/v1/status", onPhone ? 10_000 : 2000, show, ({ status }) => {
  $("closed").hidden = status !== 401 && status !== 403;
});
if (!onPhone) poll("/api/v1/booth", 10_000, invite);
for (const prefix of ["", "how-"]) {
  watch($(`${prefix}picture`), "/api/v1/live", { maxFps: onPhone ? 30 : 60, seconds: 5 });
  watch($(`${prefix}raw`), "/api/v1/raw", { maxFps: onPhone ? 4 : 15, seconds: 5 });
}

// A visitor who walks away must not leave the explanation over the picture for good.
$("explain").onclick = () => {
  $("how").showModal();
  clearTimeout(closingTimer);
  closingTimer = setTimeout(() => $("how").close(), EXPLANATION_MS);
};
$("back").onclick = () => $("how").close();
$("fullscreen").hidden = !document.fullscreenEnabled;
$("fullscreen").onclick = () =>
  document.fullscreenElement ? document.exitFullscreen() : document.documentElement.requestFullscreen();
navigator.wakeLock?.request().catch(() => {});
