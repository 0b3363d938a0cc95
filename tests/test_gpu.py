"""What a GPU would meet, as far as it shows without one."""

import json
import os
import subprocess
import sys
from contextlib import nullcontext
from itertools import cycle, product
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only

import clarity_bench as cb
from clarity_bench.base.hardware import Device
from clarity_bench.plugin.registry import find_system
from clarity_bench.runner.backbones import wrap
from clarity_bench.runner.backbones.packed import Packed
from clarity_bench.runner.device import accelerator
from clarity_bench.runner.frozen import FrozenLayers
from clarity_bench.runner.loading import load_encoder
from clarity_bench.runner.losses import objective
from clarity_bench.runner.network import Network
from helpers import ENCODERS, ROOT
from neural import prepared


class WithoutDriver(TorchFunctionMode):
    """A few methods of a tensor ask the CUDA driver first. These run on fake CPU tensors."""

    def __torch_function__(self, function, types, arguments=(), options=None):
        asks = function.__name__ in ("__getitem__", "__invert__", "contiguous")
        if not (asks and arguments[0].is_cuda):
            return function(*arguments, **options or {})
        result = function(*tree_map_only(torch.Tensor, torch.Tensor.cpu, arguments))
        return result.to(arguments[0].device)


def move_to_fake_device(module, device):
    for each in module.modules():
        for tensors in (each._parameters, each._buffers):
            for name, tensor in tensors.items():
                if tensor is not None:
                    tensors[name] = torch.empty(tensor.shape, dtype=tensor.dtype, device=device)
    return module


@pytest.mark.parametrize(
    ("architecture", "precision"), zip([*ENCODERS, "llama"], cycle(["bf16", "fp16"]))
)
def test_the_forward_pass_and_the_loss_on_a_fake_gpu(
    encoders, sample, monkeypatch, architecture, precision
):
    """Fake tensors have a shape, a type and a device, and refuse to meet one from elsewhere."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("It used the network."))
    model, items, targets = prepared(encoders(architecture), sample, loss="weighted")
    labels = {task: each.numpy() for task, each in targets.items()}
    backbone, head = wrap(load_encoder(encoders(architecture))), model.network.head
    assert not backbone.model.use_kernels
    backbone([window for item in items for window in item.windows], True)  # fills the host's tables
    monkeypatch.setattr("torch._subclasses.fake_tensor.CONSTANT_NUMEL_LIMIT", -1)  # none is real
    monkeypatch.setattr(torch.nn.Module, "to", move_to_fake_device)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)  # or autocast turns itself off
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda: True)
    with FakeTensorMode(allow_non_fake_inputs=True), WithoutDriver(), torch.no_grad():
        gpu = Device("cuda:0", "Fake")
        network = Network(backbone, head, gpu, precision, all_tokens=False)
        for is_training, network.all_tokens, is_frozen in product([False, True], repeat=3):
            can_cache = is_frozen and isinstance(backbone, Packed)
            backbone.frozen_layers = int(is_frozen)
            network.frozen = FrozenLayers(backbone, Path(), gpu, precision) if can_cache else None
            logits = network.train(is_training)(items)
            terms = model.loss(logits, {task: backbone.send(each) for task, each in labels.items()})
            loss = objective(terms, terms)
            assert logits["evasion"].shape == (len(items), 9)
            assert (loss.device.type, loss.dtype, loss.shape) == ("cuda", torch.float32, ())


def test_cudnn_attention_is_left_out_in_both_directions(encoders, sample):
    model, items, targets = prepared(encoders(), sample)
    allowed = []

    def note(*_):
        allowed.append(torch.backends.cuda.cudnn_sdp_enabled())

    model.network.encoder.register_forward_pre_hook(note)
    model.network.head.heads[0].weight.register_hook(note)
    model.network.backpropagate(items, targets, model.loss)
    model.network.infer(items)
    assert allowed == [False] * 3


@pytest.fixture
def gpu(monkeypatch):
    """Makes torch report a GPU, and the architectures that its default build has."""

    def plug_in(name, major, minor, gigabytes):
        facts = SimpleNamespace(name=name, major=major, minor=minor, total_memory=gigabytes * 1e9)
        answers = {
            "is_available": True,
            "device_count": 1,
            "device": nullcontext(),
            "get_device_properties": facts,
            "is_bf16_supported": major >= 8,
            "get_arch_list": ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "compute_120"],
        }
        for function, answer in answers.items():
            monkeypatch.setattr(torch.cuda, function, lambda *_, answer=answer, **__: answer)

    return plug_in


@pytest.mark.parametrize(
    ("card", "precision", "profile"),
    [
        (("T4", 7, 5, 15.8), "fp16", "base"),
        (("RTX 4060", 8, 9, 8.5), "bf16", "base"),
        (("L4", 8, 9, 23.6), "bf16", "paper"),
        (("H100", 9, 0, 85), "bf16", "paper"),
        (("Later", 13, 0, 85), "bf16", "paper"),
    ],
)
def test_a_gpu_gets_the_precision_and_the_profile_that_suit_it(gpu, card, precision, profile):
    gpu(*card)
    device = accelerator("auto")
    assert device.precision == precision
    assert find_system("chunk-maxpool").choose_profile(None, device) == profile
    assert find_system("nli-hierarchical").choose_profile(None, device) == "paper"


@pytest.mark.parametrize("card", [("V100", 7, 0, 16), ("P100", 6, 0, 16), ("GTX 1080", 6, 1, 8)])
def test_a_gpu_without_kernels_is_named_with_the_remedy(gpu, caplog, card):
    gpu(*card)
    assert accelerator("auto") is None
    assert "CUDA 12.6" in caplog.text
    with pytest.raises(cb.BenchError, match=f"no kernels for the {card[0]}"):
        accelerator("cuda")


def test_the_benchmark_needs_no_network_and_outlives_a_contender(monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", "empty")
    Path("onnxruntime.py").write_text("raise MemoryError('CUDA out of memory')")
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()), prepend=os.pathsep)
    options = "onnx runner --made-up --size tiny --examples 4 --device cpu --out speed.json"
    subprocess.run([sys.executable, ROOT / "benchmarks/speed.py", *options.split()], check=True)
    results = json.loads(Path("speed.json").read_text())["contenders"]
    assert results["onnx"] == {"failed": "CUDA out of memory"}
    assert results["runner"]["train"] > 0
