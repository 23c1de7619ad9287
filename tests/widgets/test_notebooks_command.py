from pathlib import Path

COURSE = Path(__file__).resolve().parents[2] / "notebooks"


def test_the_course_is_copied_and_never_over_an_edit(cli, tmp_path):
    assert cli("notebooks", "--no-open", cwd=tmp_path).returncode == 0
    folder = tmp_path / "subagent-lab-course"
    edited, deleted, *_ = copies = sorted(folder.glob("*.ipynb"))
    assert [copy.read_bytes() for copy in copies] == [
        one.read_bytes() for one in sorted(COURSE.glob("*.ipynb"))
    ]

    edited.write_text("my own work")
    deleted.unlink()
    again = cli("notebooks", folder, "--no-open")
    assert edited.read_text() == "my own work"
    assert deleted.read_bytes() == (COURSE / deleted.name).read_bytes()
    assert "Copied 1 of" in again.stdout


def test_a_file_is_no_folder(cli, tmp_path):
    (tmp_path / "notes").write_text("mine")
    refused = cli("notebooks", tmp_path / "notes", "--no-open")
    assert refused.returncode == 2
    assert refused.stderr.endswith("is a file. Give the name of a folder.\n")
    assert (tmp_path / "notes").read_text() == "mine"
