"""The runner's shortcuts change nothing in the mathematics."""

import numpy as np
import pytest
import torch
import transformers
from torch.utils._python_dispatch import TorchDispatchMode

import clarity_bench as cb
from clarity_bench.runner.backbones import Backbone, bert, deberta, modernbert
from clarity_bench.runner.backbones.attention import Separate, Together, choose_attention
from clarity_bench.runner.backbones.dropout import dropout
from clarity_bench.runner.training import Trainer, rate_factor
from helpers import ENCODERS, new_model
from neural import DEVICES, assert_close, gradients, prepared, stock_states


@pytest.fixture(params=["cpu", "cpu as a GPU", DEVICES[1]])
def device(request, monkeypatch):
    """The second takes a GPU's path through attention."""
    if request.param == "cpu as a GPU":
        for module in (bert, deberta, modernbert):
            monkeypatch.setattr(module, "choose_attention", Together)
    return request.param.split()[0]


@pytest.mark.parametrize("system", ["chunk-maxpool", "chunk-meanpool"])
@pytest.mark.parametrize("architecture", ENCODERS)
def test_outputs_and_gradients_equal_a_plain_padded_model(
    encoders, sample, architecture, system, device
):
    model, items, targets = prepared(encoders(architecture), sample, device, system)
    network = model.network
    loss = network.backpropagate(items, targets, model.loss)
    encoder_gradients, head_gradients = gradients(network.encoder.model), gradients(network.head)
    network.zero_grad()

    stock = transformers.AutoModel.from_pretrained(encoders(architecture)).to(device).eval()
    pool = torch.amax if system == "chunk-maxpool" else torch.mean
    pooled = torch.stack([pool(stock_states(stock, item.windows)[:, 0], 0) for item in items])
    logits = {task: head(pooled) for task, head in zip(targets, network.head.heads, strict=True)}
    expected = sum(torch.nn.functional.cross_entropy(logits[t], targets[t]) for t in targets)
    expected.backward()

    assert len({len(window) for item in items for window in item.windows}) > 2
    assert_close(network.infer(items, id), {task: each.cpu() for task, each in logits.items()})
    assert_close(loss, expected)
    assert_close(encoder_gradients, gradients(stock))
    assert_close(head_gradients, gradients(network.head))
    assert max(each.abs().max() for each in encoder_gradients.values()) > 1e-2


@pytest.mark.parametrize("architecture", ["roberta", "bert", "modernbert", "deberta-v3"])
def test_the_states_of_all_tokens_of_a_pair_are_right(encoders, sample, architecture, device):
    model, _, _ = prepared(encoders(architecture), sample, device)
    pairs = sample.split("dev").examples[:5]
    windows = [model.tokenize(e.question, e.answer, 24 - 3 * n) for n, e in enumerate(pairs)]
    stock = transformers.AutoModel.from_pretrained(encoders(architecture)).to(device)
    padded = stock_states(stock, windows)
    expected = torch.cat([row[: len(w)] for row, w in zip(padded, windows, strict=True)])
    assert_close(model.network.encoder(windows, first_only=False), expected)


@pytest.mark.parametrize("budget", [100, 24])
@pytest.mark.parametrize("loss", ["plain", "weighted", "focal"])
def test_a_split_batch_has_the_gradient_of_the_whole(encoders, sample, loss, budget):
    model, items, targets = prepared(encoders(), sample, loss=loss)
    whole = model.network.backpropagate(items, targets, model.loss), gradients(model.network)
    model.network.budget = budget
    split = model.network.backpropagate(items, targets, model.loss), gradients(model.network)
    assert_close(split, whole)


def limit_memory(encoder, fits):
    def check(module, arguments):
        if not fits(sum(map(len, arguments[0]))):
            raise torch.OutOfMemoryError

    encoder.register_forward_pre_hook(check)


@pytest.mark.parametrize("architecture", ["roberta", "modernbert", "deberta-v2", "deberta-v3"])
def test_out_of_memory_splits_then_checkpoints_with_the_same_gradient(
    encoders, sample, architecture
):
    model, items, targets = prepared(encoders(architecture), sample)
    network = model.network
    network.backpropagate(items, targets, model.loss)
    whole = gradients(network)
    limit_memory(network.encoder, lambda tokens: tokens <= 24 and network.encoder.checkpointing)
    network.backpropagate(items, targets, model.loss)
    assert (network.budget, network.encoder.checkpointing) == (24, True)
    assert_close(gradients(network), whole)
    limit_memory(network.encoder, lambda tokens: False)
    with pytest.raises(cb.BenchError, match="Out of memory"):
        network.backpropagate(items, targets, model.loss)


def test_dropout_drops_its_share_evenly_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = dropout(torch.ones(250_001, 4), 0.1)
    assert (dropped == 0).float().mean(0).tolist() == pytest.approx([0.1] * 4, abs=0.002)
    assert dropped.unique().tolist() == pytest.approx([0, 1 / 0.9], rel=1e-4)
    assert torch.corrcoef(dropped.T).fill_diagonal_(0).abs().max() < 0.01


@pytest.mark.parametrize("bias", [None, lambda q, k: q @ q.mT])
def test_attention_with_dropout_is_the_fused_one_on_average(bias):
    torch.manual_seed(0)
    query, key, value = (torch.randn(20, 1, 4).expand(-1, 4000, -1) for _ in range(3))
    attend = Separate([7, 7, 6])
    exact = attend(query, key, value, 0, bias)
    assert_close(attend(query, key, value, 1e-9, bias), exact)
    noisy = attend(query, key, value, 0.1, bias)
    assert (noisy - exact).abs().max() > 0.3
    assert (noisy - exact).mean(dim=1).abs().max() < 0.05


@pytest.mark.parametrize("bias", [None, lambda q, k: q @ q.mT])
def test_the_gradient_of_attention_with_dropout_is_the_numerical_one(bias):
    def attend(*tensors):
        torch.manual_seed(1)
        return Separate([4, 4, 3])(*tensors, 0.3, bias)

    torch.manual_seed(0)
    tensors = [torch.randn(11, 2, 3, dtype=torch.float64, requires_grad=True) for _ in range(3)]
    assert torch.autograd.gradcheck(attend, tensors)


def test_attention_from_the_first_token_drops_the_bias_of_a_value_with_it():
    torch.manual_seed(0)
    key, value = torch.nn.Linear(4, 4), torch.nn.Linear(4, 4)
    hidden = torch.randn(200, 4)
    context = Separate([1] * 200).from_first(torch.randn(200, 1, 4), hidden, key, value, 0.5)[:, 0]
    kept = context.any(dim=1)
    assert 70 < kept.sum() < 130
    assert_close(context[kept], 2 * value(hidden)[kept])


def test_a_gpu_pads_unless_one_window_dwarfs_the_rest():
    gpu = torch.device("meta")
    assert isinstance(choose_attention([512, 512, 30], gpu), Together)
    assert isinstance(choose_attention([8192] + [30] * 100, gpu), Separate)


def test_a_second_batch_starts_from_no_gradient(encoders, sample):
    model, items, targets = prepared(encoders(), sample)
    found = []
    for _ in range(2):
        model.network.backpropagate(items, targets, model.loss)
        found.append(gradients(model.network))
    assert_close(*found)


@pytest.mark.parametrize("device", DEVICES)
def test_compiled_layers_have_the_same_gradient_and_serve_every_fold(encoders, sample, device):
    def gradient(rows, **changes):
        model, items, targets = prepared(encoders(), sample, device, **changes)
        targets = {task: labels[rows] for task, labels in targets.items()}
        model.network.backpropagate(items[rows], targets, model.loss)
        return gradients(model.network)

    torch.compiler.reset()
    torch._dynamo.utils.counters.clear()
    # On a CPU the graph is traced but not turned into C++, which would take minutes.
    with torch.compiler.set_stance(force_backend="aot_eager" if device == "cpu" else None):
        assert_close(gradient(slice(0, 4), compile=True), gradient(slice(0, 4)))
        assert_close(gradient(slice(1, 6), compile=True), gradient(slice(1, 6)))
    assert torch._dynamo.utils.counters["stats"]["unique_graphs"] == 1


class Reads(TorchDispatchMode):
    """Notes the operations whose result the host would have to wait for."""

    seen = ()

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        if {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & {*function.tags}:
            masks = (
                function is not torch.ops.aten.index.Tensor or arguments[1][0].dtype == torch.bool
            )
            self.seen += (function,) * masks
        return function(*arguments, **options or {})


@pytest.mark.parametrize("architecture", ["roberta", "deberta-v3"])
def test_a_step_never_waits_for_the_device(encoders, sample, architecture, device):
    changes = {"loss": "weighted", "freeze_embeddings": device == "cpu"}  # sparse only there
    model, items, targets = prepared(encoders(architecture), sample, device, **changes)
    train = sample.split("train")
    trainer = model._trainer(train, train.take([]))
    trainer.step(0, items, targets)
    with Reads() as reads:
        trainer.step(1, items, targets)
    assert not reads.seen


def test_fits_share_their_tokens_and_cannot_spoil_them(tiny, monkeypatch):
    first, second = (new_model("chunk-maxpool", tiny | {"seed": seed}) for seed in (1, 2))
    expected = first.tokenize("why not").ids.tolist()
    first.tokenize("why not").ids[:] = 0
    monkeypatch.setattr(second.tokenize, "backend", None)
    assert second.tokenize("why not").ids.tolist() == expected


def test_a_recomputed_layer_meets_the_same_dropout(encoders, sample):
    model, items, targets = prepared(encoders(), sample, encoder_dropout=0.2)
    found = []
    for _ in range(2):
        torch.manual_seed(0)
        model.network.backpropagate(items, targets, model.loss)
        found.append(gradients(model.network))
        model.network.encoder.checkpoint_layers()
    assert_close(*found)


def test_an_unpackable_architecture_gets_little_padding(encoders, sample):
    model, items, _ = prepared(encoders("deberta-v2"), sample)
    windows = [window for item in items for window in item.windows]
    encoder = model.network.encoder
    computed = sum(output[0].shape[:2].numel() for _, output in encoder.run_padded(windows))
    assert type(encoder) is Backbone
    assert computed <= 1.1 * sum(map(len, windows))


def test_special_tokens_in_an_answer_stay_text(tiny):
    ids = new_model("chunk-maxpool", tiny).tokenize("a <pad> b </s> c").ids
    assert [each for each in ids if each < 3] == [0, 2]


def test_the_schedule_is_that_of_transformers():
    optimizer = torch.optim.SGD([torch.nn.Parameter(torch.zeros(1))], lr=1)
    theirs = transformers.get_linear_schedule_with_warmup(optimizer, 5, 45).lr_lambdas[0]
    ours = [rate_factor(step, 45, cb.NeuralSettings(warmup=0.1)) for step in range(45)]
    assert ours == pytest.approx(list(map(theirs, range(45))))
    assert rate_factor(44, 45, cb.NeuralSettings(warmup=0, schedule="constant")) == 1


def test_parameter_groups(encoders, sample):
    model, _, _ = prepared(encoders(), sample, learning_rate=1e-3, head_rate=5)
    train = sample.split("train")
    optimizer = model._trainer(train, train.take([])).optimizer
    group = {p: g for g in optimizer.param_groups for p in g["params"]}
    assert optimizer.defaults["fused"]
    for name, parameter in model.network.named_parameters():
        spared = name.endswith("bias") or "LayerNorm" in name
        assert group[parameter]["weight_decay"] == (0 if spared else 0.01)
        assert group[parameter]["peak"] == (5e-3 if name.startswith("head") else 1e-3)


def test_the_gradient_is_clipped(encoders, sample):
    model, items, targets = prepared(encoders(), sample, clip=0.01)
    train = sample.split("train")
    model._trainer(train, train.take([])).step(0, items, targets)
    norm = torch.nn.utils.get_total_norm(gradients(model.network).values())
    assert norm.item() == pytest.approx(0.01, rel=1e-3)


def test_training_stops_without_a_strict_gain_and_restores_the_best(tiny, sample, monkeypatch):
    scores, weights = iter([0.3, 0.5, 0.5, 0.4, 0.9]), []

    def validate(trainer):
        weights.append(trainer.network.head.heads[0].weight.clone())
        return {"validation clarity": next(scores)}

    monkeypatch.setattr(Trainer, "validate", validate)
    model = new_model("chunk-maxpool", tiny | {"epochs": 9, "patience": 2})
    model.fit(sample.split("train").take(range(32)), sample.split("train").take([40]))
    assert (len(weights), model.facts["best_epoch"]) == (4, 2)
    assert [model.network.head.heads[0].weight.equal(w) for w in weights] == [0, 1, 0, 0]


@pytest.mark.parametrize("architecture", ["roberta", "modernbert", "deberta-v3"])
def test_a_model_learns_and_survives_saving(encoders, tiny, sample, tmp_path, architecture):
    changes = {"encoder": encoders(architecture), "epochs": 25, "learning_rate": 5e-3}
    train = sample.split("train").take(range(16))
    model, loaded = (new_model("first-chunk", tiny | changes) for _ in range(2))
    model.fit(train, train.take([]))
    outputs = model.predict(train.examples)
    assert np.mean(outputs["clarity"].argmax(1) == train.labels("clarity")) > 0.9
    model.save(tmp_path)
    loaded.load(tmp_path)
    reversed_order = loaded.predict(train.examples[::-1])["evasion"][::-1]
    assert reversed_order == pytest.approx(outputs["evasion"], abs=1e-5)
