"""What the device's benchmarks share: the demo as a process, and clients that cost little."""

import asyncio
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def unlens(*words):
    """Run a serving command on a free port, with empty state and cache. Gives its pid and port."""
    command = [Path(sys.executable).with_name("unlens"), *words, "--port", "0"]
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"XDG_DATA_HOME": folder, "UNLENS_CACHE": folder}
        with subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, text=True
        ) as process:
            try:
                yield process.pid, int(re.search(r":(\d+)", process.stdout.readline())[1])
            finally:
                process.terminate()


def resident_mb(pid, field="VmRSS"):
    return (
        int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024e-6
    )


class Client:
    """One kept-alive connection."""

    def __init__(self, port):
        self._port, self._streams, self._credentials = port, None, ""

    async def send(self, method, path, body=b""):
        self._streams = self._streams or await asyncio.open_connection("127.0.0.1", self._port)
        head = f"{method} {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {len(body)}\r\n"
        self._streams[1].write(f"{head}{self._credentials}\r\n".encode() + body)

    async def ask(self, method, path, body=b""):
        await self.send(method, path, body)
        status, *lines = (await self._streams[0].readuntil(b"\r\n\r\n")).decode().split("\r\n")
        assert int(status.split()[1]) < 300, f"{method} {path}: {status}"
        headers = dict(line.split(": ", 1) for line in lines if line)
        return headers, await self._streams[0].readexactly(int(headers.get("Content-Length", 0)))

    async def api(self, method, path, /, **fields):
        _, reply = await self.ask(method, f"/api/v1/{path}", json.dumps(fields).encode())
        return json.loads(reply or "null")

    async def take_csrf_token(self):
        headers, page = await self.ask("GET", "/")
        token = re.search(r'csrf-token" content="([^"]+)', page.decode())[1]
        cookie = headers["Set-Cookie"].split(";")[0]
        self._credentials = f"Cookie: {cookie}\r\nX-CSRFToken: {token}\r\n"

    async def picture(self, after=0, stream="live"):
        """The number of the next picture. It asks again at once, whatever the server advises."""
        while True:
            headers, jpeg = await self.ask("GET", f"/api/v1/{stream}?after={after}")
            if jpeg:
                return int(headers["X-Frame"])

    async def watch(self, received, stream="live"):
        number = 0
        while True:
            number = await self.picture(number, stream)
            received.append(time.monotonic())

    async def watch_in_runs(self, received):
        """As the booth page does. The server sends each picture as one chunk."""
        while True:
            headers, _ = await self.ask("GET", "/api/v1/live?seconds=5&fps=30")
            while "Transfer-Encoding" in headers:
                size = int(await self._streams[0].readline(), 16)
                if b"image/jpeg" in (await self._streams[0].readexactly(size + 2))[:60]:
                    received.append(time.monotonic())
                if not size:
                    break

    async def pipeline_fps(self, seconds):
        first, began = (await self.api("GET", "status"))["frame"], time.monotonic()
        for _ in range(seconds):  # in steps, or the server would close the idle connection
            await asyncio.sleep(1)
            last = (await self.api("GET", "status"))["frame"]
        return (last - first) / (time.monotonic() - began)

    def close(self):
        if self._streams:
            self._streams[1].close()
