import os
import subprocess
import sys

import pytest
import torch

from guided_graph import local_model
from guided_graph.errors import InputError
from guided_graph.models.local import eight_bit, precision
from guided_graph.models.local.decoder import Decoder
from guided_graph.models.local.factory import DEFAULT_LOCAL_MODEL
from tests.models.local.test_architecture import ARCHITECTURES
from tests.models.local.tiny import PLENTY, greedy, tiny
from tests.support import SMALL_MODEL

pytestmark = pytest.mark.skipif(not eight_bit.best_kernel(), reason="needs torch's 8-bit kernels for x86")
KERNELS = list(filter(eight_bit._is_exact, eight_bit._KERNELS))


def quantised(layer, kernel):
    model = torch.nn.Sequential(layer)
    eight_bit.quantise(model, kernel, torch.float32)
    return model[0]


def relative_errors(ours, exact):
    return (ours - exact).norm(dim=-1) / exact.norm(dim=-1)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("features", [64, 86 * 3, 1024])
@pytest.mark.filterwarnings("error")
@torch.inference_mode()
def test_outliers_offsets_and_uneven_rows_cost_a_few_percent_at_most(kernel, features):
    torch.manual_seed(features)
    layer = torch.nn.Linear(features, 300)
    layer.weight[:, 5] /= 1000
    layer.weight[:, 6] = layer.weight[7] = 0
    inputs = torch.randn(5, features)
    inputs[:, 5] *= 1000
    inputs[1] *= 1e4
    inputs[2] += 30
    inputs[3, 9] = 500
    inputs[4] = 0
    narrow = quantised(layer, kernel)
    assert relative_errors(narrow(inputs), layer(inputs)).max() < 0.03
    assert torch.allclose(narrow(inputs[:1]), narrow(inputs)[:1], atol=1e-3)
    assert relative_errors(narrow.weight.flatten(), layer.weight.flatten()) < 0.02


def test_a_layer_that_cannot_be_rotated_stays_exact():
    layer = torch.nn.Linear(7, 4)
    assert quantised(layer, KERNELS[0]) is layer


@pytest.mark.parametrize("kind", ["qwen2", "gemma4_text", "deepseek_v3"])
def test_the_decoder_takes_a_model_in_8_bits(kind):
    model = tiny(kind, **ARCHITECTURES[kind], initializer_range=0.05).bfloat16()
    eight_bit.quantise(model, KERNELS[0], torch.float32)
    [row] = Decoder(model, None, 5, PLENTY).submit(greedy([5, 6, 7], 20)).result()
    assert eight_bit.has_8_bit_layers(model)
    assert len(row.tokens) == 20


@pytest.mark.parametrize(
    ("name", "fastest", "dtype", "in_8_bits"),
    [
        (DEFAULT_LOCAL_MODEL, "float32", None, True),
        (DEFAULT_LOCAL_MODEL, "float32", "float32", False),
        (DEFAULT_LOCAL_MODEL, "bfloat16", None, False),
        ("unmeasured/model", "float32", None, False),
        ("unmeasured/model", "float32", "int8", True),
    ],
)
def test_8_bits_are_a_default_only_where_measured_and_needed(monkeypatch, name, fastest, dtype, in_8_bits):
    monkeypatch.setattr(precision, "fastest_dtype", lambda device: fastest)
    model = tiny()
    precision.choose_precision(name, "cpu", dtype).apply(model)
    assert eight_bit.has_8_bit_layers(model) == in_8_bits


def test_8_bits_are_refused_where_they_cannot_run(monkeypatch):
    with pytest.raises(InputError, match='only with device="cpu"'):
        local_model("never/downloaded", device="mps", dtype="int8")
    model = tiny()
    model.is_quantized = True
    with pytest.raises(InputError, match="quantised already"):
        precision.choose_precision("name", "cpu", "int8").apply(model)
    monkeypatch.setattr(eight_bit, "best_kernel", lambda: None)
    with pytest.raises(InputError, match="x86 with AVX2"):
        local_model("never/downloaded", device="cpu", dtype="int8")


@pytest.mark.slow
def test_a_kernel_that_overflows_without_vnni_is_passed_over():
    script = "from guided_graph.models.local.eight_bit import best_kernel; print(best_kernel().input_levels)"
    limited = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    assert subprocess.check_output([sys.executable, "-c", script], env=limited, text=True) == "63\n"


@pytest.mark.slow
def test_a_real_model_answers_in_8_bits():
    model = local_model(SMALL_MODEL, device="cpu", dtype="int8", temperature=0, max_tokens=12)
    assert eight_bit.has_8_bit_layers(model.llm.pipeline.model)
    assert "Paris" in model.invoke("What is the capital of France?").text
