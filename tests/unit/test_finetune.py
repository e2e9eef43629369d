import json
import math
import socket
import sys

import pytest

from builder.apps.finetune import checking, starter
from builder.apps.finetune.environment import choose_gpu, only, precision_for
from builder.apps.finetune.selftest import judge_steps
from builder.errors import NotReadyError, UsageError
from builder.verify.devices import Gpu, Inventory

APU, CARD, OLD = (
    Gpu(n, "Radeon", target, 1 << 33) for n, target in enumerate(["gfx1150", "gfx1100", "gfx1030"])
)
KEYS = ["model_name_or_path", "learning_rate", "bf16", "fp16", "deepspeed", "fsdp", "dataset", "dataset_dir"]
ACCEPTED = {**{key: [] for key in KEYS}, "flash_attn": ["auto", "sdpa"]}


def judged(gpu=None, **settings):
    (check,) = checking.judge({"model_name_or_path": "m", **settings}, ACCEPTED, gpu)
    return check.line


@pytest.mark.parametrize(
    ("settings", "gpu", "start", "advice"),
    [
        ({"bf16": True, "deepspeed": None}, CARD, "pass config", "3 keys"),
        ({"compute_type": "bf16"}, None, "fail compute_type", "pure_bf16"),
        ({"disable_flash_attn": True}, None, "fail disable_flash_attn", "flash_attn: sdpa"),
        ({"Learning_Rate": 1}, None, "fail Learning_Rate", "Did you mean learning_rate?"),
        ({"flash_attn": "eager"}, None, "warn flash_attn", "auto, sdpa"),
        ({"deepspeed": "z2.json"}, None, "fail deepspeed", "one GPU"),
        ({"fsdp": "full_shard"}, None, "fail fsdp", "one GPU"),
        ({"bf16": True}, OLD, "warn bf16", "fp16: true"),
        ({"fp16": True}, CARD, "warn fp16", "bf16: true"),
        ({"bf16": True, "fp16": True}, CARD, "fail fp16", "Keep one"),
        ({"model_name_or_path": None}, None, "fail model_name_or_path", "missing"),
        ({"dataset": "mine"}, None, "fail dataset_dir", "dataset_info.json"),
    ],
)
def test_a_config_is_judged(settings, gpu, start, advice):
    line = judged(gpu, **settings)
    assert line.startswith(f"{start}:") and advice in line


def test_a_dataset_has_to_be_registered(tmp_path):
    starter.write_examples(tmp_path / "data")
    assert judged(dataset="starter").startswith("pass")
    assert "processed_data is not in" in judged(dataset="starter, processed_data")
    (tmp_path / "data/dataset_info.json").write_text('{"starter": {}}', encoding="utf-8-sig")
    assert "byte-order mark" in judged(dataset="starter")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
def test_a_config_reads_the_same_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "a.yaml").write_text("output_dir: 微调结果\n", encoding=encoding, newline="\r\n")
    assert checking.read_config(tmp_path / "a.yaml") == "output_dir: 微调结果\n"


@pytest.mark.parametrize(
    ("gpu", "flags"), [(APU, ["bf16"]), (OLD, ["fp16"]), (Gpu(0, "?", "gfx9999", 1), ["fp16"]), (None, [])]
)
def test_the_starter_has_bf16_only_where_it_is_native(tmp_path, gpu, flags):
    starter.write_starter(tmp_path / "a.yaml", r"C:\my #1: model", "qwen", precision_for(gpu))
    pairs = (line.split(": ", 1) for line in checking.read_config(tmp_path / "a.yaml").splitlines())
    settings = {key: json.loads(value) for key, value in pairs}
    assert [key for key in settings if key.endswith("16")] == flags
    assert settings["model_name_or_path"] == r"C:\my #1: model"


def test_the_starter_overwrites_nothing(tmp_path):
    (tmp_path / "data").mkdir()
    (register := tmp_path / "data/dataset_info.json").write_text("mine")
    assert not starter.write_starter(tmp_path / "a.yaml", "m", "t", None)
    with pytest.raises(UsageError, match="exists"):
        starter.write_starter(register, "m", "t", None)
    assert register.read_text() == "mine"


def test_one_gpu_is_left_visible_and_a_card_is_preferred():
    inventory = Inventory([APU, CARD, OLD], ["gfx1150", "gfx1100"], (), {"CUDA_VISIBLE_DEVICES": "4,2,0"})
    assert (choose_gpu(inventory, None), choose_gpu(inventory, 0)) == (CARD, APU)
    assert only(CARD, inventory) == {"HIP_VISIBLE_DEVICES": "2", "CUDA_VISIBLE_DEVICES": None}
    with pytest.raises(NotReadyError, match="no code for device 2"):
        choose_gpu(inventory, 2)
    with pytest.raises(UsageError, match="no GPU 3"):
        choose_gpu(inventory, 3)
    with pytest.raises(NotReadyError, match="gfx1030"):
        choose_gpu(Inventory([OLD], ["gfx1100"], (), {}), None)


@pytest.mark.parametrize(
    ("norms", "precision", "gpu", "status", "advice"),
    [
        ([1, 2], "fp16", OLD, "pass", ""),
        ([math.inf, 2], "fp16", OLD, "warn", ""),
        ([math.nan, math.nan], "fp16", OLD, "fail", "slower here"),
        ([1, math.nan], "fp16", CARD, "fail", "has native bf16"),
        ([math.nan, 2], "bf16", CARD, "fail", "rocm-build verify"),
        ([1], "bf16", CARD, "fail", "log"),
    ],
)
def test_a_finite_loss_does_not_hide_a_bad_gradient(norms, precision, gpu, status, advice):
    history = [*({"loss": 2.5, "grad_norm": norm} for norm in norms), {"train_loss": 2.5}]
    _, gradient = judge_steps(history, precision, gpu)
    assert gradient.status == status and advice in gradient.fix


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ([], "one thing at a time"),
        (["--install", "--webui"], "one thing at a time"),
        (["--install", "--release", "0.9.3"], "0.9.4 or later"),
        (["--install", "--release", "newest"], "0.9.4 or later"),
        (["--train", "absent.yaml"], "absent.yaml cannot be read"),
        (["--check", "."], "cannot be read"),
    ],
)
def test_bad_input_is_refused(cli, words, said):
    answer = cli("finetune", "--python", sys.executable, *words)
    assert answer.code == 2 and said in answer.err


@pytest.mark.parametrize(("name", "value"), [("FORCE_TORCHRUN", "1"), ("WORLD_SIZE", "2")])
def test_distributed_training_is_refused(cli, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    answer = cli("finetune", "--python", sys.executable, "--self-test")
    assert answer.code == 2 and f"Unset {name}" in answer.err


def test_a_port_in_use_is_named(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        answer = cli("finetune", "--python", sys.executable, "--webui", "--port", taken.getsockname()[1])
    assert answer.code == 2 and "--port" in answer.err
