"""Hipifies a hand edit in a file that is translated in place: the user's own lines, and each only once."""

import difflib
import shutil
from collections.abc import Iterator, Mapping

from builder.engine.fingerprint import digest, short_id
from builder.host import files
from builder.sources import objects, saving
from builder.sources.tree import SourceTree

_LAST_RESULTS = "translated"


def _ending(line: bytes) -> bytes:
    return line[len(line.rstrip(b"\r\n")) :]


def _with_new_lines_translated(given: bytes, output: bytes, done: set[bytes]) -> Iterator[bytes]:
    """Line ends stay as the user has them."""
    lines = given.splitlines(keepends=True)
    before, after = given.splitlines(), output.splitlines()
    usual = _ending(lines[0]) if lines else b""
    for kind, start, end, new_start, new_end in difflib.SequenceMatcher(None, before, after).get_opcodes():
        new = after[new_start:new_end]
        if end - start == len(new):
            for number, line in enumerate(new, start):
                yield lines[number] if before[number] in done else line + _ending(lines[number])
        elif kind != "insert" and done.issuperset(before[start:end]):
            yield from lines[start:end]
        else:
            yield from (line + (usual or b"\n") for line in new)


def _translated_before(tree: SourceTree, path: str) -> set[bytes]:
    [(repository, [name])] = tree.grouped([path])
    text = (
        repository.command("cat-file", "blob", f"{objects.baseline_of(repository)}:{name}").capture().stdout
    )
    last = tree.records / _LAST_RESULTS / short_id(path, 16)
    return {*text.splitlines(), *(last.read_bytes().splitlines() if last.is_file() else ())}


def translate(tree: SourceTree, rewritten: Mapping[str, tuple[bytes, bytes]]) -> dict[str, str]:
    """Takes what hipify was given and what it made of that. Returns the digests of the files that it changed."""
    proven = saving.stamps(tree.root, rewritten)
    results = {}
    for path, (given, output) in rewritten.items():
        place = tree.root / path
        if place.is_file() and not place.is_symlink() and place.read_bytes() == given:
            result = b"".join(_with_new_lines_translated(given, output, _translated_before(tree, path)))
            if result != given:
                results[path] = result
    saving.save(tree, results, "Hipify translates lines that you wrote.")
    with tree.scratch() as folder:
        for path, result in results.items():
            files.write_atomic(tree.records / _LAST_RESULTS / short_id(path, 16), result)
            files.write_atomic(folder / path, result)
            shutil.copymode(tree.root / path, folder / path)
        saving.overwrite(tree, {path: folder / path for path in results}, proven)
    return {path: digest(result) for path, result in results.items()}
