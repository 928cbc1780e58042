"""No reason gets past the table, and so past the page that is generated from it."""

import ast
import re

import pytest

from hack.cluster.paths import ROOT
from proctor.reasons import Reason, Topic

SOURCE = ROOT / "operator/proctor"
TAKE_A_REASON_FIRST = {"ProctorError", "NotYetError", "Pending", "fault", "announce"}


def bare_reasons(source):
    """The texts that are given where a reason belongs."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.keyword("reason", value) | ast.Assign([ast.Name("reason")], value):
                values = [value]
            case ast.Call(ast.Name(name) | ast.Attribute(attr=name), [value, *_]) if (
                name in TAKE_A_REASON_FIRST
            ):
                values = [value]
            case ast.Dict(keys, values):
                values = [
                    v for key, v in zip(keys, values, strict=True) if getattr(key, "value", 0) == "reason"
                ]
            case _:
                continue
        for value in values:
            for choice in (value.body, value.orelse) if isinstance(value, ast.IfExp) else (value,):
                if isinstance(choice, ast.Constant) and choice.value:
                    yield choice.value


@pytest.mark.parametrize(
    "source",
    [
        'raise ProctorError("Made", "up")',
        'Report(reason="Made")',
        'reason = Reason.FINAL if done else "Made"',
        'self.announce("Made", "up")',
        'report = {"reason": "Made", "message": "up"}',
    ],
)
def test_the_search_finds_each_way_of_writing_one(source):
    assert list(bare_reasons(source)) == ["Made"]


def test_no_reason_is_a_bare_string():
    found = {
        str(file.relative_to(SOURCE)): list(bare_reasons(file.read_text())) for file in SOURCE.rglob("*.py")
    }
    assert {name: words for name, words in found.items() if words} == {}


def test_every_reason_is_used_and_has_a_cure_unless_it_needs_none():
    source = "".join(file.read_text() for file in SOURCE.rglob("*.py") if file.name != "reasons.py")
    assert [
        reason for reason in Reason if not re.search(rf'Reason\.{reason.name}\b|"{reason}"', source)
    ] == []
    assert [reason for reason in Reason if not reason.cure] == [
        reason for reason in Reason if reason.policy.topic is Topic.PROGRESS
    ]
