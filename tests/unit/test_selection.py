import pytest

from hack.testbed.catalogs import catalog
from proctor.api.run import Selection
from proctor.api.selection import select
from proctor.errors import ProctorError

IDS = ["task_005_xrd", "task_116_eis_circuit", "task_098_orca_claisen", "task_200_orca_only"]
SUITE = catalog(IDS, sets={"open": IDS[:3], "full": IDS})


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ({}, IDS[:3]),
        ({"set": " Full "}, IDS),
        ({"ids": [IDS[3], IDS[0], IDS[0]]}, [IDS[0], IDS[3]]),
        ({"set": "full", "include": ["*orca*", "*xrd"]}, [IDS[0], *IDS[2:]]),
        ({"set": "full", "include": ["*orca*"], "exclude": ["task_2??_*"]}, [IDS[2]]),
    ],
)
def test_each_field_narrows_the_one_before(selection, expected):
    assert list(select(SUITE, Selection(**selection))) == expected


@pytest.mark.parametrize(
    ("selection", "words"),
    [
        ({"set": "ful"}, "use one of open, full"),
        ({"ids": ["task_116"]}, "did you mean 'task_116_eis_circuit'"),
        ({"ids": ["TASK_005_XRD", "other"]}, "did you mean 'task_005_xrd'? (1 more"),
        ({"set": "open", "ids": [IDS[3]]}, "is not in the set 'open'"),
        ({"include": ["orca"]}, "must match a whole id"),
        ({"include": ["TASK_*"]}, "selects nothing"),
    ],
)
def test_a_selection_that_cannot_be_meant_names_the_cure(selection, words):
    with pytest.raises(ProctorError) as refusal:
        select(SUITE, Selection(**selection))
    assert words in refusal.value.message
