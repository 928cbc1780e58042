"""The verdicts and the instruments of `make bench`."""

import os
import time

import pytest

from hack.bench.process import cpu_seconds, peak_mib
from hack.bench.targets import verdict


@pytest.mark.parametrize(
    ("key", "met", "missed"), [("throughput", 0.8, 0.799), ("real_pod_time", 1.5, 1.501)]
)
def test_a_figure_on_the_wrong_side_of_its_target_is_called_missed(key, met, missed):
    assert verdict(key, met).endswith(": met")
    assert verdict(key, missed).endswith(": MISSED")


def test_cpu_time_agrees_with_the_clock_of_the_process():
    assert time.process_time() - 0.05 <= cpu_seconds(os.getpid()) <= time.process_time() + 0.05


def test_peak_memory_counts_what_has_been_freed():
    ballast = b"x" * (200 << 20)
    del ballast
    assert 200 < peak_mib(os.getpid()) < 20_000
