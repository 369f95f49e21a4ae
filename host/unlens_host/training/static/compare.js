import { $, api, el, notice } from "/static/unlens.js";

const SIDES = ["before", "after"];
let latest = 0;

/** Fills the Compare card for the run at `url`. An answer that a newer question overtook is dropped. */
export async function compare(url) {
  const turn = ++latest;
  $("comparison").hidden = true;
  notice($("comparing"), "Running both on the same captures…");
  try {
    const result = await api("GET", `${url}/comparison?${new URLSearchParams({ device: $("rival").value })}`);
    if (turn === latest) show(result);
  } catch (error) {
    if (turn === latest) notice($("comparing"), error.message);
  }
}

function show({ names, scores, scored_on, samples }) {
  const cells = (...texts) => texts.map((text) => el("td", {}, text));
  const decibels = (score) => (score ? `${score.psnr.toFixed(1)} dB` : "no target");
  const buttons = samples.map((sample) =>
    el("button", { title: sample.label, onclick: () => choose(sample) }, el("img", { src: sample.pictures.target ?? sample.pictures.after, alt: sample.label })));

  function choose(sample) {
    buttons.forEach((button, index) => (button.ariaPressed = samples[index] === sample));
    for (const side of SIDES) {
      $(side).src = sample.pictures[side];
      $(`${side}-name`).textContent = names[side];
    }
    $("scores").replaceChildren(...SIDES.map((side) =>
      el("tr", {}, ...cells(names[side], decibels(scores[side]), scores[side].ssim.toFixed(3), decibels(sample.scores[side])))));
  }

  $("samples").replaceChildren(...buttons);
  $("scored-on").textContent = `The means of ${scored_on}, each picture at its best brightness.`;
  choose(samples[0]);
  notice($("comparing"), "");
  $("comparison").hidden = false;
}

$("divide").addEventListener("input", ({ target }) => $("wipe").style.setProperty("--divide", `${target.value}%`));
