"""`unlens demo`: the time to its first picture, its frame rate and its memory."""

import asyncio
import statistics
import time

from client import Client, resident_mb, unlens


async def first_picture_s():
    began = time.monotonic()
    with unlens("demo", "--no-browser") as (_, port):
        await Client(port).picture()
        return time.monotonic() - began


async def main():
    starts = [await first_picture_s() for _ in range(5)]
    print(
        f"first picture: median {statistics.median(starts):.2f} s, worst {max(starts):.2f} s of 5"
    )
    with unlens("demo", "--no-browser") as (pid, port):
        operator, received = Client(port), []
        await operator.picture()
        viewer = asyncio.create_task(Client(port).watch(received))
        await asyncio.sleep(1)
        received.clear()
        fps, status = await operator.pipeline_fps(8), await operator.api("GET", "status")
        delivered = (len(received) - 1) / (received[-1] - received[0])
        print(f"{status['method']}: {fps:.1f} frames a second, {delivered:.1f} at the viewer")
        print(f"latency, end of exposure to JPEG: {status['latency_ms']:.0f} ms")
        print(f"most resident: {resident_mb(pid, 'VmHWM'):.0f} MB")

        await operator.take_csrf_token()
        for method in "wiener", "refined", "admm":
            await operator.api("PATCH", "settings", method=method)
            while (await operator.api("GET", "status"))["method"] != method:
                await asyncio.sleep(0.1)
            await asyncio.sleep(2)
            fps, (height, width) = (
                await operator.pipeline_fps(3),
                (await operator.api("GET", "status"))["shape"],
            )
            print(f"{method}: {fps:.1f} frames a second at {width}×{height}")
        print(f"most resident after every method: {resident_mb(pid, 'VmHWM'):.0f} MB")
        viewer.cancel()


asyncio.run(main())
