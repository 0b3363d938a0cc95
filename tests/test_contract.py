"""What a researcher's system can supply and read, beyond an encoding and a head."""

import csv
import logging
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import clarity_bench as cb
from clarity_bench.runs import labelling
from helpers import ROOT, edit_rows, new_model, plugin, probabilities

SAMPLE = "--benchmark", "sample"
ADAPTED = """
import numpy as np
import torch
import clarity_bench as cb

class Adapted(torch.nn.Module):
    def __init__(self, base):
        super().__init__()
        self.base = base
        self.down = torch.nn.Linear(base.in_features, 2, bias=False)
        self.up = torch.nn.Linear(2, base.out_features, bias=False)

    def forward(self, input):
        return self.base(input) + self.up(self.down(input.float())).to(input.dtype)

class Head(torch.nn.Linear):
    def forward(self, states):
        return {"clarity": super().forward(states.last)}

class Decoder(cb.NeuralModel):
    all_tokens = True

    def load_backbone(self):
        model = super().load_backbone(dtype=DTYPE).requires_grad_(False)
        for layer in model.layers:
            layer.self_attn.v_proj = Adapted(layer.self_attn.v_proj)
        return model

    def encode(self, example):
        return [self.tokenize(example.question, example.answer, limit=30)]

    def head(self, width):
        return Head(width, 3)

    def targets(self, split):
        return {"clarity": 0.7 * np.eye(3)[split.labels("clarity")] + 0.1}

@cb.hookimpl
def bench_systems():
    profiles = {"quick": cb.NeuralSettings(learning_rate=0.01, precision="fp32")}
    return [cb.System("decoder", "", __name__ + ":Decoder", profiles, tasks=("clarity",))]
"""


@pytest.fixture
def decoder(encoders):
    return {"encoder": encoders("llama")}


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_decoder_with_adapters_trains_and_saves_only_them(install, decoder, sample, dtype):
    install("adapted", ADAPTED.replace("DTYPE", f"torch.{dtype}"))
    run = cb.run("decoder", settings=decoder, workspace=sample)
    (fit,) = run.record.fits
    assert fit["epochs"][-1]["loss"] < fit["epochs"][0]["loss"]
    saved = load_file(sample.store.fits.path(fit["key"]) / "trained.safetensors")
    assert {name.split(".")[-2] for name in saved} == {"down", "up", "head"}
    cb.load(run, workspace=sample).save("saved")
    found = cb.load("saved").predict(sample.split("dev").examples)["clarity"]
    assert found.probabilities == pytest.approx(probabilities(run), abs=1e-6)


def test_a_decoder_with_soft_labels_has_the_gradient_of_plain_torch(install, decoder, sample):
    install("adapted", ADAPTED.replace("DTYPE", "torch.float32"))
    assert len(cb.check_system("decoder", settings=decoder)) == 5
    model, train = new_model("decoder", decoder), sample.split("train").take([0, 1, 2, 3])
    model._build(decoder["encoder"])
    network, items = model.network, model._encode_all(train.examples)
    soft = torch.tensor(model.targets(train)["clarity"], dtype=torch.float32)
    network.backpropagate(items, {"clarity": soft}, model.loss)
    trained = [each for each in network.parameters() if each.requires_grad]
    alone = [torch.tensor(item.windows[0].ids[None]) for item in items]
    last = torch.stack([network.encoder.model(ids)[0][0, -1] for ids in alone])
    logits = torch.nn.functional.linear(last, network.head.weight, network.head.bias)
    expected = torch.autograd.grad(torch.nn.functional.cross_entropy(logits, soft), trained)
    torch.testing.assert_close([each.grad for each in trained], list(expected))


def test_weights_that_train_stay_in_fp32(install, decoder):
    source = ADAPTED.replace("DTYPE", "torch.bfloat16").replace(".requires_grad_(False)", "")
    install("adapted", source)
    model = new_model("decoder", decoder)
    model._build(decoder["encoder"])
    assert {each.dtype for each in model.network.parameters()} == {torch.float32}


def test_a_head_may_give_a_logit_only_in_training(install, decoder, sample):
    source = ADAPTED.replace("DTYPE", "torch.float32").replace(
        '{"clarity": super().forward(states.last)}',
        'dict.fromkeys(["clarity", "aux"][: 1 + self.training], super().forward(states.last))',
    )
    aux = """    def loss(self, logits, targets):
        return [cb.cross_entropy(logits["aux"], targets["clarity"])]

    def targets("""
    install("adapted", source.replace("    def targets(", aux))
    run = cb.run("decoder", settings=decoder | {"epochs": 1}, workspace=sample)
    assert list(run.record.fits[0]["epochs"][0]) == ["loss", "validation clarity"]


def test_an_empty_text_has_one_token_for_a_decoder():
    assert len(new_model("lora", {}).tokenize("")) == 1


def test_soft_labels_take_class_weights_and_a_mask():
    torch.manual_seed(0)
    logits, soft = torch.randn(4, 3), torch.randn(4, 3).softmax(1)
    weights, mask = np.array([1, 2, 3]), torch.tensor([True, True, False, True])
    loss = cb.cross_entropy(logits, soft, weights=weights, mask=mask)
    plain = torch.nn.CrossEntropyLoss(torch.tensor([1.0, 2, 3]), reduction="sum")
    assert loss.total == pytest.approx(plain(logits[mask], soft[mask]))
    assert loss.normaliser == pytest.approx((soft[mask].numpy() @ weights).sum())


COUNTING = """def predict(self, examples):
        counts = [min(len(each.other_questions), 2) for each in examples]
        return {task: np.eye(len(self.priors[task]))[counts] for task in self.tasks}"""


def test_an_example_carries_the_other_questions_of_its_answer(sample):
    train = sample.split("train")
    for row, example in enumerate(train.examples):
        sharing = train.take(np.flatnonzero(train.groups == train.groups[row])).examples
        assert example.other_questions == tuple(e.question for e in sharing if e is not example)
    assert any(example.other_questions for example in train.examples)


def test_a_files_other_questions_do_not_depend_on_its_batches(sample, install, monkeypatch):
    install("counting", plugin("counting", COUNTING))
    assert len(cb.check_system("counting")) == 5
    monkeypatch.setattr(labelling, "BATCH", 2)
    Path("in.csv").write_text("question,answer\nA?,One\nB?,Two\nC?,Three\nD?,One\nE?,One\nF?,Two\n")
    cb.predict(cb.run("counting", workspace=sample), "in.csv", "out.csv")
    labels = sample.benchmark.task("clarity").labels
    rows = csv.DictReader(Path("out.csv").read_text().splitlines())
    assert [labels.index(row["predicted_clarity"]) for row in rows] == [2, 1, 0, 2, 2, 1]


@pytest.mark.parametrize("text", ["question", "answer", "full_question"])
def test_a_model_that_reads_its_neighbours_fails_the_check(install, text):
    shared = f"[min(sum(o.{text} == e.{text} for o in examples), 2) for e in examples]"
    body = COUNTING.replace("[min(len(each.other_questions), 2) for each in examples]", shared)
    install("peeking", plugin("peeking", body))
    with pytest.raises(cb.BenchError, match="when an example comes alone"):
        cb.check_system("peeking")


SPEAKERS = """def fit(self, train, validation):
        self.facts["speakers"] = sorted(set(train.descriptive["speaker"]))
        super().fit(train, validation)
    def predict(self, examples):
        assert "Ms" not in repr([(each, vars(each)) for each in examples])
        return super().predict(examples)"""


def test_descriptive_columns_reach_fit_and_the_run_but_not_predict(own, install):
    install("speakers", plugin("speakers", SPEAKERS.replace('"Ms"', '"Speaker#"')))
    declaration = Path("benchmarks.toml")
    columns = "[benchmarks.own.columns]\n"
    text = declaration.read_text().replace(columns, columns + 'descriptive = ["speaker"]\n')
    declaration.write_text(text)

    def run(*speakers):
        for split in ("train", "dev"):
            edit_rows(
                own / f"{split}.jsonl",
                lambda rows: [r.update(speaker=speakers[n % 2]) for n, r in enumerate(rows)],
            )
        return cb.run("speakers", workspace=cb.Workspace("own"))

    assert run("Speaker#1", "Speaker#1").record.fits[0]["speakers"] == ["Speaker#1"]
    both = run("Speaker#1", "Speaker#2")
    assert both.record.fits[0]["speakers"] == ["Speaker#1", "Speaker#2"]
    (folder, *_) = cb.publish(both, workspace=cb.Workspace("own"))
    assert "Speaker#" not in (folder / "predictions.csv").read_text()
    shutil.rmtree(own)
    assert cb.find_run(both.id).items.descriptive["speaker"][:2] == ["Speaker#1", "Speaker#2"]


def test_clarity_declares_its_president_date_and_annotator(real):
    described = real.split("train").descriptive
    assert list(described) == ["president", "date", "annotator_id"]
    assert len(set(described["annotator_id"])) == 3


def test_a_setting_can_address_one_system(bench):
    words = "run", "--system", "majority", "--system", "tfidf", *SAMPLE
    shown = bench(*words, "--set", "tfidf.seed=2", "--set", "seed=1", "--set", "tfidf.c=3").stdout
    assert "majority@default+seed=1 on" in shown
    assert "tfidf@default+c=3.0+seed=2 on" in shown
    assert "Did you mean 'tfidf'" in bench.refusal(*words, "--set", "tfdif.c=3")
    assert "Unknown setting 'c'" in bench.refusal(
        "run", "--system", "first-chunk", "--set", "first-chunk.c=1", *SAMPLE
    )


def test_notices_go_through_logging(sample, caplog, capsys):
    cb.run("majority", workspace=sample)
    assert [(r.name, r.levelname) for r in caplog.records] == [("clarity_bench", "INFO")]
    assert capsys.readouterr().err == ""  # the program has handlers of its own
    with caplog.at_level(logging.WARNING, "clarity_bench"):
        cb.run("tfidf", workspace=sample)
    assert len(caplog.records) == 1


def test_a_class_name_means_one_thing():
    files = (ROOT / "harness").rglob("*.py")
    lines = (line for file in files for line in file.read_text().splitlines())
    names = [
        line.split()[1].partition("(")[0].rstrip(":") for line in lines if line[:6] == "class "
    ]
    assert sorted(names) == sorted(set(names))
