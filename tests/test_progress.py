import pytest

from clarity_bench.base import progress


@pytest.mark.parametrize(("total", "done"), [(4, 0), (4, 2), (0, 0)])
def test_a_step_of_nothing_shows_nothing(monkeypatch, caplog, total, done):
    monkeypatch.setattr(progress, "LOG_SECONDS", -1)
    with progress.track("Working", total, done) as advance:
        advance(0)
        assert caplog.text == ""
        advance(total - done)
    assert ("Working: 100%" in caplog.text) == (total > 0)
