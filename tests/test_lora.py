import numpy as np
import peft
import pytest
import torch
import transformers
from safetensors.torch import load_file

import clarity_bench as cb
from helpers import new_model, probabilities
from neural import assert_close


@pytest.fixture
def small(encoders):
    return {"encoder": encoders("llama"), "max_length": 48, "precision": "fp32", "rank": 4}


def test_its_gradient_is_that_of_plain_peft(small, sample):
    model, train = new_model("lora", small), sample.split("train").take(range(6))
    model._build(small["encoder"])
    network, items = model.network, model._encode_all(train.examples)
    trained = {name: each for name, each in network.named_parameters() if each.requires_grad}
    for each in trained.values():  # adapters and heads start at zero, and would hide a fault
        torch.nn.init.normal_(each, std=0.2)
    labels = torch.tensor(train.labels("evasion"))
    loss = network.backpropagate(items, {"evasion": labels}, model.loss)

    stock = transformers.AutoModelForSequenceClassification.from_pretrained(
        small["encoder"], num_labels=9
    )
    options = {"r": 4, "lora_alpha": 32, "target_modules": "all-linear", "task_type": "SEQ_CLS"}
    plain = peft.get_peft_model(stock, peft.LoraConfig(**options))
    theirs = [each for each in plain.parameters() if each.requires_grad]
    *ours, bias = trained.values()
    assert len(ours) == len(theirs) == 2 * 7 * 2 + 1
    for own, other in zip(ours, theirs, strict=True):
        other.data.copy_(own)
    rows = [torch.tensor(item.windows[0].ids).long() for item in items]
    ids = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=1)
    logits = plain(input_ids=ids, attention_mask=ids != 1).logits + bias.detach()
    expected = torch.nn.functional.cross_entropy(logits, labels)
    assert_close(loss, expected)
    assert_close([each.grad for each in ours], list(torch.autograd.grad(expected, theirs)))


def test_it_keeps_the_contract(small):
    assert len(cb.check_system("lora", settings=small)) == 5


def test_folds_and_seeds_save_only_adapters_and_derive_clarity(small, sample):
    settings = small | {"folds": 2, "seeds": "1,2", "learning_rate": 0.01}
    run = cb.run("lora", profile="quick", settings=settings, workspace=sample)
    assert len(run.record.fits) == 4
    for fit in run.record.fits:
        assert fit["epochs"][1]["loss"] < fit["epochs"][0]["loss"] < np.log(9) + 0.1
        names = load_file(sample.store.fits.path(fit["key"]) / "trained.safetensors")
        assert all("lora_" in name or name.startswith("head.") for name in names)
    evasion = probabilities(run, "evasion")
    assert probabilities(run)[:, 2] == pytest.approx(evasion[:, 6:].sum(axis=1))


def test_a_long_input_keeps_its_question_and_its_closing():
    model = new_model("lora", {"whole_turn": True})
    (tokens,) = model.encode(cb.Example("Why now?", "Well " * 900, "Sir, " * 900))
    text = model.tokenize.backend.decode(tokens.ids)
    assert len(tokens) == 128
    assert text.startswith("Question: Why now?\nAsked within: Sir,")
    assert text.endswith("Well Well\nThe kind of reply:")
