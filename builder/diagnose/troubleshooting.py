"""Writes the troubleshooting page from the catalogue."""

import sys
from pathlib import Path

from builder.diagnose.catalogue import known_failures

_HEAD = """# Troubleshooting

Every failure that [`rocm-build explain`](explain.md) knows. In a message, `...` stands for any text.
Generated from [failures.toml](../builder/diagnose/failures.toml) by
`python -m builder.diagnose.troubleshooting docs/troubleshooting.md`.
"""


def _prose(text: str) -> str:
    return text.translate({ord(character): f"\\{character}" for character in "\\<_*["})


def page() -> str:
    sections = [_HEAD]
    for row in known_failures().values():
        messages = "\n".join(row.match)
        sections.append(
            f"## {row.id}\n\n```text\n{messages}\n```\n\n{_prose(row.cause)}\n\n"
            f"**Fix:** {_prose(row.fix)} ([More]({row.link}))\n"
        )
        if on_linux := " ".join(filter(None, [row.linux_cause, row.linux_fix])):
            sections.append(f"**On Linux:** {_prose(on_linux)}\n")
    return "\n".join(sections)


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(page(), encoding="utf-8", newline="\n")
