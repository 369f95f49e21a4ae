import threading

import pytest

from unlens.threads import in_threads, in_threads_reporting


def test_results_come_in_order_and_work_stays_near_its_reader():
    started = []
    results = in_threads(lambda n: started.append(n) or -n, range(5000))
    assert next(results) == 0
    assert len(started) < 2000
    assert list(results) == [-n for n in range(1, 5000)]


def test_progress_that_raises_stops_work_in_the_middle_of_an_item():
    def endless(_, report):
        while True:
            report(1, 2)

    def stop_once_begun(done, total):
        if done:
            raise KeyboardInterrupt

    threads = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        list(in_threads_reporting(endless, range(100), stop_once_begun))
    assert threading.active_count() <= threads
