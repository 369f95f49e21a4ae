import { bindSwitch, settings } from "./controls.js";
import { $, api, attempt, toast } from "./unlens.js";

bindSwitch("kiosk");
bindSwitch("booth_saving");
settings.follow(({ booth_title }) => {
  // The reply to another change must not wipe what is being typed.
  if (document.activeElement !== $("booth_title")) $("booth_title").value = booth_title;
});
$("booth_title").onchange = attempt(async ({ target }) => {
  await settings.change({ booth_title: target.value });
  toast("Saved.");
});

attempt(async () => {
  await settings.refresh();
  const { url } = await api("GET", "/api/v1/booth");
  $("address").textContent = url
    ? `Visitors watch at ${url}`
    : "Phones cannot connect: unlens listens on this machine only. Start it with --host 0.0.0.0.";
})();
