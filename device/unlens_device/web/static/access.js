import { $, action, api, attempt, el, toast } from "./unlens.js";

function manage(kind, removal, onCreated) {
  const url = `/api/v1/${kind}`;
  const refresh = async () => $(kind).replaceChildren(...(await api("GET", url)).map(row));

  function row({ id, name, role }) {
    const remove = el("button", { className: "quiet danger", ariaLabel: `${removal} ${name}` }, removal);
    action(remove, async () => {
      if (!confirm(`${removal} “${name}”?`)) return;
      await api("DELETE", `${url}/${id}`);
      await refresh();
    });
    return el("li", {}, el("strong", {}, name), el("span", { className: "badge" }, role), remove);
  }

  $(`${kind}-form`).onsubmit = attempt(async (event) => {
    event.preventDefault();
    onCreated(await api("POST", url, Object.fromEntries(new FormData(event.target))));
    event.target.reset();
    await refresh();
  });
  attempt(refresh)();
}

manage("users", "Remove", ({ name }) => toast(`Saved ${name}.`));
manage("tokens", "Revoke", ({ token }) => {
  $("new-token").hidden = false;
  $("new-token").querySelector("code").textContent = token;
});
