import { $, api, attempt } from "/static/unlens.js";
import { datasetUrl, reportUrl, sampleStrip } from "./samples.js";

const PAGE = 12;
let newestRequest = 0;

const show = attempt(async (start) => {
  const [name, request] = [$("name").value, ++newestRequest];
  const query = new URLSearchParams({ start: Math.max(start, 0), count: PAGE });
  if ($("split").value) query.set("split", $("split").value);
  const { total, cameras, lensless, samples } = await api("GET", `${datasetUrl(name)}?${query}`);
  if (request !== newestRequest) return;

  start = Number(query.get("start"));
  Object.assign($("seek"), { max: Math.max(total - 1, 0), value: start });
  $("back").disabled = start === 0;
  $("next").disabled = start + PAGE >= total;
  $("report").href = reportUrl(name);
  $("range").textContent = total
    ? `${(start + 1).toLocaleString()} to ${(start + samples.length).toLocaleString()} of ${total.toLocaleString()}`
    : "No samples";
  $("samples").replaceChildren(...samples.map((sample) => sampleStrip(name, sample, cameras, lensless[0])));
});

for (const choice of ["name", "split"]) $(choice).addEventListener("change", () => show(0));
$("seek").addEventListener("change", () => show($("seek").valueAsNumber));
$("back").addEventListener("click", () => show($("seek").valueAsNumber - PAGE));
$("next").addEventListener("click", () => show($("seek").valueAsNumber + PAGE));
show(0);
