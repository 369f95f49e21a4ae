// Controls that show the device's settings and change them.

import { $, action, api, attempt } from "./unlens.js";

export const METHOD_NAMES = { learned: "Learned", "any-psf": "Learned", wiener: "Wiener", refined: "Refined Wiener", admm: "ADMM", fista: "FISTA" };

const twoFigures = (value) => Number(value.toPrecision(2));
export const percent = (share) => `${Math.round(share * 100)}%`;
export const strengthText = (exponent) => `${twoFigures(10 ** exponent)}×`;
export const duration = (us) => (us >= 1e6 ? `${twoFigures(us / 1e6)} s` : `${twoFigures(us / 1e3)} ms`);

/** Sends while it is dragged, but one request at a time. Returns a function that shows a value. */
export function slider(id, format, send = () => {}) {
  const input = $(id);
  let [sending, held] = [false, false];
  const label = () => ($(`${id}-value`).value = format(input.valueAsNumber));
  input.onpointerdown = () => (held = true);
  input.onpointerup = input.onpointercancel = () => (held = false);
  input.oninput = async () => {
    label();
    if (sending) return;
    sending = true;
    for (let sent; sent !== input.valueAsNumber; ) await attempt(send)((sent = input.valueAsNumber));
    sending = false;
  };
  label();
  return (value) => {
    if (held || sending) return;
    input.value = value;
    label();
  };
}

/** A resource that the page mirrors: every reply goes to all that `follow` it. */
function mirror(url) {
  const followers = [];
  let value;
  const take = (reply) => followers.forEach((follower) => follower((value = reply)));
  const refresh = async () => take(await api("GET", url));
  return {
    get value() {
      return value;
    },
    take,
    refresh,
    follow: (follower) => followers.push(follower),
    async change(changes) {
      try {
        take(await api("PATCH", url, changes));
      } catch (error) {
        if (value) take(value); // puts the control back
        throw error;
      }
    },
  };
}

export const settings = mirror("/api/v1/settings");
export const simulator = mirror("/api/v1/simulator");

export function bindSwitch(name) {
  $(name).onchange = attempt(() => settings.change({ [name]: $(name).checked }));
  settings.follow((now) => ($(name).checked = now[name]));
}

export function bindSlider(resource, name, format) {
  const show = slider(name, format, (value) => resource.change({ [name]: value }));
  resource.follow((now) => show(now[name]));
}

export function bindLook() {
  // The mirror comes after the turns, so it reverses them.
  const clockwise = ({ quarter_turns, mirror }) => (quarter_turns + (mirror ? 3 : 1)) % 4;
  action($("rotate"), () => settings.change({ quarter_turns: clockwise(settings.value) }));
  action($("mirror"), () => settings.change({ mirror: !settings.value.mirror }));
  action($("balance"), async () => settings.take(await api("POST", "/api/v1/white-balance")));
  action($("unbalance"), () => settings.change({ white_balance: [1, 1, 1], gamma: 1 }));
  bindSlider(settings, "zoom", (zoom) => `${zoom.toFixed(1)}×`);
  bindSlider(settings, "gamma", (gamma) => (gamma === 1 ? "off" : gamma.toFixed(1)));
}
