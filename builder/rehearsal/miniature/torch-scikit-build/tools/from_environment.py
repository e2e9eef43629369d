"""TheRock passes the version and the ROCm requirement in variables."""

import os


def dynamic_metadata(field: str, *_: object) -> str | list[str]:
    if field == "version":
        return os.environ["PYTORCH_BUILD_VERSION"]
    return ["typing-extensions", *os.environ["PYTORCH_EXTRA_INSTALL_REQUIREMENTS"].split("|")]
