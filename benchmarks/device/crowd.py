"""A hundred viewers, ten of them stalled; then the same crowd while the camera fails."""

import asyncio
import multiprocessing
import socket
import statistics
import tempfile
import time
from pathlib import Path

from client import Client, resident_mb

WELL, FROZEN, UNPLUGGED = range(3)
VIEWERS, STALLED, SECONDS = 100, 10, 10


def serve(fault, ports):
    """The appliance with its simulated camera, which fails as `fault` says."""
    from unlens.errors import CameraError
    from unlens_device import cli, equipment
    from unlens_device.appliance import Appliance
    from unlens_device.web.app import create_app
    from unlens_device.web.server import WebServer

    cli._prepare_to_serve()
    open_camera = equipment.open_camera

    def open_faulty(*arguments, **options):
        if fault.value == UNPLUGGED:
            raise CameraError("The camera is unplugged.")
        camera = open_camera(*arguments, **options)
        read = camera.read

        def read_faulty(timeout_s):
            if fault.value == WELL:
                return read(timeout_s)
            time.sleep(timeout_s * (fault.value == FROZEN))
            raise CameraError("The camera sent no frame.")

        camera.read = read_faulty
        return camera

    equipment.open_camera = open_faulty
    with (
        tempfile.TemporaryDirectory() as state,
        Appliance(Path(state), equipment.Given("sim")) as device,
        WebServer(create_app(device), "127.0.0.1", 0) as server,
    ):
        ports.send(server.port)
        ports.recv()


async def stall(port, index):
    """Half stop in mid-request, and half ask for pictures that they never read."""
    request = b"GET /api/v1/live HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n"
    while True:
        with socket.socket() as client:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
            client.connect(("127.0.0.1", port))
            client.sendall(request[:20] if index % 2 else request * 500)
            await asyncio.sleep(9)


async def status_times(port, seconds):
    times_ms, end = [], time.monotonic() + seconds
    while (began := time.monotonic()) < end:
        await (client := Client(port)).api("GET", "status")  # on a new connection each time
        times_ms.append(1000 * (time.monotonic() - began))
        client.close()
        await asyncio.sleep(0.02)
    slow_ms = statistics.quantiles(times_ms, n=100)[98]
    return f"99% of {len(times_ms)} status requests within {slow_ms:.0f} ms"


async def measure(pid, port, fault):
    meter, received = Client(port), []
    await meter.picture()
    viewers = [asyncio.create_task(Client(port).watch(received))]
    await asyncio.sleep(1)
    alone = await meter.pipeline_fps(SECONDS // 2)
    print(f"one viewer: {alone:.1f} frames a second")

    watching, crowd = VIEWERS - STALLED, []
    viewers += [asyncio.create_task(stall(port, index)) for index in range(STALLED)]
    for way, watch in ("one by one", Client.watch), ("in runs", Client.watch_in_runs):
        for viewer in viewers[0], *crowd:
            viewer.cancel()
        crowd = [asyncio.create_task(watch(Client(port), received)) for _ in range(watching)]
        await asyncio.sleep(3)
        received.clear()
        meter = Client(port)
        fps, status = await asyncio.gather(meter.pipeline_fps(SECONDS), status_times(port, SECONDS))
        print(f"{VIEWERS} viewers, {way}: {fps:.1f} frames a second ({fps / alone:.0%}); {status}")
        print(f"  each viewer gets {len(received) / SECONDS / watching:.1f} frames a second")

    for name, kind in ("frozen", FROZEN), ("unplugged", UNPLUGGED):
        fault.value = kind
        status = await status_times(port, SECONDS - 2)
        last = (await Client(port).api("GET", "status"))["frame"]
        fault.value, began = WELL, time.monotonic()
        await Client(port).picture(after=last)
        print(f"camera {name}: {status}; live {time.monotonic() - began:.1f} s after it is back")
    print(f"most resident: {resident_mb(pid, 'VmHWM'):.0f} MB")
    assert not any(viewer.done() for viewer in viewers[1:] + crowd), "a viewer lost its connection"


def main():
    fault, (ours, theirs) = multiprocessing.RawValue("i", WELL), multiprocessing.Pipe()
    device = multiprocessing.Process(target=serve, args=(fault, theirs))
    device.start()
    try:
        asyncio.run(measure(device.pid, ours.recv(), fault))
    finally:
        ours.send("stop")
        device.join()


if __name__ == "__main__":
    main()
