"""The demo at full rate for twenty minutes, or as many as given, in use all the while."""

import asyncio
import statistics
import sys
import time
from pathlib import Path

from client import Client, resident_mb, unlens


async def come_and_go(port):
    """Visitors who take one picture and leave, and others who leave before the answer."""
    while True:
        await (patient := Client(port)).picture()
        await (impatient := Client(port)).send("GET", "/api/v1/live?after=999999999")
        await asyncio.sleep(0.5)
        patient.close()
        impatient.close()


async def operate(port):
    await (operator := Client(port)).take_csrf_token()
    while True:
        for method, strength in ("wiener", 1), ("wiener", 2), ("learned", 1), ("learned", 1):
            await operator.api("PATCH", "settings", method=method, strength=strength)
            await operator.picture((await operator.api("GET", "status"))["frame"])
            shot = await operator.api("POST", "snapshots")
            await operator.ask("GET", f"/api/v1/shots/{shot['id']}/picture.png")
            await operator.api("DELETE", f"shots/{shot['id']}")
            await asyncio.sleep(5)


async def main(minutes):
    with unlens("demo", "--no-browser") as (pid, port):
        meter, received, memory, handles = Client(port), [], [], []
        await meter.picture()
        users = [Client(port).watch(received, stream) for stream in ("live", "live", "raw")]
        users = [asyncio.create_task(user) for user in (*users, come_and_go(port), operate(port))]
        began = time.monotonic()
        print("minute  frames/s  resident MB  file handles  threads")
        for minute in range(1, minutes + 1):
            fps = await meter.pipeline_fps(round(began + 60 * minute - time.monotonic()))
            files, threads = (len(list(Path(f"/proc/{pid}", x).iterdir())) for x in ("fd", "task"))
            memory.append(resident_mb(pid))
            handles.append(files)
            print(f"{minute:6} {fps:9.1f} {memory[-1]:12.1f} {files:13} {threads:8}", flush=True)
            for user in users:
                if user.done():
                    user.result()
        half = minutes // 2
        slope = statistics.linear_regression(range(half, minutes), memory[half:]).slope
        print(f"{(await meter.api('GET', 'status'))['frame']} frames made, {len(received)} fetched")
        print(
            f"second half: {slope:+.2f} MB a minute; {min(handles)} to {max(handles)} file handles"
        )


asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 20))
