"""Which numbers a model is loaded in, and which kernels its linear layers then get."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch

from guided_graph.errors import InputError
from guided_graph.models.local import eight_bit, linear
from guided_graph.models.local.hardware import fastest_dtype

# 8 bits are a default only for a model whose answers were seen not to suffer (docs/benchmarks.md).
MEASURED_IN_8_BITS = {"HuggingFaceTB/SmolLM2-1.7B-Instruct"}


class Precision(NamedTuple):
    loaded_as: str
    apply: Callable[[Any], None]


def choose_precision(name: str, device: str, dtype: str | None) -> Precision:
    fastest, on_cpu = fastest_dtype(device), device.startswith("cpu")
    lacks_bfloat16 = on_cpu and fastest == "float32"
    wants_8_bits = dtype == "int8" or (not dtype and lacks_bfloat16 and name in MEASURED_IN_8_BITS)
    if wants_8_bits and on_cpu and (kernel := eight_bit.best_kernel()):
        quantise = partial(eight_bit.quantise, kernel=kernel, dtype=getattr(torch, fastest))
        return Precision("auto" if lacks_bfloat16 else fastest, quantise)
    if dtype == "int8":
        raise InputError('dtype="int8" runs only with device="cpu", on x86 with AVX2.')
    if not dtype and lacks_bfloat16 and linear.has_half_kernel():
        return Precision("auto", partial(_lay_out, widen=True))
    return Precision(dtype or fastest, partial(_lay_out, widen=False))


def _lay_out(model: Any, *, widen: bool) -> None:
    if model.device.type != "cpu" or getattr(model, "is_quantized", False):
        return
    if widen and model.dtype.itemsize == 2:
        linear.widen(model)
    else:
        linear.pack(model)
