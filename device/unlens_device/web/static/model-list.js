import { action, el } from "./unlens.js";

/** Shows a device's kept models in `list`. Buttons are redrawn only when something has changed. */
export function showModels(list, models, restore) {
  const key = JSON.stringify([models, Boolean(restore)]);
  if (list.dataset.shown === key) return;
  list.dataset.shown = key;
  list.replaceChildren(...models.map(({ id, name, added, frame_ms, failure, active }) => {
    const facts = `${new Date(added).toLocaleString()} · ${frame_ms} ms a frame · ${id}`;
    const words = el("div", {}, el("p", {}, name), el("small", { className: "muted" }, facts));
    if (failure) words.append(el("p", { className: "notice bad" }, failure));
    if (active) return el("li", {}, words, el("span", { className: "badge good" }, "Active"));
    const button = el("button", { hidden: !restore }, "Restore");
    action(button, () => restore(id));
    return el("li", {}, words, button);
  }));
}
