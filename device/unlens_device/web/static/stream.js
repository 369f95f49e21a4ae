import { inView, sleep } from "./unlens.js";

const FRESH_MS = 3000;

/** The newest picture of each stretch of a multipart reply, as a Response of its own. */
async function* newestParts(response) {
  const reader = response.body.getReader();
  for (let read, held = new Uint8Array(); !(read = await reader.read()).done; ) {
    held = new Uint8Array(await new Blob([held, read.value]).arrayBuffer());
    let head, newest;
    while ((head = String.fromCharCode(...held.subarray(0, 300)).match(/^[^]*?\r\n\r\n/)?.[0])) {
      const headers = new Headers([...head.matchAll(/(\S+): (.*)/g)].map((line) => line.slice(1)));
      const end = head.length + Number(headers.get("Content-Length"));
      if (held.length < end) break;
      [newest, held] = [new Response(held.subarray(head.length, end), { headers }), held.subarray(end)];
    }
    if (newest) yield newest;
  }
}

/**
 * Draws a long-polled stream of JPEGs on a canvas, for as long as the page is open.
 *
 * The canvas's parent gets `data-state`: "waiting", "live", or "stale" once the picture is too old
 * to pass for live. `url` may be a function that gives it. `onFrame` gets each reply's headers.
 * With `seconds`, each request brings that long a run of pictures, which a crowd needs. It also holds
 * one of the browser's six connections.
 */
export async function watch(canvas, url, { maxFps = 60, seconds = 0, onFrame = () => {} } = {}) {
  const pane = canvas.parentElement;
  let [after, staleTimer] = [0, 0];
  pane.dataset.state = "waiting";

  async function draw(response) {
    const picture = await createImageBitmap(await response.blob());
    const { width, height } = picture;
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    canvas.getContext("2d").drawImage(picture, 0, 0);
    picture.close();

    const freshMs = Number(response.headers.get("X-Fresh-Ms") ?? FRESH_MS);
    pane.dataset.state = freshMs > 0 ? "live" : "stale";
    clearTimeout(staleTimer);
    staleTimer = setTimeout(() => (pane.dataset.state = "stale"), freshMs);
    after = Number(response.headers.get("X-Frame"));
    onFrame(response.headers);
  }

  for (;;) {
    await inView();
    while (!canvas.isConnected || !canvas.offsetParent) await sleep(100);
    const paced = sleep(1000 / maxFps - 2);
    try {
      const address = new URL(url instanceof Function ? url() : url, location);
      for (const pair of Object.entries({ after, seconds, fps: maxFps })) address.searchParams.set(...pair);
      const response = await fetch(address, { signal: AbortSignal.timeout(8000 + 1000 * seconds) });
      if (!response.ok) throw new Error(response.statusText);
      if (response.status === 200) {
        for await (const picture of seconds ? newestParts(response) : [response]) await draw(picture);
      } else {
        await sleep(Number(response.headers.get("Retry-After")) * 1000 * (0.5 + Math.random()));
        if (Number(response.headers.get("X-Frame")) < after) after = 0; // the device has restarted
      }
    } catch {
      after = 0;
      await sleep(500);
    }
    await paced;
  }
}
