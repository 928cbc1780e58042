import pytest

from proctor.kube.client import ApiError


@pytest.mark.parametrize("body", [b'{"message": "no"}', b"no", b'"no"', b'["no"]', b'{"error": "no"}'])
def test_a_proxys_error_is_passed_on_whatever_its_form(body):
    assert "no" in ApiError(502, body).message
