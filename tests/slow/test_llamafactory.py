"""Real LLaMA-Factory, model and browser: `pytest -n0 tests/slow`. A plain `pytest` leaves this folder out."""

import json
import math
import os
import shutil
import signal
import subprocess
from urllib.parse import urlsplit

import psutil
import pytest

from tests.e2e.driver import free_port
from tests.slow import environments

INVENTED = {
    "compute_type: bf16": "pure_bf16",
    "backend: pytorch": "Remove it",
    "disable_flash_attn: true": "flash_attn: sdpa",
    "lazy_preprocess: true": "streaming",
    "fp16_opt_level: O1": "Apex",
    "loss_scale: 128": "bf16",
}


def by_id(answer):
    return {check["id"]: check for check in answer.json["checks"]}


@pytest.fixture(params=["old", "new"])
def either(request):
    return request.getfixturevalue(request.param)


def test_the_install_keeps_torch_and_brings_nothing_of_cuda(either):
    answer = json.loads((either / f"install-{either.name}.json").read_text())
    assert (answer["release"], answer["shim"]) == (either.name, True)
    site, before = environments.site_packages(either), environments.site_packages(environments.torch_only())
    assert (site / "torch/version.py").samefile(before / "torch/version.py")
    assert {path.name for path in site.glob("nvidia*")} == {path.name for path in before.glob("nvidia*")}
    assert not (site / "torchvision").exists()


def test_the_import_fails_without_the_shim_and_works_with_it(cli, old):
    def attempt():
        words = [old / "bin/python", "-c", "import llamafactory.train.tuner"]
        return subprocess.run(words, capture_output=True, text=True)

    assert cli("finetune", "--python", old, "--shim", "remove").code == 0
    assert "No module named 'torch._C._distributed_c10d'" in attempt().stderr
    assert cli("finetune", "--python", old, "--shim", "add").code == 0
    assert attempt().returncode == 0


def test_the_self_test_passes(cli, either, model):
    answer = cli("finetune", "--python", either, "--self-test", "--model", model, "--json")
    print(answer.out)
    assert (answer.code, answer.json["release"], answer.json["shim"]) == (0, either.name, True)
    statuses = {name: check["status"] for name, check in by_id(answer).items()}
    assert statuses == dict.fromkeys(["tokenizer", "train", "loss", "gradient-norm", "generate"], "pass")


def test_a_run_from_the_start_button_finishes(cli, either, model, tmp_path):
    from playwright.sync_api import expect, sync_playwright

    assert cli("finetune", "--python", either, "--init", "lora.yaml").code == 0
    port = free_port()
    words = [*environments.TOOL, "finetune", "--python", either, "--webui", "--port", str(port)]
    elsewhere = {**os.environ, "GRADIO_SERVER_NAME": "127.0.0.2"}
    tool = subprocess.Popen(words, stdout=subprocess.PIPE, text=True, env=elsewhere)
    try:
        assert any("Running on local URL" in line for line in tool.stdout)
        children = psutil.Process(tool.pid).children(recursive=True)
        sockets = [found for child in children for found in child.net_connections()]
        assert {tuple(s.laddr) for s in sockets if s.status == "LISTEN"} == {("127.0.0.1", port)}
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page()
            page.set_default_timeout(120_000)
            page.route(lambda url: urlsplit(url).hostname != "127.0.0.1", lambda route: route.abort())
            page.goto(f"http://127.0.0.1:{port}")

            def field(label):
                return page.get_by_label(label).locator("visible=true").first

            def choose(label, value):
                field(label).click()
                field(label).fill(value)
                page.get_by_role("option", name=value, exact=True).click()
                field(label).blur()

            choose("Model name", "SmolLM2-135M-Instruct")
            expect(field("Model path")).to_have_value(environments.MODEL, timeout=60_000)
            expect(field("Chat template")).to_have_value("smollm2", timeout=60_000)
            field("Model path").fill(str(model))
            choose("Dataset", "starter")
            choose("Compute type", "fp32")
            field("Epochs").fill("1")
            field("Max samples").fill("2")
            page.get_by_role("button", name="Start", exact=True).locator("visible=true").click()
            outcome = page.get_by_text("Finished.").or_(page.get_by_text("Failed.")).first
            outcome.wait_for(timeout=600_000)
            assert "Finished." in outcome.inner_text()
    finally:
        tool.send_signal(signal.SIGINT)
        print(tool.communicate(timeout=60)[0])
    assert tool.returncode == 0
    assert not psutil.wait_procs(children, timeout=30)[1]
    (adapter,) = tmp_path.glob("saves/*/lora/*/adapter_model.safetensors")
    assert math.isfinite(json.loads(adapter.with_name("train_results.json").read_text())["train_loss"])


def test_each_invented_key_gets_the_real_one(cli, either, tmp_path):
    lines = ["model_name_or_path: some/model", "gradient_checkpointing: true", "plot_loss: true", *INVENTED]
    (tmp_path / "guide.yaml").write_text("\n".join(lines))
    answer = cli("finetune", "--python", either, "--check", "guide.yaml", "--json")
    checks = by_id(answer)
    assert answer.code == 2 and len(checks) == len(INVENTED)
    for line, advice in INVENTED.items():
        assert advice in checks[line.partition(":")[0]]["fix"]
    assert checks["fp16_opt_level"]["status"] == {"0.9.4": "warn", "0.9.5": "fail"}[either.name]


def test_the_starter_trains_after_notepad_has_saved_it(cli, new, model, tmp_path):
    config = tmp_path / "微调 one" / "LORA.YAML"
    assert cli("finetune", "--python", new, "--init", config, "--model", model).code == 0
    config.write_text(config.read_text() + "max_steps: 1\n", encoding="utf-16", newline="\r\n")
    answer = cli("finetune", "--python", new, "--train", config, "--json")
    assert (answer.code, list(by_id(answer))) == (0, ["config"]), answer.err
    assert (config.parent / "saves/lora/adapter_model.safetensors").exists()


@pytest.mark.parametrize("content", ["a: [1", "- a\n- b", "a: 1\na: 2"])
def test_a_file_that_is_not_a_config_is_named(cli, new, tmp_path, content):
    (tmp_path / "bad.yaml").write_text(content)
    answer = cli("finetune", "--python", new, "--train", "bad.yaml")
    assert answer.code == 2 and "bad.yaml is not a YAML file of keys" in answer.err


def test_a_model_that_overflows_under_fp16_gets_advice(cli, old, model, tmp_path):
    """On the CPU, fp16 training still computes in float32, so the weights have to overflow that."""
    enlarge = (
        "import sys, transformers as t\n"
        "model = t.AutoModelForCausalLM.from_pretrained(sys.argv[1], num_hidden_layers=1)\n"
        "model.model.norm.weight.data *= 1e38\n"
        "model.save_pretrained('smollm2'); t.AutoTokenizer.from_pretrained(sys.argv[1]).save_pretrained('smollm2')"
    )
    subprocess.run([old / "bin/python", "-c", enlarge, model], check=True)
    answer = cli(
        "finetune", "--python", old, "--self-test", "--model", "smollm2", "--precision", "fp16", "--json"
    )
    checks = by_id(answer)
    assert answer.code == 5 and "nan" in checks["loss"]["detail"] and "65504" in checks["loss"]["fix"]
    assert checks["generate"]["status"] == "not-run"


def test_a_run_that_fails_names_its_log(cli, old, model):
    assert (
        cli("finetune", "--python", old, "--init", "a.yaml", "--model", model, "--template", "absent").code
        == 0
    )
    answer = cli("finetune", "--python", old, "--train", "a.yaml")
    assert answer.code == 4 and "finetune-train.log" in answer.err
    assert "Template absent does not exist" in answer.out
