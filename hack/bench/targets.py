"""What the figures are meant to be."""

_AT_LEAST = {"throughput": 0.8, "throughput_default_limits": 0.97}
_AT_MOST = {"real_pod_time": 1.5, "cpu_growth": 1.2, "peak_mib": 200, "status_kib": 32}


def verdict(key: str, value: float) -> str:
    line = f"{key:<28}{value:>9.3f}"
    if key in _AT_LEAST:
        return f"{line}  at least {_AT_LEAST[key]}: {'met' if value >= _AT_LEAST[key] else 'MISSED'}"
    if key in _AT_MOST:
        return f"{line}  at most {_AT_MOST[key]}: {'met' if value <= _AT_MOST[key] else 'MISSED'}"
    return line
