import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from subagent_lab import LabError
from subagent_lab.files import MAX_FILE_BYTES, atomic_write, parse_yaml, read_text
from subagent_lab.inputs import known_fields

BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


def test_a_bom_and_windows_line_ends_are_dropped(tmp_path):
    (tmp_path / "a").write_bytes("\ufeffa\r\né\r\n".encode())
    assert read_text(tmp_path / "a") == "a\né\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [("a".encode("utf-16"), "UTF-8"), (b"a" * (MAX_FILE_BYTES + 1), "limit")],
    ids=["utf-16", "large"],
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, content, message):
    (tmp_path / "a").write_bytes(content)
    with pytest.raises(LabError, match=message):
        read_text(tmp_path / "a")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BOMB, "expands to more"),
        ("[" * 100, "nests deeper"),
        ("[" * 100_000, "nest"),
        ("a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 41)), "nests deeper"),
        ("a: &a [*a]", "refers to itself"),
        ("a: 1\nb: 2\na: 3", "line 3: 'a' is given twice"),
        ("a:\n\tb: 1", "line 2.*not tabs"),
        ("a: !!python/object/apply:os.getcwd []", "line 1"),
        ("a: 2026-13-45", "here"),
        ("a: \x00", "here"),
    ],
    ids=range(10),
)
def test_bad_yaml_gets_one_line(text, message):
    with pytest.raises(LabError, match=message) as caught:
        parse_yaml(text, "here")
    assert "\n" not in str(caught.value)


def test_a_merge_key_may_be_overridden():
    assert parse_yaml("a: &a {x: 1, y: 2}\nb: {<<: *a, x: 3}", "here")["b"] == {"x": 3, "y": 2}


PIECES = [
    *"a1[]{}:,-?|>'\"#\n\t =",
    ": ",
    "&a ",
    "*a",
    "<<: ",
    "---\n",
    "2026-02-30",
    "1e3",
    "0x",
    "0b_",
    ".inf",
]


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PIECES), max_size=10).map("".join))
def test_any_text_gives_plain_values_or_a_clear_error(text):
    with contextlib.suppress(LabError):
        assert type(parse_yaml(text, "here")).__module__ in ("builtins", "datetime")


def test_keys_may_be_typed_in_any_case_but_only_once():
    assert known_fields({"Compact-Window": 1}, ["compact_window"], "here") == {"compact_window": 1}
    with pytest.raises(LabError, match="twice"):
        known_fields({"compactWindow": 1, "compact_window": 2}, ["compact_window"], "here")


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    file = tmp_path / "new" / "file"
    with atomic_write(file) as scratch:
        scratch.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(file) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert [path.read_text() for path in file.parent.iterdir()] == ["old"]
