"""Measures unsealing an archive of the largest published size: python -m hack.bench.unseal [MEGABYTES]."""

import hmac
import os
import random
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from hack.bench.process import peak_mib
from proctor.sealing import container, fcref


def compare_keystreams(size: int) -> None:
    key, start = bytes(32), time.process_time()
    fast = b"".join(container.keystream(key, size))
    middle = time.process_time()
    plain = b"".join(hmac.digest(key, block.to_bytes(8), "sha256") for block in range(size // 32 + 1))
    ours, loop = middle - start, time.process_time() - middle
    assert fast == plain[:size]
    print(f"keystream: {ours:.1f} s, a plain loop {loop:.1f} s: {loop / ours:.1f} times as fast")


def seal_noise(task: Path, megabytes: int) -> Path:
    (task / "tests").mkdir()
    (task / "tests/test.sh").write_text("true\n")
    noise = random.Random(0)
    with (task / "tests/noise").open("wb") as file:
        file.writelines(noise.randbytes(10**6) for _ in range(megabytes))
    fcref.seal(task, task / fcref.TESTS.archive, fcref.PUBLISHED_PASSWORD)
    return task / fcref.TESTS.archive


def measure_unsealing(archive: Path) -> str:
    with archive.open("rb") as sealed:
        fcref.unseal(sealed, archive.with_name("out"), fcref.PUBLISHED_PASSWORD)
    peak = peak_mib(os.getpid())
    size = archive.stat().st_size / 2**20
    return f"unsealing {size:.0f} MiB: {time.process_time():.1f} s, peak memory {peak:.0f} MiB"


def main() -> None:
    megabytes = int(sys.argv[1]) if sys.argv[1:] else 215
    with tempfile.TemporaryDirectory() as task, ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        print(fresh.submit(measure_unsealing, seal_noise(Path(task), megabytes)).result())
    compare_keystreams(megabytes * 10**6)


if __name__ == "__main__":
    main()
