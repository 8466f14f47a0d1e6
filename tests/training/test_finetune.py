import json

import pytest
import torch
import transformers

from guided_graph import local_model
from guided_graph.cli import main
from guided_graph.errors import InputError
from guided_graph.evaluation import RunLog, evaluate
from guided_graph.training import export, train
from guided_graph.training.sft import choose_precision
from tests.models.local.tiny import tiny_chat_model
from tests.support import SMALL_MODEL, boxed, questions, read_jsonl, solutions, write_jsonl


@pytest.fixture
def run(server, model, tmp_path):
    server.behaviour.reply = solutions(lambda concept, index: f"{concept[:2]}{index} {boxed(42)}")
    options = {"max_concepts": 2, "samples_per_concept": 2, "progress": False}
    return evaluate(model, questions(10), tmp_path / "run", **options).folder


@pytest.fixture
def tiny_model(tmp_path):
    return tiny_chat_model(tmp_path / "base")


class Watcher(transformers.TrainerCallback):
    def __init__(self, die_at=None):
        self.die_at, self.steps = die_at, []

    def on_step_begin(self, args, state, control, train_dataloader, processing_class, **kwargs):
        if state.global_step == self.die_at:
            raise KeyboardInterrupt
        assert not kwargs["model"].use_kernels
        self.steps.append(state.global_step)
        self.device = kwargs["model"].device.type
        self.learnt = processing_class.decode(
            [token for token in train_dataloader.dataset[0]["labels"] if token >= 0]
        )


@pytest.mark.slow
@pytest.mark.parametrize("lora_rank", [None, 4])
def test_sample_export_train_resume_and_evaluate(run, tiny_model, tmp_path, lora_rank):
    data, out = tmp_path / "data", tmp_path / "tuned"
    export(run, data, per_question=1)
    rows = read_jsonl(data / "train.jsonl")
    write_jsonl(
        data / "train.jsonl",
        [*rows, {**rows[0], "completion": [{"role": "assistant", "content": "\ud83d" + "a " * 300}]}],
    )
    options = {"model": tiny_model, "learning_rate": 0.02, "max_length": 250, "lora_rank": lora_rank}
    with pytest.raises(KeyboardInterrupt):
        train(data, out, callbacks=[Watcher(die_at=3)], **options)
    watcher = Watcher()
    figures = train(data, out, callbacks=[watcher], **options)
    assert watcher.steps == [2, 3, 4, 5]
    assert watcher.learnt.startswith("Concepts:")
    assert figures["train"] == {"pairs": 8, "too_long": 1}
    assert figures["best_validation_loss"] == min(figures["validation_loss"]) < figures["validation_loss"][0]
    assert train(data, out, **options) == figures
    with pytest.raises(InputError, match="another epochs"):
        train(data, out, epochs=1, **options)
    assert json.loads((out / "config.json").read_text())["architectures"] == ["LlamaForCausalLM"]
    assert not (out / "adapter_config.json").exists()
    weights = [
        local_model(folder, dtype="float32").llm.pipeline.model.model.layers[0].mlp.up_proj.weight
        for folder in (out, tiny_model)
    ]
    assert not torch.equal(*weights)

    file = write_jsonl(tmp_path / "q.jsonl", questions(1))
    arguments = [
        "eval",
        file,
        "--model",
        out,
        "--method",
        "repeated",
        "--samples",
        2,
        "--max-tokens",
        4,
        "--out",
        tmp_path / "test",
    ]
    assert main(list(map(str, arguments))) == 0
    assert "Concepts:" in RunLog(tmp_path / "test").setup["prompts"]["math/unguided"]


def test_training_overwrites_nothing_and_names_bad_data(run, tmp_path):
    export(run, tmp_path / "data")
    with pytest.raises(InputError, match="not empty"):
        train(tmp_path / "data", run, model=SMALL_MODEL)
    write_jsonl(tmp_path / "data" / "train.jsonl", [{"text": "x"}])
    with pytest.raises(InputError, match="line 1: expected prompt"):
        train(tmp_path / "data", tmp_path / "out", model=SMALL_MODEL)


@pytest.mark.parametrize(
    ("gpu", "stored", "expected"),
    [
        (None, torch.float16, "fp32"),
        ("with bf16", torch.bfloat16, "bf16"),
        ("without bf16", torch.bfloat16, "fp32"),
        ("without bf16", None, "fp32"),
        ("without bf16", torch.float16, "fp16"),
    ],
)
def test_fp16_is_chosen_only_where_it_is_known_to_be_safe(monkeypatch, gpu, stored, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(gpu))
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: gpu == "with bf16")
    assert choose_precision("auto", stored) == expected
    if gpu:
        assert choose_precision("fp16", stored) == "fp16"
    if gpu != "with bf16":
        with pytest.raises(InputError, match="bf16 needs a CUDA GPU"):
            choose_precision("bf16", stored)


def write_pairs(folder, *extras):
    folder.mkdir()
    pair = {
        "prompt": [{"role": "user", "content": "2+2?"}],
        "completion": [{"role": "assistant", "content": "4"}],
    }
    for split in ("train", "validation"):
        write_jsonl(folder / f"{split}.jsonl", [pair | extra for extra in extras])
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("first", [{}, {"chat_template_kwargs": {"enable_thinking": False}}])
def test_each_pairs_template_options_are_applied(tiny_model, tmp_path, first):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_model)
    tokenizer.chat_template = "{{ 'No thinking.' if enable_thinking is false }}" + tokenizer.chat_template
    tokenizer.save_pretrained(tiny_model)
    data = write_pairs(tmp_path / "data", first, {"chat_template_kwargs": {"enable_thinking": False}})
    texts = []

    class Reader(transformers.TrainerCallback):
        def on_train_begin(self, args, state, control, train_dataloader, **kwargs):
            texts.extend(tokenizer.decode(row["input_ids"]) for row in train_dataloader.dataset)

    train(data, tmp_path / "out", model=tiny_model, epochs=1, callbacks=[Reader()])
    assert [text.startswith("No thinking.") for text in texts] == [bool(first), True]


@pytest.mark.slow
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("lora_rank", [None, 4])
@pytest.mark.parametrize("precision", ["bf16", "fp16", "fp32"])
def test_a_gpu_trains_and_resumes_in_each_precision(tiny_model, tmp_path, precision, lora_rank):
    data = write_pairs(tmp_path / "data", *[{}] * 8)
    options = {"model": tiny_model, "learning_rate": 0.02, "precision": precision, "lora_rank": lora_rank}
    with pytest.raises(KeyboardInterrupt):
        train(data, tmp_path / "out", callbacks=[Watcher(die_at=3)], **options)
    watcher = Watcher()
    figures = train(data, tmp_path / "out", callbacks=[watcher], **options)
    assert (watcher.steps, watcher.device, figures["precision"]) == ([2, 3, 4, 5], "cuda", precision)
    assert figures["validation_loss"][-1] < figures["validation_loss"][0]


@pytest.mark.slow
def test_a_training_that_diverges_writes_no_model(tiny_model, tmp_path):
    class Overflow(transformers.TrainerCallback):
        def on_step_end(self, args, state, control, model, **kwargs):
            model.model.norm.weight.data.fill_(torch.nan)

    data = write_pairs(tmp_path / "data", {})
    with pytest.raises(InputError, match="diverged"):
        train(data, tmp_path / "out", model=tiny_model, epochs=1, callbacks=[Overflow()])
    assert not (tmp_path / "out" / "config.json").exists()
