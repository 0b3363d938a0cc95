"""How much of an answer a system reads."""

import numpy as np
import pytest

import clarity_bench as cb
from clarity_bench.runner.coverage import share_encoded
from clarity_bench.runner.tokens import Tokenizer
from helpers import chunked, new_model, plugin

LONG = cb.Example("Will you resign?", "Well, I will not. " * 50, "Will you resign?")
SHORT = LONG._replace(answer="No.")


def test_each_kind_of_encoding(tiny, tiny_nli):
    def shares(system, settings):
        return new_model(system, settings).share_read([SHORT, LONG])

    assert shares("chunk-maxpool", tiny) == [1, 1]
    assert shares("first-chunk", tiny) == [1, pytest.approx(22 / 300, abs=0.01)]
    assert shares("nli-flat", tiny_nli) == [1, pytest.approx(25 / 300, abs=0.01)]


def test_a_skipped_middle_counts_and_a_full_window_is_whole(encoders):
    tokenize = Tokenizer(encoders())

    def both_ends(example):
        tokens = tokenize(example.answer)
        return [tokens[np.r_[:31, -31:0]]]

    assert share_encoded(LONG, both_ends, tokenize) == pytest.approx(0.2, abs=0.01)
    assert share_encoded(LONG, lambda e: [tokenize(e.answer, limit=302)], tokenize) == 1
    assert share_encoded(LONG, lambda e: [tokenize(e.answer, limit=301)], tokenize) < 1


def test_a_run_records_it(tiny, sample):
    run = chunked(tiny | {"pooling": "first", "epochs": 1})
    reading = cb.find_run(run.id, workspace=sample).record.reading
    assert 0 < reading.cut < reading.answers == 30
    assert cb.load(run).label(*LONG[:2])["clarity"]["read"] < 0.1
    assert cb.run("majority", workspace=sample).record.reading.notes == []


def test_a_share_out_of_range_is_refused(install, sample):
    install(
        "greedy", plugin("greedy", "def share_read(self, examples): return [2] * len(examples)")
    )
    with pytest.raises(cb.BenchError, match="from 0 to 1"):
        cb.run("greedy", workspace=sample)
