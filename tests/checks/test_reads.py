import subprocess

from sizeup.checks import reads


def test_opened_files_and_listed_folders_are_seen_and_nothing_else(tmp_path):
    paths = ["a.txt", "b.txt", "src/c.txt", "docs/d.txt"]
    for path in paths:
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_text("x")
    with reads.watch(str(tmp_path), reads.folders_of(paths)) as seen:
        subprocess.run("cat a.txt src/c.txt; ls docs; test -f b.txt", shell=True, cwd=tmp_path)
    assert seen == reads.Seen({"a.txt", "src/c.txt"}, {"docs"}, complete=True)


def test_a_watch_of_nothing_is_not_evidence(tmp_path):
    with reads.watch(str(tmp_path), ["gone"]) as seen:
        pass
    assert not seen.complete
