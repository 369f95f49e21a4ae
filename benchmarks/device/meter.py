"""Times routes inside this process, and notes how far each raises its memory. Linux only."""

import multiprocessing
import re
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tests.device.rigs import Api, until


def megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024e-6


def measured(work):
    """Its result, its milliseconds, and the most that was resident meanwhile."""
    Path("/proc/self/clear_refs").write_text("5")
    began = time.perf_counter()
    return work(), 1000 * (time.perf_counter() - began), megabytes("VmHWM")


class Meter:
    def __init__(self):
        self.rows = {}

    def time(self, label, work, repeats=1):
        results, times_ms, peaks_mb = zip(*(measured(work) for _ in range(repeats)), strict=True)
        self.rows[label] = min(times_ms), max(peaks_mb)
        return results[-1]

    def serve(self, app):
        self._api, self._routes = Api(app), app.url_map.bind("localhost")

    def __call__(self, method, path, json=None, note="", **options):
        """A read is the best of three. A job is timed until it has ended."""
        path = path if path.startswith("/") else f"/api/v1/{path}"
        rule = self._routes.match(path.partition("?")[0], method, return_rule=True)[0].rule

        def ask():
            reply = self._api.client.open(path, method=method, json=json, buffered=True, **options)
            assert reply.status_code < 400, f"{path}: {reply.text}"
            if reply.status_code == 202 and "kind" in reply.json:
                return self._api.finish(reply.json)
            return reply.json

        label = re.sub("<.*?>", "*", rule)
        return self.time(f"{method} {label} {note}", ask, 3 if method == "GET" else 1)

    def wait_for(self, path, condition):
        return until(lambda: condition(now := self._api("GET", path)) and now, 600)


def compare(survey, cases):
    """Run `survey` for each case in a fresh process, and print the figures side by side."""
    columns = []
    for arguments in cases.values():
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            columns.append(process.submit(survey, *arguments).result())
    print_table(cases, columns)


def print_table(headings, columns):
    print(f"{'Time, and most resident':52}", *(f"{heading:>26}" for heading in headings))
    for label in columns[0]:
        print(f"{label:52}", *("{:13,.1f} ms {:6.0f} MB".format(*rows[label]) for rows in columns))
