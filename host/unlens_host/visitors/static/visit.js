import { $, api, notice, sleep } from "/static/unlens.js";
import { showResult } from "./result.js";

const LONGEST_SIDE = 1024;
const { url } = $("photo").dataset;
const say = (words) => notice($("news"), words);

/** Shrinking it here makes it quick to send, and leaves its place and time on the phone. */
async function shrunk(file) {
  const photo = await createImageBitmap(file).catch(() => {
    throw new Error("That file is not a photo.");
  });
  const scale = Math.min(LONGEST_SIDE / Math.max(photo.width, photo.height), 1);
  const [width, height] = [photo.width, photo.height].map((side) => Math.ceil(side * scale));
  const canvas = Object.assign(document.createElement("canvas"), { width, height });
  canvas.getContext("2d").drawImage(photo, 0, 0, width, height);
  return new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", 0.9));
}

async function send(file) {
  const response = await fetch(url, { method: "POST", body: await shrunk(file) });
  const { ticket, error, hint } = await response.json();
  if (!response.ok) throw new Error(`${error} ${hint}`);
  return ticket;
}

async function follow(ticket) {
  for (;; await sleep(1000)) {
    // A phone that has left the network for a moment keeps its place.
    const news = await api("GET", `${url}/${ticket}`).catch((error) => (error.status ? Promise.reject(error) : {}));
    if (news.state === "declined") return say("This one was not chosen, and has been deleted.");
    if (news.state === "done") {
      showResult(news.pictures);
      return say("Your photo has been deleted. To keep these pictures, save them now.");
    }
    if (news.state === "showing") say("Look at the monitor!");
    if (news.state === "waiting") say(news.ahead ? `Sent. ${news.ahead} ahead of you.` : "Sent. You are next.");
  }
}

$("photo").addEventListener("change", async ({ target }) => {
  if (!target.files.length) return;
  $("choose").hidden = true;
  showResult({});
  say("Sending…");
  await send(target.files[0]).then(follow).catch((error) => say(error.message));
  $("choose").hidden = false;
  target.value = "";
});
