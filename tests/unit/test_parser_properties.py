"""Whatever a parser is given, it answers with a usable value or with its own kind of refusal."""

import hashlib
import io
import json
import math
import re
import shlex
from contextlib import suppress
from pathlib import PurePosixPath

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from hack.testbed.catalogs import catalog
from hack.testbed.suites import write_files
from proctor.api.attempt import Attempt
from proctor.api.packed_catalog import PackedCatalog
from proctor.benchmarks.bounded_json import MAX_NESTING, parse_json
from proctor.benchmarks.frontier_engineering.needs import read_needs
from proctor.benchmarks.frontier_engineering.unified import metadata, verdict
from proctor.benchmarks.sealed_suite.checksums import read_checksums
from proctor.benchmarks.sealed_suite.registry import Registry, read_document
from proctor.benchmarks.task_folder.instruction import read_instruction
from proctor.benchmarks.task_folder.variables import fill, names_wanted
from proctor.errors import ProctorError
from proctor.gateway.usage import Meter
from proctor.inside.accounts import find_account
from proctor.kube import names
from proctor.kube.metadata import Owner
from proctor.sealing import container
from proctor.storage.layout import file_name

seeded = settings(derandomize=True, deadline=None, max_examples=80, database=None)


def made_of(*pieces):
    """Text from a format's own tokens, which gets further into a parser than noise does."""
    return st.lists(st.sampled_from(pieces) | st.text(max_size=3), max_size=12).map("".join)


def documents(*keys):
    scalars = (
        st.none() | st.booleans() | st.integers() | st.floats() | made_of("1", "e", "999", "nan", "open")
    )
    return st.recursive(
        scalars | st.just(10**400),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(keys), inner, max_size=4),
        max_leaves=8,
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("parsers")


@seeded
@given(st.integers(0, 2 * MAX_NESTING) | st.just(100_000), st.sampled_from([("[", "]"), ('{"a":', "}")]))
def test_json_is_read_up_to_the_stated_depth_and_no_further(depth, brackets):
    text = brackets[0] * depth + "1" + brackets[1] * depth
    if depth <= MAX_NESTING:
        assert parse_json(text) == json.loads(text)
    else:
        with pytest.raises(ValueError, match="nested"):
            parse_json(text)


@seeded
@given(st.dictionaries(st.sampled_from(verdict.SCORE_NAMES), documents("score")).map(json.dumps) | st.text())
@example("[" * 100_000)
def test_any_metrics_file_gives_a_finite_score_or_none(text):
    with suppress(ValueError):
        document = verdict.parse_object(text.encode())
        assert all(map(math.isfinite, verdict.finite_numbers(document).values()))
        assert math.isfinite(verdict.score_of(document))


COUNTS = st.dictionaries(
    st.sampled_from(["prompt_tokens", "completion_tokens", "total_tokens", "input_tokens_details"]),
    documents("cached_tokens"),
)


@seeded
@given(
    st.lists(st.fixed_dictionaries({"usage": COUNTS}) | documents("usage", "message", "type")), st.binary()
)
@example([{"usage": {"prompt_tokens": 2**63}}], b"")
def test_any_answer_of_a_model_gives_counts_that_a_result_can_hold(events, noise):
    meter = Meter(100, spends_tokens=True)
    for line in (*(json.dumps(event).encode() for event in events), noise):
        meter.read_line(b"data:" + line)
    meter.read_answer(noise)
    assert all(0 <= count < 2**40 for count in meter.usage.to_dict().values())


@seeded
@given(
    st.lists(
        documents("id", "image", "judge")
        | st.fixed_dictionaries({"id": made_of("/", ".", "a"), "image": st.just("open")})
    )
)
def test_any_registry_is_refused_or_names_distinct_folders(folder, tasks):
    write_files(folder, {"registry.json": json.dumps({"tasks": tasks})})
    with suppress(ProctorError):
        ids = [task.id for task in read_document(folder / "registry.json", Registry)[0].tasks]
        assert len(set(ids)) == len(ids)
        assert all((folder / name).resolve().parent == folder.resolve() for name in ids)


@seeded
@given(made_of("a" * 64, "  ", " *", "\n", "\r\n", "\\", "file", "\ufeff"))
def test_any_checksum_list_is_refused_or_holds_digests(folder, text):
    write_files(folder, {"checksums": text})
    with suppress(ProctorError):
        for entry in read_checksums(folder / "checksums"):
            assert any(re.fullmatch("[0-9a-f]{64}", part) for part in entry)


@seeded
@given(
    made_of("/", "..", ".", "main.py", "\n", "#", "\\", "x" * 300),
    made_of("{python}", "{candidate_raw}", "{", "}", "{0}", "{python!", "{python.a}", ":", "run "),
)
def test_any_task_metadata_is_refused_or_stays_in_its_folder_and_expands(folder, paths, command):
    files = {"initial_program.txt": "main.py", "readonly_files.txt": paths, "eval_command.txt": "x" + command}
    write_files(folder, {"main.py": "", **{f"frontier_eval/{name}": text for name, text in files.items()}})
    try:
        found = metadata.read_metadata(folder)
    except metadata.MetadataError:
        return
    assert not [path for path in map(PurePosixPath, found.readonly_files) if {"/", ".."} & set(path.parts)]
    assert metadata.expand(found.command, dict.fromkeys(metadata.PLACEHOLDERS, "a b")).startswith("x")


@seeded
@given(st.text())
def test_any_value_stays_one_word_of_a_command(value):
    assert shlex.split(metadata.expand("run {candidate}", {"candidate": value})) == ["run", value]


@seeded
@given(
    made_of("cpu: ", "gpus: ", "assets: ", "env: ", "\n", "[", "]", "{", "}", "&a ", "*a", "1", "nan", "? ")
)
def test_any_needs_file_is_refused_or_gives_real_limits(folder, text):
    write_files(folder, {"frontier_eval/proctor.yaml": text})
    with suppress(metadata.MetadataError):
        resources = read_needs(folder, None).resources(0)
        assert 0 < resources.cpu <= 1024
        assert resources.memory_mi >= 64


@seeded
@given(made_of("# canary", "<!-- CANARY -->", "\n", " ", "Solve it."))
def test_an_instruction_loses_nothing_but_its_leading_canaries(folder, text):
    write_files(folder, {"instruction.md": text + "\nThe end."})
    instruction = read_instruction(folder)
    assert (folder / "instruction.md").read_text(encoding="utf-8-sig").endswith(instruction)
    assert instruction.endswith("The end.")


@seeded
@given(made_of("${", "}", ":-", "KEY", "$"))
def test_a_template_is_filled_only_with_a_value_that_it_is_known_to_want(text):
    filled = fill({"name": text}, {"KEY": "the secret"})
    assert (filled.get("name") == "the secret") == (
        names_wanted({"name": text}, with_defaults=True) == {"KEY"}
    )
    assert ("name" in filled) != bool(names_wanted({"name": text}) - {"KEY"})


ACCOUNT_FILES = made_of("user:x:", "user:x:7:7::/home:/bin/sh", ":", "7", "-1", "user", "\n", "+:::::")


@seeded
@given(ACCOUNT_FILES, ACCOUNT_FILES, st.sampled_from(["user", "7", "user:user", "7:8"]))
@example("user:x:seven:7::/home:/bin/sh", "+:::user", "user")
def test_any_account_files_give_numbers_or_an_unknown_user(folder, passwd, group, user):
    write_files(folder, {"passwd": passwd, "group": group})
    with suppress(LookupError):
        account = find_account(user, folder)
        assert min(account.uid, account.gid, *account.groups) >= 0


# Its ids do not compress, so it takes several lines of a log.
CATALOG = catalog([hashlib.sha256(bytes([number])).hexdigest() for number in range(256)])
PACKED = PackedCatalog.of(CATALOG)
LINES = PACKED.log_lines()
CHATTER = made_of(" proctor-catalog ", "\n", "\r", "A", "=")


@seeded
@given(st.lists(CHATTER, min_size=len(LINES), max_size=len(LINES)))
def test_a_catalog_is_found_whole_among_any_other_lines_of_a_log(chatter):
    assert len(LINES) > 1
    found = PackedCatalog.from_log(
        "".join(f"{other}\n{line}\n" for other, line in zip(chatter, LINES, strict=True))
    )
    assert found.matches(PACKED.digest)
    assert found.unpack() == CATALOG


@seeded
@given(st.integers(0, len("\n".join(LINES)) - 1), st.booleans())
@example(len(LINES[0]), False)
def test_a_log_that_has_lost_its_start_or_its_end_never_passes_for_the_catalog(cut, rotated):
    log = "\n".join(LINES)
    assert not PackedCatalog.from_log(log[cut + 1 :] if rotated else log[:cut]).matches(PACKED.digest)


def test_a_whole_log_of_another_catalog_does_not_pass_for_this_one():
    log = "\n".join(PackedCatalog.of(catalog(3)).log_lines())
    assert not PackedCatalog.from_log(log).matches(PACKED.digest)


@settings(seeded, max_examples=30)
@given(st.integers(23, 90), st.integers(0, 255), st.booleans())
def test_a_sealed_archive_with_any_changed_byte_or_cut_end_is_refused(position, mask, cut):
    sealed = io.BytesIO()
    container.encrypt(io.BytesIO(bytes(40)), sealed, "password")
    data = bytearray(sealed.getvalue())
    data[position] ^= mask or 1
    with pytest.raises(ProctorError, match="changed or cut short"):
        container.decrypt(io.BytesIO(data[:position] if cut else data), "password")


@seeded
@given(st.sets(made_of("/", "..", "-", "A", "a", "_", "é", "x" * 70).filter(bool), min_size=2, max_size=4))
def test_any_task_ids_give_valid_and_distinct_names(ids):
    run = Owner("EvaluationRun", "evals", "my.run", "uid")
    jobs = {names.job_name(run, Attempt(task=name, number=1, stage="verify")) for name in ids}
    assert len(jobs) == len({file_name(name) for name in ids}) == len(ids)
    assert all(re.fullmatch(r"[a-z0-9][-a-z0-9]{0,61}[a-z0-9]", job) for job in jobs)
    assert all(re.fullmatch(r"\w[-.\w]{0,120}", file_name(name), re.ASCII) for name in ids)
    assert all(re.fullmatch(r"([^\W_]([-.\w]{0,61}[^\W_])?)?", names.label_value(name)) for name in ids)
