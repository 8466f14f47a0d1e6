"""Linear layers that store and multiply 8-bit integers, on torch's kernels for x86.

A few of a model's features are far larger than the rest, and one scale for a row would round the rest away.
So inputs and weights both go through one rotation first, which evens them out and keeps their products.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import torch

from guided_graph.errors import InputError
from guided_graph.models.local import linear

_WEIGHT_LEVELS = 127
_ROWS_AT_ONCE = 256  # Few enough to stay in the CPU's cache.
_TINY = 1e-20


class _OneDnnKernel:
    """For a CPU with VNNI."""

    input_levels = 127

    def __init__(self, levels: torch.Tensor, scales: torch.Tensor) -> None:
        packed = torch.ops.onednn.qlinear_prepack(levels, [32, levels.shape[1]])
        self._weights = (packed, scales, torch.zeros(len(scales), dtype=torch.long))

    def __call__(self, inputs: torch.Tensor) -> Any:
        # The kernel takes unsigned bytes, and the conversion cuts off the fraction.
        shifted = inputs.add_(128.5).to(torch.uint8)
        plain_output: tuple[Any, ...] = (None, 1.0, 0, torch.float32, "none", [], "")
        return torch.ops.onednn.qlinear_pointwise(shifted, 1.0, 128, *self._weights, *plain_output)


class _FbgemmKernel:
    """AVX2 adds two products in 16 bits, so inputs get 7 bits, or the sum would overflow."""

    input_levels = 63

    def __init__(self, levels: torch.Tensor, scales: torch.Tensor) -> None:
        zeros = torch.zeros(len(scales), dtype=torch.long)
        weights = torch._make_per_channel_quantized_tensor(levels, scales.double(), zeros, 0)
        self._packed = torch.ops.quantized.linear_prepack(weights, None)

    def __call__(self, inputs: torch.Tensor) -> Any:
        multiply = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32
        return multiply(inputs, 1.0, 64, self._packed)


Kernel = type[_OneDnnKernel] | type[_FbgemmKernel]
_KERNELS: list[Kernel] = [_OneDnnKernel, _FbgemmKernel]


class _EightBitLinear(linear.PackedLinear):
    def __init__(self, layer: torch.nn.Linear, kernel: Kernel, dtype: torch.dtype) -> None:
        super().__init__()
        self.weight_bytes = layer.weight.numel()
        self.bias = layer.bias
        self._dtype = dtype
        blocks = layer.weight.detach().split(_ROWS_AT_ONCE)
        # A feature's size moves from the weights to the input, since large inputs meet small weights.
        sizes = torch.stack([it.float().square().sum(dim=0) for it in blocks]).sum(dim=0).sqrt()
        # Without random signs, the rotation would gather an input's mean in one feature.
        signs = torch.randint(2, sizes.shape, generator=torch.Generator().manual_seed(0)) * 2 - 1
        self._balance = sizes.clamp(min=_TINY) * signs
        levels, scales = [], []
        for block in blocks:
            scaled, scale = _spread(block / self._balance, _WEIGHT_LEVELS)
            levels.append(scaled.round_().to(torch.int8))
            scales.append(scale[:, 0])
        self._kernel = kernel(torch.cat(levels), torch.cat(scales))

    def forward(self, hidden: torch.Tensor) -> Any:
        rows = hidden.reshape(-1, hidden.shape[-1])
        scaled, scales = _spread(rows * self._balance, self._kernel.input_levels)
        output = self._kernel(scaled).mul_(scales)
        if self.bias is not None:
            output += self.bias
        return output.to(hidden.dtype).view(*hidden.shape[:-1], -1)

    @cached_property
    def weight(self) -> Any:
        product = self(torch.eye(len(self._balance)))
        return (product if self.bias is None else product - self.bias).T.to(self._dtype)


def _spread(rows: torch.Tensor, levels: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Rotate each row and scale it to reach `levels`. A Fourier transform is a quick rotation of any size."""
    pairs = torch.view_as_complex(rows.unflatten(1, (-1, 2)))
    rotated = torch.view_as_real(torch.fft.fft(pairs)).flatten(1)
    scales = rotated.abs().amax(dim=1, keepdim=True).div_(levels).clamp_(min=_TINY)
    # The transform also stretches a row, by the root of its number of pairs.
    return rotated.div_(scales), scales / pairs.shape[1] ** 0.5


def best_kernel() -> Kernel | None:
    """The first that this torch has, and that is exact here for the largest products."""
    if not linear.has_half_kernel():
        return None
    return next(filter(_is_exact, _KERNELS), None)


def _is_exact(kernel: Kernel) -> bool:
    size = 64
    levels = torch.full((size, size), _WEIGHT_LEVELS, dtype=torch.int8)
    try:
        with _without_retirement_warning():
            multiply = kernel(levels, torch.ones(size))
        sums = multiply(torch.full((2, size), float(kernel.input_levels)))
    except AttributeError, RuntimeError:
        return False
    return bool((sums == size * _WEIGHT_LEVELS * kernel.input_levels).all())


def quantise(model: Any, kernel: Kernel, dtype: torch.dtype) -> None:
    """Put the linear layers in 8 bits. The rest computes in `dtype`: the model's own, or float32."""
    if getattr(model, "is_quantized", False):
        raise InputError('The checkpoint is quantised already, so it cannot take dtype="int8".')

    def convert(layer: torch.nn.Linear) -> torch.nn.Module:
        return layer if layer.in_features % 2 else _EightBitLinear(layer, kernel, dtype)

    with _without_retirement_warning():
        linear.replace_linears(model, convert)
    linear.leave_checkpoint(model)
    if dtype == torch.float32:
        model.float()


def has_8_bit_layers(model: Any) -> bool:
    return any(isinstance(it, _EightBitLinear) for it in model.modules())


@contextmanager
def _without_retirement_warning() -> Iterator[None]:
    """torch means to retire the tensors that FBGEMM's kernel takes. `best_kernel` will then pass it over."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "torch.quantize_per_tensor")
        yield
