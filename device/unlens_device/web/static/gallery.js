import { METHOD_NAMES, duration, slider, strengthText } from "./controls.js";
import { $, action, api, attempt, el, showJob, toast } from "./unlens.js";

const KINDS = { snapshot: "Snapshot", still: "Still", clip: "Clip", "time-lapse": "Time-lapse" };
const PAGE_SIZE = 60;

const tiles = new Map();
let open;

const urlOf = (shot) => `/api/v1/shots/${shot.id}`;
const titleOf = (shot) => shot.name || KINDS[shot.kind];
const dateOf = (shot) => new Date(shot.taken).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
// A new recipe must give a new address, or the browser would keep the picture that it has.
const fileOf = (shot, name) =>
  `${urlOf(shot)}/${name}?${new URLSearchParams({ v: JSON.stringify([shot.recipe, shot.look]) })}`;

function showTile(shot) {
  const picture = el("img", { src: fileOf(shot, "thumbnail.jpg"), alt: "", loading: "lazy" });
  const count = shot.frames > 1 ? [el("figcaption", {}, `${shot.frames} frames`)] : [];
  const tile = el(
    "a",
    { className: "shot", href: `#${shot.id}` },
    el("figure", { className: "pane" }, picture, ...count),
    el("strong", {}, titleOf(shot)),
    el("small", { className: "muted" }, dateOf(shot)),
  );
  if (tiles.has(shot.id)) tiles.get(shot.id).replaceWith(tile);
  else $("shots").append(tile);
  tiles.set(shot.id, tile);
}

async function loadMore() {
  const oldest = [...tiles.keys()].at(-1);
  const shots = await api("GET", `/api/v1/shots${oldest ? `?before=${oldest}` : ""}`);
  shots.forEach(showTile);
  $("more").hidden = shots.length < PAGE_SIZE;
  $("empty").hidden = tiles.size > 0;
}

const showStrength = slider("strength", strengthText);

function showShot(shot) {
  open = shot;
  const { method, shape, strength } = shot.recipe;
  const file = shot.has_movie ? "movie.webm" : "picture.png";
  const player = { controls: true, autoplay: true, loop: true, muted: true, playsInline: true };
  const media = shot.has_movie ? el("video", player) : el("img", { alt: titleOf(shot) });
  $("media").replaceChildren(Object.assign(media, { src: fileOf(shot, file) }));
  const facts = {
    Taken: dateOf(shot),
    Method: METHOD_NAMES[method] ?? method,
    Size: `${shape[1]}×${shape[0]}`,
    Exposure: `${duration(shot.exposure_us)}, gain ${shot.gain.toFixed(1)}`,
  };
  const fact = ([name, value]) => el("div", {}, el("dt", {}, name), el("dd", {}, value));
  $("facts").replaceChildren(...Object.entries(facts).map(fact));
  $("heading").textContent = titleOf(shot);
  $("name").value = shot.name;
  $("note").value = shot.note;
  showStrength(Math.log10(strength));
  $("download").href = `${urlOf(shot)}/${file}?download`;
  $("zip").href = `${urlOf(shot)}/zip`;
  if (!$("viewer").open) $("viewer").showModal();
}

async function followAddress() {
  const id = location.hash.slice(1);
  if (id) showShot(await api("GET", urlOf({ id: encodeURIComponent(id) })));
  else $("viewer").close();
}

for (const field of ["name", "note"]) {
  $(field).onchange = attempt(async () => {
    const shot = await api("PATCH", urlOf(open), { [field]: $(field).value });
    if (tiles.has(shot.id)) showTile(shot);
    if (shot.id === open.id) $("heading").textContent = titleOf(shot);
  });
}

action($("again"), async () => {
  const url = urlOf(open);
  const job = await api("POST", `${url}/reconstruct`, {
    method: $("method").value,
    strength: 10 ** $("strength").valueAsNumber,
    look: $("current-look").checked ? "current" : "saved",
  });
  await showJob($("job"), job);
  const shot = await api("GET", url);
  if (tiles.has(shot.id)) showTile(shot);
  if ($("viewer").open && shot.id === open.id) showShot(shot);
});

if ($("delete")) {
  action($("delete"), async () => {
    if (!confirm("Delete this shot and its raw frames? This cannot be undone.")) return;
    await api("DELETE", urlOf(open));
    tiles.get(open.id)?.remove();
    tiles.delete(open.id);
    $("empty").hidden = tiles.size > 0;
    $("viewer").close();
    toast("Deleted.");
  });
}

action($("more"), loadMore);
$("close").onclick = () => $("viewer").close();
$("viewer").onclose = () => {
  $("media").replaceChildren();
  history.replaceState(null, "", location.pathname);
};
window.onhashchange = attempt(followAddress);
attempt(loadMore)().then(attempt(followAddress));
