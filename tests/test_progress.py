import pytest

from clarity_bench import progress


@pytest.mark.parametrize(("total", "done"), [(4, 0), (4, 2), (0, 0)])
def test_a_step_of_nothing_shows_nothing(monkeypatch, capsys, total, done):
    monkeypatch.setattr(progress, "LOG_SECONDS", -1)
    with progress.track("Working", total, done) as advance:
        advance(0)
        assert capsys.readouterr().err == ""
        advance(total - done)
    assert ("Working: 100%" in capsys.readouterr().err) == (total > 0)
