"""Linear layers for a CPU, with their weights laid out once for the kernel that reads them."""

from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import torch


class PackedLinear(torch.nn.Module):
    """For inference only. `weight` is rebuilt for the few architectures that read it."""

    weight_bytes: int


class _HalfLinear(PackedLinear):
    """Stores float16 and computes in float32, so a step reads half the memory."""

    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        self.weight_bytes = 2 * linear.weight.numel()
        self.bias = None if linear.bias is None else linear.bias.detach().float()
        self._packed = torch.ops.quantized.linear_prepack_fp16(linear.weight.detach().float(), self.bias)

    def forward(self, hidden: torch.Tensor) -> Any:
        return torch.ops.quantized.linear_dynamic_fp16(hidden, self._packed)

    @cached_property
    def weight(self) -> Any:
        return torch.ops.quantized.linear_unpack_fp16(self._packed)[0].float()


class _OneDnnLinear(PackedLinear):
    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        self.weight_bytes = linear.weight.nbytes
        self.bias = linear.bias
        self._packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), 32)

    def forward(self, hidden: torch.Tensor) -> Any:
        return torch.ops.mkldnn._linear_pointwise(hidden, self._packed, self.bias, "none", [], "")

    @cached_property
    def weight(self) -> Any:
        return self._packed.to_dense()


def has_half_kernel() -> bool:
    """FBGEMM's, which torch has on x86."""
    return (
        torch.backends.quantized.engine in ("x86", "fbgemm")
        and bool(torch.cpu.get_capabilities().get("avx2"))
        and hasattr(torch.ops.quantized, "linear_dynamic_fp16")
    )


def bfloat16_is_forbidden() -> bool:
    """ONEDNN_MAX_CPU_ISA can rule out instructions that the CPU has."""
    return torch.backends.mkldnn.is_available() and not torch.ops.mkldnn._is_mkldnn_bf16_supported()


def widen(model: Any) -> None:
    """Make a 16-bit model compute in float32, while its linear layers' weights stay 16 bits wide."""

    def keep_narrow(linear: torch.nn.Linear) -> torch.nn.Module:
        lowest, highest = linear.weight.detach().aminmax()
        return _HalfLinear(linear) if max(-lowest, highest) < torch.finfo(torch.float16).max else linear

    leave_checkpoint(model)
    replace_linears(model, keep_narrow)
    model.float()


def pack(model: Any) -> None:
    """Keep the weights in oneDNN's own layout, which a plain `Linear` rebuilds on every call."""
    if model.dtype == torch.bfloat16 and bfloat16_is_forbidden():
        return
    instructions = {torch.bfloat16: "avx512_bf16", torch.float32: "avx2"}.get(model.dtype, "")
    if torch.backends.mkldnn.is_available() and torch.cpu.get_capabilities().get(instructions):
        replace_linears(model, _OneDnnLinear)
        leave_checkpoint(model)


def leave_checkpoint(model: Any) -> None:
    """The checkpoint's file stays mapped, all of it, until its last tensor is gone."""
    for parameter in model.parameters():
        parameter.data = parameter.data.clone()


def replace_linears(model: Any, convert: Any) -> None:
    def replace(name: str) -> None:
        model.set_submodule(name, convert(model.get_submodule(name)))

    sizes = {name: it.weight.numel() for name, it in model.named_modules() if type(it) is torch.nn.Linear}
    # Packing one layer takes one core. The largest go first, while memory has room for their copies.
    with ThreadPoolExecutor(min(torch.get_num_threads(), 8)) as threads:
        list(threads.map(replace, sorted(sizes, key=sizes.__getitem__, reverse=True)))
