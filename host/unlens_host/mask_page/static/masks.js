import { $, action, api, attempt, el, showJob } from "/static/unlens.js";

function scoreRow({ name, mean_mtf, side_lobe, information_bits, bits_by_bit_depth, tolerance }) {
  const scores = [mean_mtf, side_lobe, information_bits, bits_by_bit_depth[4]];
  const span = tolerance ? `${tolerance.range_mm.join(" to ")} mm` : "–";
  const cells = [name, ...scores.map((score) => score.toFixed(3)), span];
  return el("tr", {}, ...cells.map((text) => el("td", {}, text)));
}

async function show(job) {
  const result = await showJob($("progress"), job);
  if (!result) return;
  $("scores").replaceChildren(...result.analyses.map(scoreRow));
  $("figure").src = $("save-figure").href = result.figure;
  const numbers = encodeURIComponent(JSON.stringify(result.analyses, null, 2));
  $("save-numbers").href = `data:application/json,${numbers}`;
  $("result").hidden = false;
}

async function showNewest() {
  const jobs = await api("GET", "/api/v1/jobs");
  const newest = jobs.findLast(({ kind, state }) => kind === "mask analysis" && state !== "failed");
  if (newest) await show(newest);
}

if ($("compare")) {
  action($("compare"), async () =>
    show(await api("POST", "/api/v1/masks/analysis", new FormData($("choice")))),
  );
}
attempt(showNewest)();
