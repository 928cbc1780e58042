"""Runs `proctor` within the test's process."""

import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from subprocess import CompletedProcess
from unittest.mock import patch

import pytest

from proctor.cli.main import main


def proctor(*arguments):
    argv, stdout, stderr = ["proctor", *map(str, arguments)], io.StringIO(), io.StringIO()
    with (
        patch.object(sys, "argv", argv),
        redirect_stdout(stdout),
        redirect_stderr(stderr),
        pytest.raises(SystemExit) as ending,
    ):
        main()
    return CompletedProcess(argv, ending.value.code, stdout.getvalue(), stderr.getvalue())
