"""The steps of the GitHub Action. The one that starts the agent is given no token.

`read` answers the event, and leaves a job in RUNNER_TEMP if there is one to `run` and `publish`.
"""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import msgspec

from sizeup import config
from sizeup.errors import SizeupError, UsageError
from sizeup.github import delivery, description, issues, publishing, receipts
from sizeup.github.client import Client, Host
from sizeup.history import runs
from sizeup.pipeline import finished_runs, runner
from sizeup.pipeline.controls import Controls, Event, Options
from sizeup.pipeline.result import EVIDENCE
from sizeup.pipeline.run_folder import Folder
from sizeup.request import Request
from sizeup.routing.decide import route
from sizeup.sanitize import defused
from sizeup.text import printable
from sizeup.workspace.git import Repo, current_branch, discover
from sizeup.workspace.git_settings import read_config

# Files through which a program changes the workflow's later steps.
_RUNNER_FILES = ("GITHUB_ENV", "GITHUB_PATH", "GITHUB_OUTPUT", "GITHUB_STATE")


class _Event(msgspec.Struct):
    action: str
    issue: issues.Posted
    sender: issues.User
    label: issues.Label | None = None


class _Job(msgspec.Struct):
    run_id: str
    number: int
    request: Request


def read(repo: Repo) -> int:
    if os.environ["GITHUB_EVENT_NAME"] != "issues":
        raise UsageError(
            "This action answers only `issues` events.", "Correct the workflow's `on`."
        )
    event = msgspec.json.decode(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes(), type=_Event)
    issue, label = event.issue, event.label.name if event.label else ""
    wanted = event.action == "labeled" and label.lower() == os.environ["RUN_LABEL"].lower()
    if event.action != "opened" and not wanted:
        return 0
    with Client() as client:
        # An issue form can apply any label in its author's name, and so can a triager.
        if wanted and not client.may_write(_slug(), event.sender.login):
            _say(f"{event.sender.login} may not write to this repository, so nothing is run.")
            return 0
        # The event holds the text that the maintainer saw. The author may have edited it since.
        request = issues.as_request(client, _slug(), issue, until=issue.updated_at)
        if not wanted:
            _size(repo, client, issue.number, request)
            return 0
    try:
        url = _check(repo, request)
    except SizeupError as error:
        with suppress(SizeupError):  # the token may be what is wrong
            _comment(issue.number, str(error))
        raise
    if url:
        _say(f"This issue has a pull request: {url}")
        _output("pull-request", url)
        return 0
    _place("error.txt").unlink(missing_ok=True)
    _place("job.json").write_bytes(msgspec.json.encode(_Job(runs.new_id(), issue.number, request)))
    _output("run", "true")
    return 0


def run(repo: Repo) -> int:
    for name in _RUNNER_FILES:
        os.environ.pop(name, None)
    job = _job()
    try:
        _work(repo, job)
    except SizeupError as error:  # this step has no token to say so with
        _place("error.txt").write_text(printable(str(error)), encoding="utf-8")
        raise
    return 0


def publish(repo: Repo) -> int:
    """Follows `run`, however that ended."""
    job, error = _job(), _place("error.txt")
    why = "The run was cut short."
    if _concluded(repo, job.run_id):
        if receipts.is_due(finished_runs.look_up(repo, job.run_id)):
            publishing.publish(repo, job.run_id, Controls(on_event=_tell), offline=True)
        result = delivery.look_up(repo, job.run_id)
        _say(f"{result.status}: {EVIDENCE[result.evidence] if result.evidence else result.message}")
        _output("status", result.status)
        _output("evidence", result.evidence or "")
        if result.status == "answered":
            answer = description.quoted(result.summary)
            _post(job.number, f"sizeup took this as a question, and changed nothing.\n\n{answer}")
            return 0
        if result.pull_request:
            _say(result.pull_request)
            _output("pull-request", result.pull_request)
            return 0
        why = result.message
    elif error.exists():
        why = error.read_text(encoding="utf-8")
    _say(why)
    _comment(job.number, why)
    return 1


def _concluded(repo: Repo, run_id: str) -> bool:
    folder = Folder(repo, run_id)
    return folder.exists() and folder.load().concluded


def _check(repo: Repo, request: Request) -> str | None:
    """Raises if no run should start. Gives the issue's open pull request, if it has one."""
    if any(key.endswith(".extraheader") for key in dict(read_config(repo))):
        raise UsageError(
            "The checkout holds a token, which the agent could read.",
            "Give actions/checkout `persist-credentials: false`.",
        )
    url = publishing.check(repo, [request], Controls(on_event=_tell)).get(request)
    if not url:
        publishing.try_opening(_slug(), current_branch(repo) or "HEAD")
    return url


def _work(repo: Repo, job: _Job) -> None:
    controls = Controls(on_event=_tell)
    receipt = receipts.Receipt(started_on=current_branch(repo))
    with receipts.expected(Folder(repo, job.run_id), receipt):
        result = runner.start(repo, job.request, Options(pr=True), controls, run_id=job.run_id)
    # The machine is thrown away, so work that reaches no pull request is kept as an artifact.
    _place("work", "change.patch").write_bytes(finished_runs.patch(repo, result.id))
    if (summary := Path(result.dir, "SUMMARY.md")).exists():
        shutil.copy(summary, _place("work", "SUMMARY.md"))
    if receipts.is_due(result):
        publishing.describe(repo, result.id, controls)
    elif not _concluded(repo, result.id):
        raise SizeupError(result.message, result.remedy)


def _comment(number: int, cause: str) -> None:
    log = f"{Host.configured().site}/{_slug()}/actions/runs/{os.environ['GITHUB_RUN_ID']}"
    why = description.inert(" ".join(cause.split()), 1000)
    _post(
        number,
        f"sizeup opened no pull request.\n\n> {why}\n\n[The workflow run]({log}) has the log "
        "and any work so far. To try again, remove the label and add it back.",
    )


def _post(number: int, body: str) -> None:
    with Client() as client:
        path = f"/repos/{_slug()}/issues/{number}/comments"
        client.post(path, {"body": body}, object, "the new comment")


def _size(repo: Repo, client: Client, number: int, request: Request) -> None:
    offline = os.environ["SIZE_WITH_MODEL"].lower() != "true"
    # A label gives our estimate, whichever route the project would force.
    settings = config.load(repo.root, offline=offline, quick_mode_detection="auto")
    decision = route(repo, request, settings)
    _say(f"{decision.route}: {decision.reason}")
    if label := os.environ[f"{decision.route.upper()}_LABEL"]:
        path = f"/repos/{_slug()}/issues/{number}/labels"
        client.post(path, {"labels": [label]}, object, "the issue's labels")
    _output("route", decision.route)


def _slug() -> str:
    return os.environ["GITHUB_REPOSITORY"]


def _place(*parts: str) -> Path:
    path = Path(os.environ["RUNNER_TEMP"], "sizeup", *parts)
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _job() -> _Job:
    return msgspec.json.decode(_place("job.json").read_bytes(), type=_Job)


def _output(name: str, value: str) -> None:
    with open(os.environ["GITHUB_OUTPUT"], "a", encoding="utf-8") as file:
        print(f"{name}={''.join(value.split())}", file=file)


def _tell(event: Event) -> None:
    if event.kind in ("decided", "started", "note"):
        _say(f"{event.stage or event.kind}: {event.text or event.label}")


def _say(text: str) -> None:
    """The runner obeys lines that start with `::` or hold `##[`, so we print neither."""
    print("sizeup:", defused(" ".join(printable(text).split())), flush=True)


def main(step: str) -> int:
    try:
        return {"read": read, "run": run, "publish": publish}[step](discover())
    except SizeupError as error:
        _say(f"error: {error}")
        return error.exit_code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
