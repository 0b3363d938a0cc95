"""Linear layers on oneDNN, which torch ships for x86 CPUs, with weights in its own layout.

Torch's plain product lays the weights out anew on each call. In fp32 it also goes through MKL,
which leaves AVX-512 unused on AMD's CPUs and takes twice as long there.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from clarity_bench.base.errors import BenchError
from clarity_bench.base.hardware import Device, cpu_features
from clarity_bench.runner.device import reuse_freed_memory

TYPICAL_ROWS = 1024
"""The number of tokens that oneDNN chooses a layout for. Any number works."""
ZERO_LEVEL = 128


def accelerate(model: nn.Module, device: Device, dtype: torch.dtype, int8: bool = False) -> None:
    """Replace the model's linear layers with quicker ones, where the device has any."""
    features = cpu_features() if device.kind == "cpu" else frozenset()
    if features:
        reuse_freed_memory()
    needed = {torch.float32: "avx512f", torch.bfloat16: "avx512_bf16"}.get(dtype)
    if int8 and "avx2" not in features:
        raise BenchError("int8 needs an x86 CPU under Linux. Use --device cpu, or leave int8 out.")
    if not (int8 or needed in features):
        return
    for module in list(model.modules()):
        for name, child in module.named_children():
            if type(child) is nn.Linear and child.weight.dtype == torch.float32:
                setattr(module, name, (Int8Linear if int8 else Linear)(child, dtype))


def _multiply(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    product: Tensor = torch.ops.mkldnn._linear_pointwise(input, weight, bias, "none", [], "")
    return product


class Linear(nn.Linear):
    """It shares the parameters of `source`, and multiplies in `dtype`."""

    def __init__(self, source: nn.Linear, dtype: torch.dtype) -> None:
        super().__init__(source.in_features, source.out_features, device="meta")
        self.weight, self.bias, self.dtype = source.weight, source.bias, dtype
        self.training = source.training
        self._layouts: dict[bool, tuple[int, Tensor]] = {}

    def forward(self, input: Tensor) -> Tensor:
        product: Callable[..., Tensor] = _Product.apply
        return product(input.to(self.dtype), self.weight, self.bias, self)

    def laid_out(self, transposed: bool) -> Tensor:
        """The weights as oneDNN reads them, made again only after they have changed."""
        version = self.weight._version
        if transposed not in self._layouts or self._layouts[transposed][0] != version:
            weight = self.weight.detach().to(self.dtype)
            weight = weight.T if transposed else weight
            laid_out = torch.ops.mkldnn._reorder_linear_weight(weight, TYPICAL_ROWS)
            self._layouts[transposed] = version, laid_out
        return self._layouts[transposed][1]


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, input: Tensor, weight: Tensor, bias: Tensor | None, layer: Linear
    ) -> Tensor:
        ctx.layer = layer
        ctx.save_for_backward(input if weight.requires_grad else None)
        return _multiply(input, layer.laid_out(False), None if bias is None else bias.to(input))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        d_output = gradients[0].flatten(0, -2)
        d_input = d_weight = d_bias = None
        if ctx.needs_input_grad[0]:
            d_input = _multiply(gradients[0], ctx.layer.laid_out(True))
        if ctx.needs_input_grad[1]:
            input = ctx.saved_tensors[0].flatten(0, -2)
            is_fp32 = input.dtype == torch.float32
            d_weight = _multiply(d_output.T, input.T) if is_fp32 else d_output.T @ input
        if ctx.needs_input_grad[2]:
            d_bias = d_output.sum(0)
        return d_input, d_weight, d_bias, None


class Int8Linear(Linear):
    """For prediction. Each token has its own scale, so no result depends on the rest of a batch.

    A few channels of an encoder's states are far larger than the rest, and would take most of the
    levels. So each channel is damped by the root of its size, and its weights grow to match. The
    sizes are those of the first input, which should be the same text every time.
    """

    damping: Tensor | None = None

    @cached_property
    def quantized(self) -> tuple[Tensor, Tensor, Tensor]:
        """The weights as integers, with the scale and the zero of each row."""
        # Without VNNI, two products are summed in 16 bits, which full weights would overflow.
        largest = 127 if cpu_features() & {"avx512_vnni", "avx_vnni"} else 63
        assert self.damping is not None
        weight = self.weight.detach() / self.damping
        scales = weight.abs().amax(1).clamp(min=1e-12) / largest
        integers = (weight / scales[:, None]).round().to(torch.int8)
        laid_out = torch.ops.onednn.qlinear_prepack(integers, [TYPICAL_ROWS, self.in_features])
        return laid_out, scales, torch.zeros(self.out_features, dtype=torch.long)

    def forward(self, input: Tensor) -> Tensor:
        if self.damping is None:
            sizes = input.detach().flatten(0, -2).abs().amax(0).float()
            excess = (sizes / sizes.median().clamp(min=1e-12)).clamp(min=1)
            self.damping = excess.rsqrt().log2().round().exp2().to(self.dtype)  # exact in bf16
            return nn.functional.linear(input.to(self.weight), self.weight, self.bias).to(
                self.dtype
            )
        return self.multiply(*self.quantize(input))

    def quantize(self, input: Tensor) -> tuple[Tensor, Tensor]:
        """Bytes, and for each token the step from one level to the next."""
        assert self.damping is not None
        damped = input.to(self.dtype) * self.damping
        # Numbers without a sign are ordered like their bits, and integers compare faster.
        bits = damped.abs().view(torch.int16 if damped.itemsize == 2 else torch.int32)
        steps = bits.amax(-1, keepdim=True).view(self.dtype).clamp_(min=1e-12).div_(126)
        levels = damped.float().div_(steps).add_(ZERO_LEVEL + 0.5)
        return levels.to(torch.int16).to(torch.uint8), steps  # twice as fast as in one step

    def multiply(self, levels: Tensor, steps: Tensor) -> Tensor:
        product: Tensor = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, ZERO_LEVEL, *self.quantized, None, 1.0, 0, self.dtype, "none", [], ""
        )
        if self.bias is None:
            return product.mul_(steps)
        return torch.addcmul(self.bias.to(product), product, steps, out=product)


def project(input: Tensor, *layers: nn.Module) -> list[Tensor]:
    """The output of each layer for one input, which int8 layers then convert only once."""
    int8 = [
        layer for layer in layers if isinstance(layer, Int8Linear) and layer.damping is not None
    ]
    if len(int8) < len(layers):
        return [layer(input) for layer in layers]
    quantized = int8[0].quantize(input)
    return [layer.multiply(*quantized) for layer in int8]
