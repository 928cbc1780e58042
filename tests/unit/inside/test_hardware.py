"""The GPU check, against a script that answers in nvidia-smi's format."""

import pytest

from proctor.inside.hardware import GpuError, check_gpus

H100 = "NVIDIA H100 80GB HBM3, 570.86.15, Disabled, P0"


@pytest.fixture
def driver(tmp_path, monkeypatch):
    def install(answer, exit_code=0):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{answer}'\nexit {exit_code}\n")
        (tmp_path / "nvidia-smi").chmod(0o755)

    monkeypatch.setenv("PATH", str(tmp_path))
    return install


def test_a_working_gpu_is_named_and_a_split_one_serves_an_untimed_task(driver):
    driver(H100.replace("Disabled", "Enabled"))
    assert check_gpus(1, whole=False) == {"gpuName": "NVIDIA H100 80GB HBM3", "gpuDriver": "570.86.15"}


@pytest.mark.parametrize(
    ("answer", "exit_code", "words"),
    [
        ("Failed to initialize NVML: Driver/library version mismatch", 18, "version mismatch"),
        ("No devices were found", 0, "lists 0"),
        (H100.replace("P0", "[GPU requires reset]"), 0, "requires reset"),
        (H100.replace("Disabled", "Enabled"), 0, "split by MIG"),
    ],
)
def test_a_gpu_that_does_not_work_fails_in_the_drivers_words(driver, answer, exit_code, words):
    driver(answer, exit_code)
    with pytest.raises(GpuError, match=words):
        check_gpus(1, whole=True)
