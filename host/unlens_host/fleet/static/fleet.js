import { showModels } from "/static/model-list.js";
import { $, action, api, el, notice, poll, toast } from "/static/unlens.js";

const API = "/api/v1/fleet";
const TONES = { ok: "good", problem: "warn", unreachable: "bad" };
const mayOperate = "operator" in $("devices").dataset;
const cards = new Map();

const rollback = async (host, to) => toast((await api("POST", `${API}/rollback`, { host, to })).message);

function cardOf(host) {
  if (!cards.has(host)) {
    const card = $("device").content.firstElementChild.cloneNode(true);
    card.querySelector("h2").textContent = host;
    action(card.querySelector(".rollback"), () => rollback(host, null));
    cards.set(host, $("devices").appendChild(card));
  }
  return cards.get(host);
}

function showDevice(device) {
  const { host, health, problem, picture, models = [] } = device;
  const part = (selector) => cardOf(host).querySelector(selector);
  Object.assign(part(".badge"), { className: `badge ${TONES[health] ?? ""}`, textContent: health });
  part(".pane").hidden = !picture;
  if (picture) part("img").src = `data:image/jpeg;base64,${picture}`;
  notice(part(":scope > .notice"), problem);
  part(".stats").hidden = !device.version;
  for (const fact of cardOf(host).querySelectorAll("[data-fact]")) fact.textContent = device[fact.dataset.fact] ?? "";
  showModels(part(".list"), models, mayOperate && ((id) => rollback(host, id)));
  part(".rollback").hidden = !(mayOperate && models.some((model) => model.active));
}

function show(devices) {
  devices.forEach(showDevice);
  for (const [host, card] of cards) card.hidden = !devices.some((device) => device.host === host);
  const well = devices.filter(({ health }) => health === "ok").length;
  $("summary").textContent = devices.length ? `${well} of ${devices.length} well.` : "No device is paired yet.";
}

async function greet() {
  const { fingerprint, has_changed } = await api("POST", `${API}/greet`, { host: $("host").value });
  $("fingerprint").textContent = fingerprint;
  $("changed").hidden = !has_changed;
  $("confirm").hidden = false;
}

async function pair() {
  const order = { host: $("host").value, fingerprint: $("fingerprint").textContent, code: $("code").value };
  toast(`Paired with ${(await api("POST", `${API}/pair`, order)).host}.`);
  $("host").value = $("code").value = "";
  $("confirm").hidden = true;
}

async function search() {
  const found = await api("POST", `${API}/search`);
  if (!found.length) toast("No other device announces itself.", "warn");
  $("found").replaceChildren(...found.map(({ host }) => {
    const button = el("button", {}, host);
    action(button, () => {
      $("host").value = host;
      return greet();
    });
    return button;
  }));
}

if ($("pair")) {
  for (const [id, work] of Object.entries({ greet, pair, search })) action($(id), work);
  $("host").addEventListener("input", () => ($("confirm").hidden = true));
}
poll(API, 1000, show, (error) => {
  show([]); // old pictures must not pass for live
  $("summary").textContent = error.message;
});
