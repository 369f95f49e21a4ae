// What every page shares. Text from the server only ever enters a page as text nodes.

const NO_ANSWER = "The device does not answer.";

export const $ = (id) => document.getElementById(id);
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export function el(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** Calls the HTTP API. A refusal is thrown as an Error with the server's own words. */
export async function api(method, url, body, { timeoutMs = 120_000, keepalive = false } = {}) {
  const headers = { "X-CSRFToken": document.querySelector("meta[name=csrf-token]")?.content ?? "" };
  if (body !== undefined && !(body instanceof FormData)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  const signal = AbortSignal.timeout(timeoutMs);
  const response = await fetch(url, { method, headers, body, signal, keepalive }).catch(() => {
    throw new Error(NO_ANSWER);
  });
  const reply = await response.json().catch(() => null);
  if (response.ok && reply === null && response.status !== 204) throw new Error(NO_ANSWER);
  if (response.ok) return reply;
  const words = reply?.error ? `${reply.error} ${reply.hint}`.trim() : response.statusText;
  throw Object.assign(new Error(words), { status: response.status });
}

export function upload(url, file) {
  const form = new FormData();
  form.append("file", file);
  return api("POST", url, form);
}

export function toast(content, tone = "good") {
  const note = el("div", { className: `toast ${tone}` }, ...[content].flat());
  // An open dialog covers everything outside it.
  (document.querySelector("dialog[open] .toasts") ?? $("toasts")).append(note);
  setTimeout(() => note.remove(), tone === "bad" ? 9000 : 4000);
}

/** Wraps an event handler so that its failure is shown. */
export const attempt = (work) => async (...args) => {
  try {
    return await work(...args);
  } catch (error) {
    toast(error.message, "bad");
  }
};

/** Runs `work` when the button is pressed, and keeps it from being pressed again meanwhile. */
export function action(button, work) {
  button.addEventListener("click", async (event) => {
    if (button.ariaBusy === "true") return;
    button.ariaBusy = "true";
    await attempt(work)(event);
    button.ariaBusy = "false";
  });
}

/** Resolves once the tab is in view, so that a phone in a pocket costs the device nothing. */
export async function inView() {
  while (document.hidden) await sleep(200);
}

/** Fetches JSON for as long as the page is open, through any outage. */
export async function poll(url, ms, onData, onError = () => {}) {
  for (;;) {
    await inView();
    await api("GET", url, undefined, { timeoutMs: 5000 }).then(onData, onError).catch(reportError);
    await sleep(ms);
  }
}

/** Resolves with the job's result, or with null if it was cancelled. */
async function followJob(job, onUpdate) {
  for (;;) {
    onUpdate(job);
    if (job.state === "failed") throw new Error(job.error, { cause: "job" });
    if (job.state === "done") return job.result ?? {};
    if (job.state === "cancelled") return null;
    await sleep(200);
    job = await api("GET", `/api/v1/jobs/${job.id}`);
  }
}

export function timeSpan(seconds) {
  const minutes = Math.round(seconds / 60);
  if (minutes >= 60) return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  return seconds >= 90 ? `${minutes} min` : `${Math.ceil(seconds)} s`;
}

/** A progress bar with a Stop button. Call `update` with each new description of the job. */
function jobBar({ id, kind }) {
  const [label, bar] = [el("span"), el("progress")];
  const stop = el("button", { className: "quiet", type: "button" }, "Stop");
  action(stop, () => api("POST", `/api/v1/jobs/${id}/cancel`));
  const update = ({ message, done, total, eta_s }) => {
    label.textContent = (message || kind) + (eta_s > 1 ? ` · ${timeSpan(eta_s)} left` : "");
    if (total) Object.assign(bar, { max: total, value: done });
  };
  return Object.assign(el("div", { className: "job" }, label, stop, bar), { update });
}

/** Follows a job with its progress bar inside `holder`. */
export async function showJob(holder, job) {
  const bar = holder.appendChild(jobBar(job));
  try {
    return await followJob(job, bar.update);
  } finally {
    bar.remove();
  }
}

export function notice(element, text) {
  element.hidden = !text;
  element.textContent = text ?? "";
}

/** On a logarithmic scale, since the few brightest pixels matter most. The last bar is clipping. */
export function drawHistogram(canvas, counts) {
  const { width, height } = Object.assign(canvas, { width: counts.length * 8, height: 96 });
  const [context, theme] = [canvas.getContext("2d"), getComputedStyle(canvas)];
  const [tallest, step] = [Math.log1p(Math.max(...counts, 1)), width / counts.length];
  counts.forEach((count, index) => {
    const bar = (Math.log1p(count) / tallest) * height;
    context.fillStyle = theme.getPropertyValue(index === counts.length - 1 ? "--bad" : "--accent");
    context.fillRect(index * step, height - bar, step - 2, bar);
  });
}
