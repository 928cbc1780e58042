"""The operator's own health."""

from grafana_foundation_sdk.builders.dashboard import Dashboard

from hack.generate.dashboards.parts import board, lines, number


def _rate(name: str, by: str) -> str:
    return f"sum by ({by}) (rate(proctor_operator_{name}[$__rate_interval]))"


def dashboard() -> Dashboard:
    slow = f"histogram_quantile(0.95, {_rate('reconcile_duration_seconds_bucket', 'kind, le')})"
    phases = "sum by (phase) (max by (run_namespace, run, phase) (proctor_run_phase))"
    panels = [
        number("Operators up", "count(proctor_operator_process_start_time_seconds) or vector(0)"),
        number("Uptime", "time() - max(proctor_operator_process_start_time_seconds)", "s"),
        number("Objects", "sum by (kind) (proctor_operator_objects)", legend="{{kind}}"),
        number("Stalled objects", "sum(proctor_operator_stalled_objects)"),
        lines("Runs by phase", phases, "{{phase}}"),
        lines("API requests", _rate("api_requests_total", "method, code"), "{{method}} {{code}}", "reqps"),
        lines("Pass duration, 95th percentile", slow, "{{kind}}", "s"),
        lines("Failed passes", _rate("reconcile_errors_total", "kind"), "{{kind}}", "ops"),
        lines("Memory", "proctor_operator_process_resident_memory_bytes", "{{instance}}", "bytes"),
        lines("CPU cores", _rate("process_cpu_seconds_total", "instance"), "{{instance}}"),
    ]
    return board("proctor-operator", "Operator", "6h", [], panels)
