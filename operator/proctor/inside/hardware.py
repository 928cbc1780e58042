"""What machine this is, and whether its GPU works."""

import os
from pathlib import Path

GKE_DRIVER = "/usr/local/nvidia"  # GKE mounts the driver's tools and libraries here, and puts them on no path
_TIMEOUT_SECONDS = 60  # a device that has fallen off the bus makes nvidia-smi hang


class GpuError(Exception):
    pass


def cpu_model() -> str:
    with Path("/proc/cpuinfo").open() as lines:
        names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
        return next(names, os.uname().machine)


def check_gpus(count: int, whole: bool) -> dict[str, str]:
    """The name and driver of this container's GPUs, once the driver has answered for each of them."""
    rows = [[cell.strip() for cell in line.split(",")] for line in _ask_driver().splitlines()]
    devices = [row for row in rows if len(row) >= 2]
    if len(devices) < count:
        raise GpuError(f"the task needs {count} GPU(s), and nvidia-smi lists {len(devices)}")
    for device in devices:
        if any("ERR!" in cell or "Error" in cell or "requires reset" in cell for cell in device):
            raise GpuError(f"nvidia-smi reports a fault: {', '.join(device)}")
        if whole and device[2:3] == ["Enabled"]:
            raise GpuError(f"{device[0]} is split by MIG, and this task is timed; see spec.gpu.allowShared")
    return {"gpuName": devices[0][0][:100], "gpuDriver": devices[0][1][:40]}


def _ask_driver() -> str:
    import shutil
    import subprocess

    program = shutil.which("nvidia-smi") or shutil.which("nvidia-smi", path=f"{GKE_DRIVER}/bin")
    if not program:
        raise GpuError("nvidia-smi is not in the container; check the chart's gpu.runtimeClassName")
    libraries = filter(None, [os.environ.get("LD_LIBRARY_PATH"), f"{GKE_DRIVER}/lib64"])
    try:
        answer = subprocess.run(
            [program, "--query-gpu=name,driver_version,mig.mode.current,pstate", "--format=csv,noheader"],
            env=os.environ | {"LD_LIBRARY_PATH": ":".join(libraries)},
            capture_output=True,
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise GpuError(f"nvidia-smi did not answer: {error}") from error
    if answer.returncode:
        raise GpuError(f"nvidia-smi exited with {answer.returncode}: {answer.stdout}{answer.stderr}".strip())
    return answer.stdout
