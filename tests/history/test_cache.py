"""The cache changes how long a load takes, and nothing else."""

import gc
import os
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

import subagent_lab as sl
from subagent_lab.history import cache_folder, log_file, sources
from subagent_lab.history.readers.claude_code.reader import ClaudeCodeReader

from .writing import FRAMES, call, ids, line, prompt, reply, result, usage, write

posix_only = pytest.mark.skipif(os.name == "nt", reason="Windows has no such file times or modes")


@pytest.fixture(autouse=True)
def caches(tmp_path, monkeypatch):
    folder = tmp_path / "caches"
    monkeypatch.setattr(cache_folder, "user_cache_path", lambda *names, **options: folder)
    return folder


@pytest.fixture
def logs(session):
    for number in range(1, 7):
        write(session.with_name(f"s{number}.jsonl"), reply(f"m{number}", number, session=f"s{number}"))
    return session.parent


@pytest.fixture
def read_by(monkeypatch):
    """Loads, and returns the names of the logs that were read."""
    names, read = [], ClaudeCodeReader.read
    monkeypatch.setattr(
        ClaudeCodeReader, "read", lambda self, log: (names.append(Path(log.path).stem), read(self, log))
    )

    def load(source, **options):
        names.clear()
        sl.load(source, **options)
        return list(names)

    return load


def segments(caches):
    return list(caches.rglob("*.segment"))


def stored(caches):
    return b"".join(file.read_bytes() for file in caches.rglob("*") if file.is_file())


def assert_as_without_cache(source, frames=FRAMES, **options):
    cached, direct = sl.load(source, **options), sl.load(source, cache=False, **options)
    assert cached.notes == direct.notes
    for name in frames:
        pd.testing.assert_frame_equal(getattr(cached, name), getattr(direct, name), check_exact=True)


def test_only_what_changed_is_read(logs, read_by):
    assert len(read_by(logs)) == 6
    assert read_by(logs) == []
    write(logs / "s2.jsonl", reply("more", 9, session="s2"))
    write(logs / "s7.jsonl", reply("new", 10, session="s7"))
    assert read_by(logs) == ["s2", "s7"]
    assert read_by(logs) == read_by(logs, tools=False) == []
    assert ids(sl.load(logs)) == ["m1", "m2", "m3", "m4", "m5", "m6", "more", "new"]


def test_real_logs_give_the_same_ledger(shared_data):
    source = [shared_data / name for name in ("client-scenarios", "clients", "transcripts/projects/-spotter")]
    sl.load(source)
    assert_as_without_cache(source)
    assert_as_without_cache(source, ["requests", "agents", "unlogged", "misses"], tools=False)


def test_rows_read_without_tools_do_not_stand_in_for_those_with(session):
    write(session, reply("a", content=[call("t", "Bash")]), result("t", "ok", 1))
    sl.load(session, tools=False)
    assert sl.load(session).tools["name"].tolist() == ["Bash"]


def test_people_and_prices_are_those_of_each_load(logs):
    assert set(sl.load({"ann": logs}).requests["person"]) == {"ann"}
    assert set(sl.load({"bob": logs}).requests["person"]) == {"bob"}


def change_at_random(logs, draw, step):
    def turn(name):
        key = f"m{draw.randrange(60)}"  # some repeat, in this file or another
        tool = call(f"t{step}", draw.choice(["Bash", "Agent"]), prompt="Look")
        second = draw.randrange(20)
        return [
            reply(key, second, usage(output=draw.randrange(100, 999)), [tool], session=name),
            result(f"t{step}", "ok", second + 1, session=name),
        ]

    files = sorted(logs.rglob("*.jsonl"))
    file = draw.choice(files)
    content, before = file.read_bytes(), file.stat()
    kinds = [
        "append",
        "append",
        "new",
        "subagent",
        "meta",
        "rewrite",
        "same size",
        "cut",
        "move",
        "swap",
        "copy",
    ]
    match draw.choice(kinds + ["delete"] * (len(files) > 2)):
        case "append":
            write(file, *turn(file.stem))
        case "new":
            write(logs / f"n{step}.jsonl", *turn(f"n{step}"))
        case "subagent":
            write(logs / f"s1/subagents/agent-a{step % 3}.jsonl", *turn("s1"))
        case "meta":
            write(logs / (meta := f"s1/subagents/agent-a{step % 3}.meta.json"))
            (logs / meta).write_bytes(line({"agentType": f"role{step}"}))
        case "rewrite":
            file.write_bytes(b"".join(map(line, turn(file.stem))))
        case "same size":
            file.write_bytes(content.replace(b'"input_tokens":1', b'"input_tokens":2', 1))
            if os.name != "nt":
                os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
        case "cut":
            file.write_bytes(content[: draw.randrange(len(content) + 1)])
        case "move":
            file.rename(logs / f"moved{step}.jsonl")
        case "swap":
            other = draw.choice(files)
            file.rename(logs / "spare")
            if other != file:
                other.rename(file)
            (logs / "spare").rename(other)
        case "copy":
            shutil.copy2(file, logs / f"copy{step}.jsonl")
        case "delete":
            file.unlink()


@pytest.mark.parametrize("seed", range(3))
def test_any_changes_give_the_same_ledger(logs, caches, seed):
    draw = random.Random(seed)
    for step in range(15):
        for part in range(draw.randint(1, 3)):
            change_at_random(logs, draw, 3 * step + part)
        if draw.random() < 0.3:
            assert_as_without_cache(logs, ["requests"], tools=False)
        else:
            assert_as_without_cache(logs, ["requests", "agents", "tools"])
    assert_as_without_cache(logs)


@posix_only
def test_a_rewrite_that_keeps_size_and_time_is_seen(session):
    before = write(session, reply("a", used=usage(output=111))).stat()
    for output in (222, 333):
        sl.load(session)
        session.write_bytes(session.read_bytes().replace(b":%d" % (output - 111), b":%d" % output))
        os.utime(session, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert sl.load(session).requests["output_tokens"].tolist() == [output]


def test_a_new_file_on_a_disk_with_whole_seconds_is_not_trusted(session, read_by, monkeypatch):
    write(session, reply("a"))
    log = sources.Log
    for age, expected in ((0, ["s1"]), (5, [])):
        changed = (int(time.time()) + 1 - age) * 10**9
        monkeypatch.setattr(sources, "Log", lambda *fields, at=changed: log(*fields)._replace(changed_ns=at))
        sl.load(session)
        assert read_by(session) == expected


def test_a_log_that_could_not_be_opened_is_tried_again(logs, monkeypatch):
    def refuse(log):
        raise OSError("the disk is busy")

    with monkeypatch.context() as patch:
        patch.setattr(log_file.LogFile, "open", refuse)
        with pytest.raises(sl.LabError, match="the disk is busy"):
            sl.load(logs)
    assert len(ids(sl.load(logs))) == 6


def test_it_holds_no_text(session, caches, monkeypatch):
    import pyarrow.parquet as pq

    write_table = pq.write_table
    monkeypatch.setattr(pq, "write_table", lambda table, to, **_: write_table(table, to, compression="none"))
    tools = [call("t", "Bash", command="SECRET"), call("u", "Read", file_path="/SECRET")]
    tools += [call("v", "Agent", prompt="SECRET", description="SECRET"), {"type": "text", "text": "SECRET"}]
    title = {"type": "ai-title", "aiTitle": "SECRET", "sessionId": "s1"}
    write(session, prompt("SECRET"), reply("msg_a", 1, content=tools), title)
    sl.load(write(session, *(result(key, "SECRET", 2) for key in "tuv"), b"SECRET{\n"))
    assert b"msg_a" in stored(caches) and b"SECRET" not in stored(caches)


@posix_only
def test_it_is_private(logs, caches):
    sl.load(logs)
    assert segments(caches)
    assert {path.stat().st_mode & 0o077 for path in (caches, *caches.rglob("*"))} == {0}


def test_deleted_logs_are_forgotten(logs, caches, read_by, tmp_path):
    sl.load(logs)
    assert b"s3.jsonl" in stored(caches)
    (logs / "s3.jsonl").unlink()
    assert read_by(logs) == read_by(logs) == []
    assert b"s3.jsonl" not in stored(caches)
    shutil.rmtree(logs)
    sl.load(write(tmp_path / "other/log.jsonl", reply("a")))
    assert b"s2.jsonl" not in stored(caches)


def test_an_emptied_history_leaves_no_rows(logs, caches):
    sl.load(logs)
    for file in logs.iterdir():
        file.unlink()
    with pytest.raises(sl.NoHistoryError):
        sl.load(logs)
    assert segments(caches) == []


def test_it_does_not_grow_with_the_number_of_loads(logs, caches, tmp_path):
    for step in range(20):
        sl.load(write(logs / f"s{step % 9}.jsonl", reply(f"k{step}", session=f"s{step % 9}")).parent)
        assert len(segments(caches)) <= 4


def test_only_the_latest_and_the_largest_caches_stay(logs, caches, read_by, monkeypatch):
    monkeypatch.setattr(cache_folder, "MAX_CACHES", 2)
    sl.load(logs)
    for file in sorted(logs.iterdir()):
        sl.load(file)
    assert len(segments(caches)) <= 4
    assert read_by(logs / "s6.jsonl") == read_by(logs) == []


def test_a_cache_that_is_not_used_for_a_month_is_deleted(logs, caches, read_by):
    sl.load(logs)
    os.utime(next(caches.rglob("paths")), (time.time() - 31 * 86_400,) * 2)
    sl.load(logs / "s1.jsonl")
    assert len(read_by(logs)) == 6


@pytest.mark.parametrize("seed", range(6))
def test_a_damaged_cache_is_made_again(logs, caches, read_by, seed):
    sl.load(logs)
    for file in filter(Path.is_file, list(caches.rglob("*"))):
        content = bytearray(file.read_bytes())
        place = random.Random(seed).randrange(len(content))
        content[place] ^= 1
        file.write_bytes([content, content[:place], b""][seed % 3])
    assert len(read_by(logs)) == 6
    assert read_by(logs) == [] and len(segments(caches)) == 1
    assert_as_without_cache(logs, ["requests"])


def loader(logs, home, code="", **options):
    script = f"import sys, subagent_lab as sl\nlogs = sys.argv[1]\n{code}\nprint(sl.load(logs).cost_usd)"
    variables = os.environ | {"HOME": str(home), "WIN_PD_OVERRIDE_LOCAL_APPDATA": str(home)}
    command = [sys.executable, "-c", script, logs]
    return subprocess.Popen(command, stdout=subprocess.PIPE, env=variables, **options)


def test_other_code_with_the_same_version_number_does_not_use_it(logs, home, tmp_path):
    edited = shutil.copytree(Path(sl.__file__).parent, tmp_path / "edited/subagent_lab")
    with (edited / "history/readers/claude_code/reader.py").open("a") as file:
        file.write("ClaudeCodeReader.read = lambda self, log: log.agent('s')\n")
    assert float(loader(logs, home).communicate()[0]) > 0
    assert float(loader(logs, home, cwd=edited.parent).communicate()[0]) == 0
    assert len(segments(home)) == 1


def test_two_processes_at_once(logs, home):
    code = """
import json, os
name = str(os.getpid())
record = json.loads(open(f"{logs}/s1.jsonl").readline()) | {"sessionId": name}
for step in range(15):
    record["message"]["id"] = record["uuid"] = f"{name}-{step}"
    with open(f"{logs}/{name}-{step % 4}.jsonl", "a") as file:
        print(json.dumps(record), file=file)
    requests = sl.load(logs).requests
    assert (requests["session"] == name).sum() == step + 1
    assert requests["message_id"].str.match("m").sum() == 6
"""
    processes = [loader(logs, home, code) for _ in range(2)]
    assert [(each.communicate(), each.returncode)[1] for each in processes] == [0, 0]
    assert float(loader(logs, home).communicate()[0]) == pytest.approx(36 * (10 * 3e-6 + 100 * 15e-6))


def test_a_folder_that_cannot_be_written_costs_only_speed(logs, caches, read_by):
    caches.write_text("a file where the folder belongs")
    assert len(read_by(logs)) == len(read_by(logs)) == 6
    assert_as_without_cache(logs)


def test_it_can_be_turned_off(logs, caches, read_by, monkeypatch):
    assert len(read_by(logs, cache=False)) == 6 and not caches.exists()
    sl.load(logs)
    assert len(read_by(logs, cache=False)) == 6
    for value, count in (("1", 6), ("true", 6), ("0", 0), ("", 0)):
        monkeypatch.setenv("SUBAGENT_LAB_NO_CACHE", value)
        assert len(read_by(logs)) == count


def test_garbage_collection_is_as_before_after_a_load_that_fails(tmp_path):
    with pytest.raises(sl.LabError):
        sl.load(tmp_path / "absent")
    assert gc.isenabled()
