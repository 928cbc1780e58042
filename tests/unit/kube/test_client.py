import pytest

from proctor.kube.client import ApiError


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b'{"kind": "Status", "message": "exceeded quota", "code": 403}', "exceeded quota"),
        (b"upstream connect error", "upstream connect error"),
        (b'["a list"]', '["a list"]'),
        (b'{"error": "a gateway\'s form"}', '{"error": "a gateway\'s form"}'),
        (b"Zugriff \xfcber Proxy", "Zugriff \ufffdber Proxy"),
        (b"<html>" + b"x" * 5000, "<html>" + "x" * 194),
    ],
)
def test_the_servers_message_is_picked_out_and_a_proxys_answer_is_passed_on_in_short(body, message):
    assert ApiError(502, body).message == message


def test_only_an_answer_that_asking_again_cannot_change_is_a_refusal():
    statuses = (400, 401, 403, 404, 409, 422, 429, 500, 503)
    assert [status for status in statuses if ApiError(status, b"").is_refusal] == [400, 403, 422]
