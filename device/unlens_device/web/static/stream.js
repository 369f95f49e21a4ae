import { inView, sleep } from "./unlens.js";

const FRESH_MS = 3000;

/**
 * Draws a long-polled stream of JPEGs on a canvas, for as long as the page is open.
 *
 * The canvas's parent gets `data-state`: "waiting", "live", or "stale" once the picture is too old
 * to pass for live. `url` may be a function that gives it. `onFrame` gets each reply's headers.
 */
export async function watch(canvas, url, { maxFps = 60, onFrame = () => {} } = {}) {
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
    onFrame(response.headers);
  }

  for (;;) {
    await inView();
    while (!canvas.isConnected || !canvas.offsetParent) await sleep(100);
    const paced = sleep(1000 / maxFps - 2);
    try {
      const address = new URL(url instanceof Function ? url() : url, location);
      address.searchParams.set("after", after);
      const response = await fetch(address, { signal: AbortSignal.timeout(8000) });
      if (!response.ok) throw new Error(response.statusText);
      const number = Number(response.headers.get("X-Frame"));
      if (response.status === 200) await draw(response);
      else await sleep(Number(response.headers.get("Retry-After")) * 1000 * (0.5 + Math.random()));
      // A lower number means that the device has restarted.
      after = response.status === 200 ? number : number < after ? 0 : after;
    } catch {
      after = 0;
      await sleep(500);
    }
    await paced;
  }
}
