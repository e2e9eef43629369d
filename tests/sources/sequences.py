"""A seeded state machine of edits, upstream commits, updates, cleans, kills and damaged records.

After every step, each line that the user wrote is in the tree or in a copy that the tool named. After every
run that succeeds, the edits are in the tree and the wheel is that of a fresh build.

The long form: python -m tests.sources.sequences --count 1000
"""

import argparse
import itertools
import random
import re
import shutil
import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path

from tests.sources.bench import Bench, files_in, lose_the_network
from tests.sources.death import fuse
from tests.sources.upstream import KINETO, hipified, lines

STEPS = 10
_USERS_LINE = re.compile(r"// user (\d+);.*\n")
_FIXED = ("csrc/runtime.cpp", f"{KINETO}/libkineto/CMakeLists.txt")
"""Hipify fails without these."""
_GIT_FILES = (
    "index",
    "HEAD",
    "refs/rocm-build/baseline",
    "refs/rocm-build/upstream",
    "refs/rocm-build/shelf",
)


def users_lines(text):
    return {int(number) for number in _USERS_LINE.findall(text)}


class Sequence:
    """The user only ever adds numbered lines, so that taking those out must give upstream's text back."""

    def __init__(self, bench, seed):
        self.bench, self.dice, self.numbers, self.story = bench, random.Random(seed), itertools.count(), []
        self.written, self.due = set(), set()
        """The lines that must be somewhere, and those that must be built."""
        self.deleted, self.links, self.events = set(), set(), Counter()

    def play(self, steps=STEPS):
        kinds = {self.edit: 8, self.push: 3, self.build: 6, self.clean: 1, self.damage: 2}
        for step in [*self.dice.choices(list(kinds), kinds.values(), k=steps), self.finish]:
            step()
            self.check_nothing_is_lost()

    def tell(self, kind, *details):
        self.events[kind] += 1
        self.story.append(" ".join(map(str, [kind, *details])))

    # The user

    def new_line(self):
        number = next(self.numbers)
        self.written.add(number)
        self.due.add(number)
        return f"// user {number}; {self.dice.choice(['cudaMine', 'plain'])}\n"

    def sources(self):
        found = files_in(self.bench.torch, "aten/cuda") | self.bench.sources()
        return sorted(name for name, path in found.items() if not path.is_symlink() and "~" not in name)

    def forget(self, path):
        mine = users_lines(self.bench.read(path))
        self.written -= mine
        self.due -= mine

    def is_checked_out(self):
        return all((self.bench.torch / path).is_file() for path in _FIXED)

    def edit(self, kinds=("change", "change", "change", "add", "delete", "undo", "link", "mode", "commit")):
        if not self.is_checked_out():
            return self.build()
        bench, kind, path = self.bench, self.dice.choice(kinds), self.dice.choice(self.sources())
        is_output = path.startswith("aten/hip/")
        if kind == "add":
            path = self.dice.choice(
                ["csrc/x{}", "csrc/n{}.cpp", "aten/cuda/n{}.cu", "aten/hip/m{}.hip", f"{KINETO}/n{{}}.h"]
            )
            path = path.format(self.dice.randrange(2)) + (".h" if len(kinds) == 2 and "." not in path else "")
            if not (bench.torch / path).exists():
                bench.write(path, self.new_line())
        elif kind == "change":
            text = bench.read(path).splitlines(keepends=True)
            text.insert(self.dice.randint(0, len(text)), self.new_line())
            bench.write(path, "".join(text))
        elif kind == "undo" and not is_output:
            self.forget(path)
            bench.write(path, _USERS_LINE.sub("", bench.read(path)))
        elif kind == "delete" and path not in _FIXED and not is_output:
            self.forget(path)
            self.deleted.add(_stem(path))
            (bench.torch / path).unlink()
        elif kind == "link":
            self.links.add(name := f"link{next(self.numbers)}")
            (bench.torch / name).symlink_to(path)
        elif kind == "mode":
            (bench.torch / path).chmod(0o755)
        elif kind == "commit":
            bench.git("commit", "-am", "Mine", folder=self.dice.choice(["", KINETO]))
        self.tell(f"user: {kind}", path)

    def settle_clashes(self):
        """Takes upstream's side, with the user's lines after it."""
        bench = self.bench
        for name in sorted(files_in(bench.torch, "aten", "csrc", "torch", KINETO)):
            path = name.partition("~")[0]
            if not (bench.torch / name).exists() or (path == name and "<<<<<<<" not in bench.read(name)):
                continue
            sides = [side for side in {name, path} if (bench.torch / side).is_file()]
            mine = "".join(found[0] for side in sides for found in _USERS_LINE.finditer(bench.read(side)))
            folder = KINETO if path.startswith(KINETO) else ""
            revision = f"refs/rocm-build/baseline:{path.removeprefix(f'{KINETO}/')}"
            theirs = bench.git("cat-file", "blob", revision, folder=folder).decode("latin-1")
            (bench.torch / name).unlink()
            if (bench.torch / path).is_dir() or not theirs:
                self.deleted.add(_stem(path))
                bench.write(f"csrc/kept{next(self.numbers)}.h", mine)
            else:
                bench.write(path, theirs + mine)
        self.tell("user: settle a clash")

    # Everyone else

    def push(self):
        upstream, number = self.bench.upstream, next(self.numbers)
        path = self.dice.choice(
            sorted(p for p in upstream.content if re.match(f"aten|csrc|torch|{KINETO}", p))
        )
        kind = self.dice.choice(
            ["change"] if path in _FIXED else ["change", "change", "add", "delete", "rename"]
        )
        text = upstream.content[path].splitlines(keepends=True)
        text[self.dice.randrange(len(text))] = f"// upstream {number} cudaNew\n".encode()
        added = self.dice.choice(["csrc/x0/a.h", "csrc/x1/a.h", "csrc/n0.cpp", "aten/cuda/n1.cu"])
        changes = {
            "change": {path: b"".join(text)},
            "add": {added: lines(f"new {number}")},
            "delete": {path: None},
            "rename": {path: None, re.sub(r"(\.\w+)$", rf"-{number}\1", path): upstream.content[path]},
        }
        upstream.push(changes[kind])
        self.tell(f"upstream: {kind}", *changes[kind])

    def damage(self):
        git_files = [f"{d}/{name}" for d in (".git", f".git/modules/{KINETO}") for name in _GIT_FILES]
        bench = self.bench
        paths = [
            *(bench.torch / p for p in git_files),
            *bench.records.glob("*.json"),
            *bench.torch.parent.glob("state*"),
        ]
        if present := sorted(path for path in paths if path.is_file()):
            path = self.dice.choice(present)
            path.write_bytes(path.read_bytes()[: self.dice.choice([0, 15])])
            self.tell("damage", path.relative_to(bench.workspace))

    # The tool

    def give_up_edits(self):
        self.due, self.links = set(), set()

    def build(self):
        dice, how = self.dice, {"update": self.dice.random() < 0.7, "discard": self.dice.random() < 0.08}
        mishap = dice.choice(["none", "none", "kill", "kill", "kill", "network", "edit", "edit"])
        if mishap == "kill":
            how |= dice.choice(
                [
                    {"fetched": fuse.blow},
                    {"link": fuse.blow},
                    *[{"kill_after": dice.randrange(dice.choice([120, 400]))}] * 8,
                ]
            )
        elif mishap == "network":
            how["fetch"] = lose_the_network
        elif mishap == "edit":
            how[dice.choice(["fetch", "hipify", "patched", "compile", "link"])] = self.edit_meanwhile
        if how["discard"]:
            self.give_up_edits()
        self.tell("build", {name: getattr(value, "__name__", value) for name, value in how.items()})
        run = self.bench.build(**how)
        self.tell(
            "killed" if run.is_killed else "stopped" if run.error else "done", run.error and run.error.message
        )
        if not (run.is_killed or run.error or mishap == "edit"):
            self.check_the_wheel()

    def edit_meanwhile(self):
        if self.is_checked_out():
            with fuse.paused():
                self.edit(kinds=("change", "add"))

    def clean(self):
        how = {
            "discard": self.dice.random() < 0.5,
            "kill_after": self.dice.choice([None, self.dice.randrange(90)]),
        }
        level = self.dice.choice(["all", "all", "builds"])
        self.tell("clean", level, how)
        run = self.bench.clean(level, **how)
        if level == "all" and how["discard"]:
            self.give_up_edits()
        self.tell("clean refused" if run.error else "cleaned")

    def finish(self):
        """No state is a dead end: the tool's own advice leads to a finished build."""
        for _ in range(5):
            run = self.bench.build(update=True)
            self.tell("last build", run.error and run.error.message)
            if not run.error:
                self.check_the_wheel()
                assert self.bench.ok().ran <= {"patch"}
                return
            assert "clashes with upstream" in run.error.message, run.error.message
            self.settle_clashes()
        raise AssertionError("the clashes do not end")

    # What must hold

    def check_nothing_is_lost(self):
        in_tree = "".join(
            self.bench.read(name) for name in files_in(self.bench.torch) if name[:6] != "build/"
        )
        lost = self.written - users_lines(in_tree + self.bench.saved())
        assert not lost, f"the user's lines {lost} are nowhere"

    def check_the_wheel(self):
        bench, wheel = self.bench, self.bench.wheel
        assert wheel == {name: bench.read(name) for name in bench.sources()}, "the wheel is not the tree's"
        unbuilt = self.due - users_lines("".join(wheel.values()))
        assert not unbuilt, f"the user's lines {unbuilt} are not in the wheel"
        assert all((bench.torch / name).is_symlink() for name in self.links), "a link is gone"
        fresh = {path: data.decode("latin-1") for path, data in hipified(bench.pinned_content()).items()}
        for path in {*wheel, *(p for p in fresh if re.match(f"aten/hip|csrc|torch|{KINETO}", p))}:
            if _stem(path) not in self.deleted:
                assert _USERS_LINE.sub("", wheel.get(path, "")) == fresh.get(path, ""), f"{path} is not fresh"
        for name in files_in(bench.torch, "aten/cuda"):
            output = wheel.get(f"aten/hip/{Path(name).stem}.hip", "")
            assert users_lines(bench.read(name)) <= users_lines(output), f"{name} was not translated"


def _stem(path):
    """The same for a file, its translation, and what upstream renames it to."""
    return re.split(r"[-.]", path.replace("aten/cuda", "aten/hip").removesuffix("/a.h"))[0]


class Games:
    """Each sequence starts from a copy of one finished build, put back at the same path."""

    def __init__(self, folder):
        self.live, self.start = folder / "live", folder / "start"
        self.bench = Bench(self.live)
        self.bench.ok()
        shutil.copytree(self.live, self.start, symlinks=True)

    def play(self, seed):
        shutil.rmtree(self.live)
        shutil.copytree(self.start, self.live, symlinks=True)
        sequence = Sequence(self.bench.as_it_was(), seed)
        try:
            sequence.play()
        except Exception as error:
            error.add_note("\n".join([f"seed {seed}:", *sequence.story]))
            raise
        return sequence.events


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    failed, events = [], Counter()
    with tempfile.TemporaryDirectory() as folder:
        games = Games(Path(folder))
        for seed in range(options.first_seed, options.first_seed + options.count):
            try:
                events += games.play(seed)
            except Exception:
                failed.append(seed)
                print(traceback.format_exc(limit=-1), flush=True)
            if seed % 50 == 49:
                print(f"through seed {seed}: {len(failed)} failed", flush=True)
    print(dict(sorted(events.items())))
    print(f"{options.count - len(failed)} passed, {len(failed)} failed {failed}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
