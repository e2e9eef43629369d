"""Real LLaMA-Factory environments and a real model, made once and cached."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests import real_packages
from tests.slow import without_distributed

ROOT = Path(os.environ.get("ROCM_BUILD_TEST_FINETUNE") or Path.home() / ".cache" / "rocm-build-finetune")
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TOOL = [sys.executable, "-m", "builder"]

# The model is published in bfloat16, which most CPUs emulate slowly.
_FLOAT32_COPY = """
import sys, torch, transformers as t
t.AutoModelForCausalLM.from_pretrained(sys.argv[1], dtype=torch.float32).save_pretrained(sys.argv[2])
t.AutoTokenizer.from_pretrained(sys.argv[1]).save_pretrained(sys.argv[2])
"""


def site_packages(folder):
    return next(folder.glob("lib/python*/site-packages"))


def _once(name, make):
    folder = ROOT / name
    if not (folder / f"{name}.done").exists():
        shutil.rmtree(folder, ignore_errors=True)
        ROOT.mkdir(parents=True, exist_ok=True)
        make(folder)
        (folder / f"{name}.done").touch()
    return folder


def torch_only():
    def make(folder):
        pip = [sys.executable, "-m", "pip", "--python", folder / "bin" / "python", "install", "--no-compile"]
        real_packages.call(sys.executable, "-m", "venv", "--without-pip", folder)
        real_packages.call(*pip, "torch==2.13.0")
        real_packages.call(*pip, "--no-deps", "torchaudio==2.11.*")
        # PyPI's torchaudio links to CUDA. Text models need only its Python files.
        for library in (site_packages(folder) / "torchaudio").rglob("*.so"):
            library.unlink()
        without_distributed.apply(site_packages(folder))

    return _once("torch", make)


def with_llamafactory(release):
    """Installed by the product, into hard links of the torch environment. Its answer is kept for the tests."""

    def make(folder):
        real_packages.call("cp", "-al", torch_only(), folder)
        words = ["--python", folder, "--install", "--release", release, "--log-dir", folder, "--json"]
        answer = subprocess.run([*TOOL, "finetune", *words], stdout=subprocess.PIPE, text=True)
        assert json.loads(answer.stdout)["ok"], answer.stdout
        (folder / f"install-{release}.json").write_text(answer.stdout)

    return _once(release, make)


def model(environment):
    python = environment / "bin" / "python"
    return _once("smollm2", lambda folder: real_packages.call(python, "-c", _FLOAT32_COPY, MODEL, folder))
