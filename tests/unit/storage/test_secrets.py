import pytest

from proctor.api.common import SecretSource
from proctor.errors import ProctorError
from proctor.storage.secrets import read_secret


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "model").mkdir()
        (tmp_path / "model/apiKey").write_bytes(content)
        return read_secret(SecretSource(secret_key_ref={"name": "model", "key": "apiKey"}), tmp_path)

    return read


@pytest.mark.parametrize("saved", [b" pass word ", b" pass word \n", b"\xef\xbb\xbf pass word \r\n"])
def test_what_an_editor_adds_is_dropped_and_spaces_are_kept(read, saved):
    assert read(saved) == " pass word "


def test_a_value_that_is_not_utf_8_is_named(read):
    with pytest.raises(ProctorError, match="apiKey in the Secret model is not UTF-8"):
        read("key".encode("utf-16"))
