from itertools import product
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from sklearn.metrics import f1_score

import clarity_bench as cb
from clarity_bench.base.pretrained import pin
from clarity_bench.plugin.registry import find_system
from clarity_bench.runner import features
from clarity_nli import fusion
from clarity_nli.flat import class_weights
from clarity_nli.hierarchical import stage_weights
from helpers import new_model, probabilities, sets

REPLY, AMBIVALENT, CNR = range(3)


def logits(*chances):
    """Two-way logits whose second class has these probabilities."""
    return np.log([[1 - chance, chance] for chance in chances])


def states(first, nli):
    return cb.States(
        len(first), torch.tensor(first), torch.arange(len(first)), (), torch.tensor(nli)
    )


def test_the_gate_scales_the_adapted_features(tiny_nli):
    torch.manual_seed(0)
    module = new_model("nli-hierarchical", tiny_nli).head(2).fusion.eval()
    with torch.no_grad():
        module.gate.weight[:], module.gate.bias[:] = torch.tensor([1.0, -1.0]), np.log(3)
    first, nli = [[2.0, 2.0], [0.0, float(np.log(9))]], [[0.2, 0.3, 0.5]] * 2
    w1, b1, w2, b2 = (each.detach().numpy() for each in module.adapter.parameters())
    adapted = np.maximum(w2 @ np.maximum(w1 @ nli[0] + b1, 0) + b2, 0)
    fused = module(states(first, nli)).detach().numpy()
    assert (w1.shape, w2.shape) == ((32, 3), (32, 32))
    assert fused[0] == pytest.approx([*first[0], *0.75 * adapted], abs=1e-6)
    assert fused[1] == pytest.approx([*first[1], *0.25 * adapted], abs=1e-6)


def test_concatenation_appends_the_raw_probabilities(tiny_nli):
    module = new_model("nli-flat", tiny_nli).head(2).fusion.eval()
    assert module(states([[1.0, 2.0]], [[0.25, 0.25, 0.5]])).tolist() == [[1, 2, 0.25, 0.25, 0.5]]


def test_both_weight_formulas():
    assert class_weights(np.array([30, 60, 10])) == pytest.approx([10 / 9, 5 / 9, 10 / 3])
    assert stage_weights([28, 4]) == pytest.approx([(4 / 7) ** 0.5, 2])
    assert stage_weights([99, 1]) == pytest.approx([(50 / 99) ** 0.5, 3])


def test_the_second_stage_sees_only_rows_that_are_no_clear_reply(tiny_nli):
    model = new_model("nli-hierarchical", tiny_nli | {"lambda2": 0.5})
    model.stats = {"clarity": np.array([32, 28, 4])}  # stage 1 is balanced
    given = {"reply": logits(0.5, 0.75, 0.2), "cnr": logits(0.999, 0.2, 0.25)}
    first, second = model.loss(
        {stage: torch.tensor(each) for stage, each in given.items()},
        {"clarity": torch.tensor([REPLY, AMBIVALENT, CNR])},
    )
    light = (4 / 7) ** 0.5
    assert first.total / first.normaliser == pytest.approx(-np.log(0.5 * 0.25 * 0.8) / 3)
    expected = 0.5 * -(light * np.log(0.8) + 2 * np.log(0.25)) / (light + 2)
    assert second.total / second.normaliser == pytest.approx(expected)


def test_a_batch_of_clear_replies_has_no_second_loss_and_a_split_one_the_same(tiny_nli, sample):
    model = new_model("nli-hierarchical", tiny_nli | {"dropout": 0, "fusion": "concat"})
    model.stats = {"clarity": np.array([32, 28, 4])}
    model._build(model.settings.encoder)
    network, items = model.network, model._encode_all(sample.split("dev").examples[:4])

    def gradient(*labels):
        network.backpropagate(items, {"clarity": torch.tensor(labels)}, model.loss)
        return network.head.heads["cnr"].weight.grad.clone()

    assert not gradient(REPLY, REPLY, REPLY, REPLY).any()
    whole = gradient(REPLY, CNR, REPLY, AMBIVALENT)
    network.budget = 32
    torch.testing.assert_close(gradient(REPLY, CNR, REPLY, AMBIVALENT), whole)
    assert whole.any()


def test_decoding_asks_for_a_reply_first(tiny_nli):
    outputs = {"reply": logits(0.8, 0.72, 0.6, 0.1), "cnr": logits(0.9, 0.6, 0.5, 0.72)}
    tuned = new_model("nli-hierarchical", tiny_nli | {"t_reply": 0.75, "t_cnr": 0.55})
    labels, chances = tuned.decode(outputs)["clarity"]
    assert labels.tolist() == [REPLY, CNR, AMBIVALENT, CNR]
    assert chances[0] == pytest.approx([0.8, 0.02, 0.18])
    untuned = new_model("nli-hierarchical", tiny_nli).decode(outputs)["clarity"]
    assert untuned.labels.tolist() == [REPLY, REPLY, AMBIVALENT, CNR]


def calibrated(settings, reply, cnr, gold):
    split = cb.Split([], [], {"clarity": np.array(gold)[:, None]})
    outputs = {"reply": logits(*reply), "cnr": logits(*cnr)}
    return new_model("nli-hierarchical", settings).calibrate(outputs, split)


def test_the_fine_search_finds_thresholds_between_the_coarse_ones(tiny_nli):
    reply, cnr = [0.9, 0.635, 0.625, 0.58, 0.1, 0.1], [0.1, 0.1, 0.1, 0.1, 0.465, 0.475]
    case = reply, cnr, [REPLY, REPLY, AMBIVALENT, AMBIVALENT, AMBIVALENT, CNR]
    assert calibrated(tiny_nli, *case) == {"t_reply": 0.63, "t_cnr": 0.47}
    assert calibrated(tiny_nli | {"t_reply": 0.8}, *case) == {"t_reply": 0.8, "t_cnr": 0.47}


def test_the_threshold_search_agrees_with_a_plain_one(tiny_nli):
    rng = np.random.default_rng(0)
    gold = rng.integers(3, size=80)
    reply, cnr = (0.3 * (gold == label) + rng.uniform(0.2, 0.7, 80) for label in (REPLY, CNR))

    def score(percents):
        a, b = np.array(percents) / 100
        labels = [REPLY if r > a else CNR if c > b else AMBIVALENT for r, c in np.c_[reply, cnr]]
        return round(f1_score(gold, labels, average="macro"), 12)

    a, b = max(product(range(50, 100, 5), repeat=2), key=score)
    a, b = max(product(range(a - 10, a + 11), range(b - 10, b + 11)), key=score)
    assert calibrated(tiny_nli, reply, cnr, gold) == {"t_reply": a / 100, "t_cnr": b / 100}


def test_features_are_the_models_own_for_answer_then_question(tiny_nli, sample):
    examples = sample.split("dev").examples[:6]
    found = new_model("nli-flat", tiny_nli).features(examples)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_nli["nli_model"])
    stock = transformers.AutoModelForSequenceClassification.from_pretrained(tiny_nli["nli_model"])
    pairs = [each.answer for each in examples], [each.question for each in examples]
    options = {"padding": True, "truncation": True, "return_token_type_ids": True}
    inputs = tokenizer(*pairs, max_length=32, return_tensors="pt", **options)
    expected = stock(**inputs).logits.softmax(-1).detach().numpy()
    assert found == pytest.approx(expected[:, [1, 2, 0]], abs=1e-5)  # it lists entailment first


def test_the_small_nli_models_labels_are_in_order():
    answers = ["No, the road is closed and nobody may use it.", "The road is open to everybody."]
    examples = [cb.Example("The road is open.", answer, "") for answer in answers]
    assert new_model("nli-flat", {}).features(examples).argmax(axis=1).tolist() == [0, 2]


@pytest.mark.parametrize(("profile", "order"), [("paper", [0, 1, 2]), ("quick", [0, 2, 1])])
def test_each_nli_models_order_comes_from_its_configuration(profile, order, monkeypatch):
    monkeypatch.setattr(features, "_cached", lambda *_: np.arange(3))
    model = new_model("nli-hierarchical", {}, profile)
    assert model.features([cb.Example("q", "a", "q")]).tolist() == [order]


def test_each_pair_is_computed_once_even_across_an_interruption(tiny_nli, sample, monkeypatch):
    context, model = new_model("nli-flat", tiny_nli).context, pin(tiny_nli["nli_model"])
    pairs = [(each.answer, each.question) for each in sample.split("train").examples]
    run_padded, computed = features.Backbone.run_padded, []

    def counted(self, windows):
        computed.append(len(windows))
        if len(computed) == 3:
            raise KeyboardInterrupt
        return run_padded(self, windows)

    monkeypatch.setattr(features.Backbone, "run_padded", counted)
    monkeypatch.setattr("clarity_bench.runner.cache.SHARD_TOKENS", 32 * 32)
    with pytest.raises(KeyboardInterrupt):
        cb.classify_pairs(context, model, pairs * 2, 32)
    whole = cb.classify_pairs(context, model, pairs * 2, 32)["neutral"]
    assert (computed[:2], sum(computed) - computed[2]) == ([32, 32], 108)
    done = len(computed)
    backwards = cb.classify_pairs(context, model, pairs[::-1], 32)["neutral"]
    assert (backwards[::-1] == whole[:108]).all()
    cb.classify_pairs(context, model, pairs[:5], 16)
    assert computed[done:] == [5]
    for shard in Path("store/cache").rglob("shard*"):
        shard.write_bytes(shard.read_bytes()[:-4] + bytes(4))
    assert cb.classify_pairs(context, model, pairs, 32)["neutral"] == pytest.approx(whole[:108])


def test_a_model_without_nli_labels_is_refused(tiny_nli):
    with pytest.raises(cb.BenchError, match="Set nli_model"):
        new_model("nli-flat", tiny_nli | {"nli_model": tiny_nli["encoder"]}).features(
            [cb.Example("q", "a", "q")]
        )


def test_speaker_tags_go_from_test_answers_and_nothing_else(real):
    for split, tagged in (("train", 0), ("dev", 0), ("test", 237)):
        answers = [example.answer for example in real.split(split).examples]
        assert sum(fusion.without_speaker(answer) != answer for answer in answers) == tagged


def test_the_paper_reads_the_whole_turn_and_quick_the_sub_question(tiny_nli):
    example = cb.Example("Why?", "\nTHE PRESIDENT. No.", "When? Why?")
    texts = [new_model("nli-flat", tiny_nli, each).texts(example) for each in ("paper", "quick")]
    assert texts == [("When? Why?", "No."), ("Why?", "No.")]


def test_the_paper_profile_is_table_5():
    table = {"dropout": 0.04, "lambda2": 0.84, "epochs": 8, "patience": 2, "batch_size": 16}
    table |= {"max_length": 256, "learning_rate": 3e-5, "head_rate": 3, "warmup": 0.07}
    table |= {"weight_decay": 0, "clip": None, "fusion": "gate", "validation": 0.1}
    system = find_system("nli-hierarchical")
    assert system.profiles["paper"].model_dump(include=set(table)) == table
    for name, values in system.search["paper"].items():
        is_range = isinstance(values, cb.Range)
        assert values.low <= table[name] <= values.high if is_range else table[name] in values


def test_an_ensemble_of_seeds_averages_logits_and_shares_fits(tiny_nli, sample):
    def run(**changes):
        return cb.run("nli-flat", profile="quick", settings=tiny_nli | changes, workspace=sample)

    both, singles = run(seeds="1,2"), [run(seed=1), run(seed=2)]
    assert len(sample.store.fits.stored()) == 2
    geometric = np.sqrt(probabilities(singles[0]) * probabilities(singles[1]))
    assert probabilities(both) == pytest.approx(geometric / geometric.sum(1)[:, None], abs=1e-6)


def test_commands_handle_a_system_with_one_task(bench, tiny_nli, sample):
    where = "--benchmark", "sample"
    words = "run", "--system", "nli-hierarchical", "--profile", "quick", *where, *sets(tiny_nli)
    run = bench.json(*words)
    assert list(run["scores"]) == ["clarity"]
    assert set(cb.find_run(run["run"]).record.calibration[0]) == {"t_reply", "t_cnr"}
    assert [row["task"] for row in bench.json("compare", *where)["rows"]] == ["clarity"]
    assert "Choose from: clarity" in bench.refusal(
        "export", run["run"], "--task=evasion", "-oa.zip"
    )
    always = bench.json(*words, "--set", "t_reply=0")
    assert set(cb.find_run(always["run"]).labels("clarity")) == {"Clear Reply"}
    assert len(sample.store.fits.stored()) == 1
