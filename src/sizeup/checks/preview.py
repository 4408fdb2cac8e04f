"""Takes screenshots of the project's own preview server."""

import os
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor

from sizeup import process
from sizeup.environment import child_env
from sizeup.errors import SizeupError, UsageError
from sizeup.text import duration, tail
from sizeup.workspace.run_workspace import Workspace

_WHOLE_TIMEOUT = 300
_IN_SANDBOX = "SIZEUP_PREVIEW_IS_CONFINED"
SCREENS = {"desktop": "1280,900", "phone": "390,844"}
_BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
_FLAGS = (
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--hide-scrollbars",
    "--disable-background-networking", "--disable-component-update", "--disable-sync",
    "--disable-dev-shm-usage", "--virtual-time-budget=5000", "--timeout=30000",
)  # fmt: skip


def screenshots(
    command: str,
    url: str,
    cwd: str,
    env: Mapping[str, str],
    folder: str,
    process_dir: str | None = None,
    timeout: float = 90,
) -> list[str]:
    """Starts `command`, and pictures `url` at desktop and phone size. Gives the files' paths."""
    if not url.startswith(("http://", "https://")):
        raise UsageError(f"preview_url is {url!r}.", "Give one such as http://localhost:3000.")
    browser = next(filter(None, map(shutil.which, _BROWSERS)), None)
    if not browser:
        raise SizeupError("Chromium is not on PATH.", "Install it to have screenshots taken.")
    if _answers(url):  # That would be some other copy of the code, such as the user's own.
        raise SizeupError(
            f"Another program already answers at {url}.",
            "Stop it, or give preview_command and preview_url a port of their own.",
        )
    os.makedirs(folder, exist_ok=True)
    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        try:
            server = pool.submit(
                process.run,
                command,
                cwd=cwd,
                env=child_env({"BROWSER": "none", "CI": "true", **env}),
                timeout=timeout * (1 + len(SCREENS)),
                stop=stop,
                process_dir=process_dir,
                log=os.path.join(folder, "server.log"),
            )
            _await(url, server, timeout)
            return [_shoot(browser, url, name, folder, process_dir, timeout) for name in SCREENS]
        finally:
            stop.set()


def workspace_screenshots(
    command: str, url: str, workspace: Workspace, folder: str, process_dir: str | None = None
) -> list[str]:
    """The same in a workspace. The browser joins the server and its services in the sandbox."""
    os.makedirs(folder, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=workspace.scratch_dir, ignore_cleanup_errors=True) as made:
        argv = [sys.executable, "-I", "-m", __name__, command, url, made]
        env = {_IN_SANDBOX: "1"} if workspace.confined else {}
        done = workspace.run(argv, env, timeout=_WHOLE_TIMEOUT, process_dir=process_dir)
        pictures = [f"{made}/{name}.png" for name in SCREENS]
        # A link could lead to any file of the user's.
        if done.code or not all(os.path.realpath(p) == p and os.path.isfile(p) for p in pictures):
            raise SizeupError(tail(done.output.strip(), 700) or "No screenshot was taken.")
        return [shutil.copy(picture, folder) for picture in pictures]


def _answers(url: str) -> bool:
    import httpx  # It is slow to load, and few runs have a preview.

    try:
        # A development server's certificate is its own, and nothing is read from the reply.
        with httpx.stream("GET", url, timeout=10, trust_env=False, verify=False):
            return True
    except httpx.InvalidURL as error:
        raise UsageError(f"preview_url is not valid: {error}.", "Correct it.") from error
    except httpx.HTTPError:
        return False


def _await(url: str, server: Future[process.Exit], timeout: float) -> None:
    deadline = time.monotonic() + timeout
    while not _answers(url):
        if server.done():
            raise SizeupError(
                f"The preview command ended early: {tail(server.result().output.strip(), 500)}",
                "preview_command must keep running in the foreground.",
            )
        if time.monotonic() > deadline:
            raise SizeupError(
                f"Nothing answered at {url} within {duration(timeout)}.",
                "Check that preview_command serves preview_url.",
            )
        time.sleep(0.1)


def _shoot(
    browser: str, url: str, name: str, folder: str, process_dir: str | None, timeout: float
) -> str:
    path = os.path.abspath(os.path.join(folder, f"{name}.png"))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        picture = os.path.join(profile, "picture.png")
        # Its own sandbox does not start for root, nor inside ours on every system.
        is_bare = os.geteuid() == 0 or _IN_SANDBOX in os.environ
        argv = [browser, *_FLAGS, *(["--no-sandbox"] if is_bare else [])]
        argv += [f"--user-data-dir={profile}", f"--window-size={SCREENS[name]}"]
        argv += [f"--screenshot={picture}", url]
        # Chromium's socket lives in TMPDIR, and its path must be short.
        env = child_env({"TMPDIR": "/tmp"})
        done = process.run(argv, cwd=folder, env=env, timeout=timeout, process_dir=process_dir)
        if not os.path.exists(picture):
            raise SizeupError(
                f"Chromium took no screenshot: {tail(done.output.strip(), 500)}",
                f"Check that it can open {url}.",
            )
        shutil.move(picture, path)
    return path


if __name__ == "__main__":
    try:
        screenshots(sys.argv[1], sys.argv[2], os.getcwd(), {}, sys.argv[3])
    except SizeupError as failure:
        sys.exit(str(failure))
