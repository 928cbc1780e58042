"""The proxy Job: Debian's Squid, with the run's lists."""

import os
from pathlib import Path

from proctor.api.egress import ProxyPlan
from proctor.api.report import Report
from proctor.egress.squid import squid_config


def run(plan_json: str) -> Report:
    config = Path("/tmp/squid.conf")
    config.write_text(squid_config(ProxyPlan.model_validate_json(plan_json)))
    os.execv("/usr/sbin/squid", ["squid", "-N", "-f", str(config)])
