"""Stored documents and users' text files: models, limits and encodings."""

import json
from dataclasses import dataclass

import pytest

from builder.config.recipe import read_settings
from builder.errors import DamagedFileError, UsageError
from builder.host import documents, text


@dataclass
class Shelf:
    edits: list[str]
    count: int = 0


DAMAGE = {
    "empty": (b"", "is damaged"),
    "cut": (b'{"format": 1, "edi', "is damaged"),
    "no format": (b"[]", "no format number"),
    "missing key": (b'{"format": 1}', "edits: Field required"),
    "wrong type": (b'{"format": 1, "edits": [1]}', "edits.0"),
    "deep": (b'{"format": 1, "edits": [], "more": ' + b"[" * 40 + b"]" * 40 + b"}", "32 levels"),
    "very deep": (b"[" * 200_000, "32 levels"),
    "long number": (b'{"format": ' + b"1" * 5000 + b"}", "is damaged"),
}


def test_only_a_missing_document_reads_as_nothing(tmp_path):
    assert documents.read_stored(tmp_path / "shelf.json", Shelf, "Restore it.") is None


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_document_is_an_error_that_names_the_cause(tmp_path, kind):
    (path := tmp_path / "shelf.json").write_bytes(DAMAGE[kind][0])
    with pytest.raises(DamagedFileError, match=DAMAGE[kind][1]) as caught:
        documents.read_stored(path, Shelf, "Restore it.")
    assert caught.value.hint == "Restore it."


def test_a_document_that_cannot_be_opened_is_not_taken_for_a_lost_cache(tmp_path):
    with pytest.raises(UsageError, match="cannot be read"):
        documents.read_cache(tmp_path, Shelf)


def test_a_newer_document_is_not_taken_for_a_lost_cache(tmp_path):
    (path := tmp_path / "shelf.json").write_text('{"format": 2}')
    with pytest.raises(UsageError, match="has format 2"):
        documents.read_cache(path, Shelf)


def test_a_file_name_that_is_not_utf_8_is_stored_and_read_back(tmp_path):
    documents.write_document(path := tmp_path / "shelf.json", {"edits": ["\udcd5\udcc5.cpp"]})
    assert documents.read_stored(path, Shelf, "") == Shelf(["\udcd5\udcc5.cpp"])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
def test_a_document_that_an_editor_saved_again_reads_the_same(tmp_path, encoding):
    content = json.dumps({"format": 1, "edits": ["D:/我的文档/a.cpp"]}, ensure_ascii=False)
    (path := tmp_path / "shelf.json").write_text(content, encoding=encoding)
    assert documents.read_stored(path, Shelf, "", by_hand=True) == Shelf(["D:/我的文档/a.cpp"])


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        *((name, "cp1252") for name in ("Müller", "José", "François", "Jürgen Weiß")),
        *((name, "gbk") for name in ("张三", "管理员")),
        *(("Müller 张三", e) for e in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")),
    ],
)
def test_a_path_in_a_recipe_is_read_as_it_was_typed(tmp_path, name, encoding):
    (path := tmp_path / "my.toml").write_bytes(f"libuv_root = 'C:\\Users\\{name}'\r\n".encode(encoding))
    assert read_settings(path) == {"libuv_root": f"C:\\Users\\{name}"}


@pytest.mark.parametrize("word", ["a→b", "Иван", "€", "محمد"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_utf_8_is_not_taken_for_a_code_page_that_also_fits(word, encoding):
    content = f'# {word}\ntarget = "gfx1150"\n'
    assert text.decode(content.encode(encoding)) == content


@pytest.mark.parametrize(
    ("line", "name"), [('a =\xa0"b"', "no-break space"), ("a = “b”", "left double quotation")]
)
def test_a_character_pasted_from_a_web_page_is_named(tmp_path, line, name):
    (path := tmp_path / "my.toml").write_text(f"jobs = 1\n{line}\n", encoding="utf-8")
    with pytest.raises(UsageError, match=f"line 2.*{name}"):
        read_settings(path)


def test_a_recipe_that_is_not_text_is_refused_by_name(tmp_path):
    (path := tmp_path / "my.toml").write_bytes(bytes(range(255)))
    with pytest.raises(UsageError, match=r"my\.toml is not text"):
        read_settings(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_the_detected_encoding_writes_a_marked_file_back_unchanged(encoding):
    data = "\ufeff# 注释\r\nimport os\r\n".encode(encoding)
    found = text.detect_encoding(data)
    assert data.decode(found).encode(found) == data


def test_each_line_of_a_log_is_read_in_its_own_encoding():
    lines = {"gbk": "fatal error C1083: 无法打开包括文件", "cp1252": "C:\\Users\\Müller", "utf-8": "a → b"}
    data = b"\r\n".join(line.encode(encoding) for encoding, line in lines.items())
    assert text.decode_output(data).splitlines() == list(lines.values())


def test_a_log_line_in_no_encoding_keeps_its_words():
    assert text.decode_output(b"error: \x81 in a.cpp") == "error: \ufffd in a.cpp"
