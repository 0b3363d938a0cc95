"""Which arithmetic a device gets, and that each gives nearly the result of fp32."""

import numpy as np
import pytest
import torch

import clarity_bench as cb
from clarity_bench.base import hardware
from clarity_bench.base.hardware import Device
from clarity_bench.runner.backbones.linear import Int8Linear, Linear
from helpers import chunked, new_model, probabilities
from neural import DEVICES, assert_close, gradients, prepared

x86 = pytest.mark.skipif("avx2" not in hardware.cpu_features(), reason="needs an x86 CPU")


@pytest.mark.parametrize(
    ("flags", "expected"),
    [("avx2 avx512f", "fp32"), ("avx2 avx512_bf16", "bf16"), ("amx_bf16", "bf16"), ("", "fp32")],
)
def test_a_cpu_takes_bf16_if_it_has_it(tiny, monkeypatch, flags, expected):
    monkeypatch.setattr(hardware, "_cpu_info", lambda field: flags)
    model = new_model("chunk-maxpool", tiny | {"precision": "auto"}, device=hardware.cpu())
    assert model.settings.precision == expected


def test_a_gpu_without_bf16_takes_fp16():
    gpus = Device("cuda:0", "T4"), Device("cuda:0", "A100", True), Device("mps", "Apple GPU")
    assert [each.precision for each in gpus] == ["fp16", "bf16", "fp32"]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("precision", ["bf16", "fp16"])
@pytest.mark.parametrize("architecture", ["roberta", "modernbert", "deberta-v3", "distilbert"])
def test_half_precision_has_nearly_the_gradient_of_fp32(
    encoders, sample, architecture, precision, device
):
    found = []
    for each in ("fp32", precision):
        changes = {"system": "chunk-meanpool", "precision": each}
        model, items, targets = prepared(encoders(architecture), sample, device, **changes)
        model.network.scaler = torch.amp.GradScaler(device, 256, enabled=each == "fp16")
        model.network.backpropagate(items, targets, model.loss)
        flat = torch.cat([gradient.flatten() for gradient in gradients(model.network).values()])
        found.append(flat / model.network.scaler.get_scale())
    assert 0 < (found[1] - found[0]).norm() / found[0].norm() < 0.08


def test_fp16_skips_a_step_that_overflows_and_lowers_its_scale(encoders, sample):
    model, items, targets = prepared(encoders(), sample, precision="fp16", warmup=0)
    network, train = model.network, sample.split("train")
    network.scaler = torch.amp.GradScaler("cpu", 2.0**24)
    trainer = model._trainer(train, train.take([]))
    weight = network.head.heads[0].weight
    before, moved = weight.clone(), []
    for number in range(13):
        trainer.step(number, items, targets)
        moved.append(not weight.equal(before))
    assert (moved[0], moved[-1]) == (False, True)
    assert network.scaler.get_scale() < 2**20
    assert all(each.isfinite().all() for each in network.parameters())


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("system", "architecture"), [("chunk-maxpool", "roberta"), ("taxonomy", "deberta-v3")]
)
def test_bf16_is_another_fit_with_nearly_the_same_result(
    encoders, sample, system, architecture, device
):
    options = {"profile": "quick", "workspace": sample, "device": device, "limit": 20}
    changes = {"encoder": encoders(architecture), "window": 77, "epochs": 1}
    if system == "taxonomy":
        changes |= {"fine_tune": True, "encoder_folds": 1, "encoder_weight": 1}
    fp32, bf16 = (
        cb.run(system, settings=changes | {"precision": each}, **options)
        for each in ("fp32", "bf16")
    )
    assert 0 < np.abs(probabilities(fp32) - probabilities(bf16)).max() < 0.05


@x86
@pytest.mark.parametrize("bias", [True, False])
def test_the_quick_linear_layer_follows_its_weights(bias):
    torch.manual_seed(0)
    plain = torch.nn.Linear(24, 40, bias)
    quick, input = Linear(plain, torch.float32), torch.randn(2, 9, 24, requires_grad=True)
    for _ in range(2):
        found = [
            torch.autograd.grad(layer(input).sin().sum(), [input, *plain.parameters()])
            for layer in (plain, quick)
        ]
        assert_close(*found)
        plain.state_dict()["weight"].mul_(2)


def test_each_step_multiplies_by_the_latest_weights(encoders, sample):
    model, items, targets = prepared(encoders(), sample, warmup=0, learning_rate=0.1)
    train = sample.split("train")
    model._trainer(train, train.take([])).step(0, items, targets)
    fresh, _, _ = prepared(encoders(), sample)
    fresh.network.set_weights(model.network.trained_weights())
    assert_close(model.network.infer(items), fresh.network.infer(items))


@x86
def test_int8_is_close_for_tokens_of_any_size_and_ignores_the_batch():
    torch.manual_seed(0)
    plain = torch.nn.Linear(256, 64, bias=False).requires_grad_(False)
    input = torch.randn(6, 256) * torch.tensor([[0], [1e-3], [1], [1], [30], [1e4]])
    int8 = Int8Linear(plain, torch.float32)
    int8(torch.randn(20, 256))
    assert ((int8(input) - plain(input)).norm(dim=1) <= 0.02 * plain(input).norm(dim=1)).all()
    assert int8(input[2:3]).equal(int8(input)[2:3])


@x86
def test_int8_keeps_the_small_channels_beside_a_large_one():
    torch.manual_seed(0)
    plain = torch.nn.Linear(256, 64).requires_grad_(False)
    usual, input = torch.randn(2, 20, 256) * torch.tensor([64, *[1] * 255])
    int8 = Int8Linear(plain, torch.float32)
    int8(usual)
    assert 0 < (int8(input) - plain(input)).std() < 0.04


@x86
@pytest.mark.parametrize("architecture", ["roberta", "modernbert", "deberta-v3", "distilbert"])
def test_int8_needs_no_refit(encoders, tiny, sample, architecture):
    tiny |= {"encoder": encoders(architecture), "epochs": 1}
    exact, int8 = chunked(tiny), chunked(tiny | {"int8": True})
    assert int8.record.fits == exact.record.fits
    assert 0 < np.abs(probabilities(int8) - probabilities(exact)).max() < 0.05
    loaded = cb.load(exact, settings={"int8": True}, device="cpu", workspace=sample)
    found = loaded.predict(sample.split("dev").examples)["clarity"].probabilities
    assert found == pytest.approx(probabilities(int8), abs=1e-6)
