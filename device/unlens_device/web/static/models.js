import { showModels } from "./model-list.js";
import { $, action, api, attempt, el, notice, poll, toast, upload } from "./unlens.js";

const API = "/api/v1/models";

async function switched({ model }) {
  toast(model ? `Running ${model.name}.` : "Running without an installed model.");
  show(await api("GET", API));
}

const rollback = async (to) => switched(await api("POST", `${API}/rollback`, { to }));

function show({ models, running, warning, keys }) {
  $("running").textContent = running ? `The live picture comes from ${running}.` : "There is no live picture.";
  notice($("warning"), warning);
  showModels($("models"), models, rollback);
  $("none").hidden = models.length > 0;
  $("rollback").disabled = !models.some((model) => model.active);
  if ($("keys") && $("keys").children.length !== keys.length) $("keys").replaceChildren(...keys.map(keyRow));
}

function keyRow({ name, fingerprint }) {
  const button = el("button", { className: "quiet danger" }, "Unpair");
  action(button, () => api("DELETE", "/api/v1/pairing", { fingerprint }));
  return el("li", { title: fingerprint }, el("span", {}, name), button);
}

action($("rollback"), () => rollback(null));
$("bundle").addEventListener("change", attempt(async ({ target }) => {
  if (!target.files.length) return;
  $("upload-label").textContent = "Checking…";
  try {
    await switched(await upload($("force").checked ? `${API}?force` : API, target.files[0]));
  } finally {
    $("upload-label").textContent = "Upload a model";
    target.value = "";
  }
}));
if ($("invite")) {
  action($("invite"), async () => {
    $("code").lastElementChild.textContent = (await api("POST", "/api/v1/pairing")).code;
    $("code").hidden = false;
  });
}
poll(API, 1500, show);
