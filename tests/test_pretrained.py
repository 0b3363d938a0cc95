"""Models as their publishers ship them."""

import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import sentencepiece

from helpers import SAMPLE, chunked


def test_a_deberta_folder_with_only_its_sentencepiece_model(encoders, tiny, sample):
    shutil.copytree(encoders("deberta-v3"), "mine", ignore=shutil.ignore_patterns("tokenizer*"))
    special = {"pad": "[PAD]", "bos": "[CLS]", "eos": "[SEP]", "unk": "[UNK]"}
    sentencepiece.SentencePieceTrainer.train(
        input=SAMPLE / "train.jsonl",
        model_prefix="mine/spm",
        vocab_size=400,
        minloglevel=2,
        **{f"{role}_id": number for number, role in enumerate(special)},
        **{f"{role}_piece": piece for role, piece in special.items()},
    )
    Path("mine/tokenizer_config.json").write_text(json.dumps({"vocab_type": "spm"}))
    run = chunked(tiny | {"encoder": "mine", "epochs": 1}, limit=20)
    assert len(run.labels("clarity")) == 20


class Gate(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(401)
        self.send_header("X-Error-Code", "GatedRepo")
        self.end_headers()

    do_GET = do_HEAD


@pytest.fixture
def gated_hub(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Gate) as server:
        threading.Thread(target=server.serve_forever).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", "hub")
        yield
        server.shutdown()


@pytest.mark.parametrize("has_config", [False, True], ids=["at once", "at the weights"])
def test_a_gated_model_says_to_accept_its_terms(bench, encoders, gated_hub, has_config):
    if has_config:
        repository = Path("hub/hub/models--some--gated")
        weights = shutil.ignore_patterns("*.safetensors")
        shutil.copytree(encoders(), repository / "snapshots" / ("a" * 40), ignore=weights)
        (repository / "refs").mkdir()
        (repository / "refs" / "main").write_text("a" * 40)
    words = "run", "--system", "first-chunk", "--benchmark", "sample", "--device", "cpu"
    _, log = bench.start(*words, "--set", "encoder=some/gated").communicate()
    assert "Accept its terms" in log
    assert "hf auth login" in log
