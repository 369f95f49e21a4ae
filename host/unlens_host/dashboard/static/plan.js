import { $, action, api, notice, toast } from "/static/unlens.js";

const text = $("text");
let saved = text.value;

function numberLines() {
  text.rows = text.value.split("\n").length;
  $("numbers").textContent = Array.from({ length: text.rows }, (_, index) => index + 1).join("\n");
}

function selectLine(number) {
  const lines = text.value.split("\n");
  const start = lines.slice(0, number - 1).reduce((length, line) => length + line.length + 1, 0);
  text.focus({ preventScroll: true });
  text.setSelectionRange(start, start + (lines[number - 1] ?? "").length);
}

action($("save"), async () => {
  const typed = text.value;
  try {
    await api("PUT", "/api/v1/rig/plan", { text: typed });
  } catch (error) {
    notice($("problem"), error.message);
    const line = error.message.match(/^line (\d+)/);
    if (line) selectLine(Number(line[1]));
    return;
  }
  saved = typed;
  notice($("problem"), "");
  toast("The plan is saved.");
});

$("preset").addEventListener("change", ({ target }) => {
  if (target.value && confirm("Replace the text with this preset? Nothing is saved yet.")) text.value = target.value;
  target.value = "";
  numberLines();
});
text.addEventListener("input", numberLines);
addEventListener("beforeunload", (event) => text.value !== saved && event.preventDefault());
numberLines();
