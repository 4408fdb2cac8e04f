import os
import resource
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sizeup import process
from sizeup.process import output
from tests.support.processes import wait_until


def run(command, **options):
    return process.run(command, **{"cwd": "/", "env": None, "timeout": 60, **options})


def test_gives_the_code_and_both_outputs_in_order():
    done = run("echo one; echo two >&2; echo three; exit 3")
    assert done[:3] == (3, "one\ntwo\nthree\n", "exit")


def test_split_keeps_stdout_from_stderr():
    lines = []
    done = run("printf 'a\\r\\nb'; echo noise >&2", on_line=lines.append, split=True)
    assert (lines, done.output) == (["a", "b"], "noise\n")


def test_a_large_input_is_fed_while_output_is_read():
    lines = []
    run(["cat"], stdin="é\n" * 500_000, on_line=lines.append)
    assert lines == ["é"] * 500_000


def test_blocks_hold_whole_lines_and_are_not_held_to_the_limit_on_lines():
    blocks = []
    lines = output.MAX_LINES + 1
    done = run(f"yes é | head -n {lines}; printf 'a\\r\\nb'", on_text=blocks.append)
    assert (done.ended, "".join(blocks)) == ("exit", "é\n" * lines + "a\nb\n")
    assert all(block.endswith("\n") for block in blocks) and len(blocks) < lines / 100


def test_a_program_need_not_read_its_input():
    assert run("exit 0", stdin="x" * 5_000_000).code == 0


def test_bytes_that_are_not_text_are_replaced():
    assert run(r"printf 'a\377'; cat", stdin="\udcff").output == "a\ufffd?"


def test_a_program_that_cannot_start_exits_as_in_a_shell(tmp_path):
    assert run(["no-such-program"])[:2] == (127, "no-such-program: No such file or directory")
    assert run([str(tmp_path)]).code == 126
    with pytest.raises(FileNotFoundError):
        run("true", cwd=str(tmp_path / "gone"))


def test_a_child_gets_no_forge_token(monkeypatch):
    monkeypatch.setenv("GH_TOKEN", "forge-secret")
    assert "forge-secret" not in run(["env"]).output


def test_a_timeout_holds_for_a_program_that_closed_its_output():
    assert run("exec >&- 2>&-; sleep 600", timeout=0.1).ended == "timeout"


def test_stop_ends_it_and_last_words_are_kept():
    stop = threading.Event()
    script = "trap 'echo bye; exit' TERM; echo ready; while :; do sleep 0.05; done"
    done = run(script, stop=stop, on_line=lambda _: stop.set())
    assert done.ended == "stopped" and done.output.endswith("bye\n")


def test_nothing_starts_once_stop_is_set(tmp_path):
    (stop := threading.Event()).set()
    assert run(f"touch {tmp_path}/ran", stop=stop).ended == "stopped"
    assert not (tmp_path / "ran").exists()


def test_a_callback_can_stop_it():
    lines = []

    def first_only(line):
        lines.append(line)
        raise process.Stop

    assert run("echo a; echo b; sleep 600", on_line=first_only).ended == "stopped"
    assert lines == ["a"]


@pytest.mark.parametrize("command", ["cat /dev/zero", "yes"])
def test_endless_output_is_bounded_in_memory_and_on_disk(command, tmp_path):
    script = f"""
import resource
from sizeup import process
done = process.run({command!r}, cwd="/", env=None, timeout=200, log="log", on_line=len)
print(done.ended, len(done.output))
"""
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    megabyte = 1 << (20 if sys.platform == "darwin" else 10)
    assert printed.split() == ["flood", str(output.TAIL)]
    assert peak <= max(before, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, 150 * megabyte)
    assert (tmp_path / "log").stat().st_size < 17 << 20


def test_the_log_is_appended_to_and_keeps_the_end(tmp_path, monkeypatch):
    monkeypatch.setattr(output, "MAX_LOG", 1000)
    log = tmp_path / "logs" / "a.log"
    run("echo first", log=str(log))
    run("seq 200000", log=str(log))
    assert log.read_text().startswith("first\n1\n") and log.read_text().endswith("\n200000\n")
    assert log.stat().st_size < 400_000


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_costs_only_the_log():
    assert run("echo fine", log="/dev/full")[:2] == (0, "fine\n")


def test_threads_do_not_end_each_others_programs_or_leak_descriptors(tmp_path):
    def one(number):
        return run(f"sleep 0.0{number % 5}; cat", stdin=str(number), process_dir=str(tmp_path))[:2]

    before = len(os.listdir("/dev/fd"))
    with ThreadPoolExecutor(32) as pool:
        assert list(pool.map(one, range(128))) == [(0, str(number)) for number in range(128)]
    assert len(os.listdir("/dev/fd")) <= before
    assert not os.listdir(tmp_path)


def test_a_detached_program_has_a_session_of_its_own(tmp_path, monkeypatch):
    script = "import os, sys; open(sys.argv[1], 'w').write(str(os.getsid(0)))"
    (tmp_path / "session.py").write_text(script)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    child = process.detach("session", str(tmp_path / "pid"))
    wait_until(lambda: child.returncode is not None)
    assert (tmp_path / "pid").read_text() == str(child.pid)


@given(st.lists(st.binary(max_size=20) | st.sampled_from([b"\n", b"\r\n", b"\xc3", b"\xa9"])))
def test_lines_do_not_depend_on_how_the_bytes_arrive(chunks):
    def cut(pieces):
        lines = output.Lines((seen := []).append, None)
        for piece in pieces:
            lines.add(piece)
        lines.finish()
        return seen

    assert cut(chunks) == cut([b"".join(chunks)])
