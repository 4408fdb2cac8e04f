import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

from sizeup.errors import Paused, SizeupError
from sizeup.github import delivery
from sizeup.history import runs, store
from sizeup.learning import refinements
from sizeup.pipeline.controls import Controls, Options
from sizeup.request import Request
from tests.pipeline.samples import FIXED, NOT_BAD, WRONG
from tests.support.github_server import TOKEN, post
from tests.support.histories import task
from tests.support.repos import Project

ASK = "Fix total_price in shop/cart.py"


@pytest.fixture
def run(project, script, hub):
    script.on("build", write=FIXED, say="It skipped the first price.")

    def start(request=ASK, here=False, on_event=None, gate=None, **flags):
        flags = {"offline": True, "agent_cmd": script.command, "checks": ["true"], **flags}
        options = Options(flags=flags, force="quick", pr=True, here=here)
        controls = Controls(on_event=on_event, gate=gate)
        return delivery.start(project.repo, Request(request), options, controls)

    return start


def resume(project):
    return delivery.resume(project.repo, None, Controls())


def branches(bare):
    return bare.git("for-each-ref", "--format=%(refname:short)").split()


def offered(hub, base="main"):
    """The files that the last pull request changes."""
    return hub.bare.git("diff", "--name-only", f"{base}...{hub.pulls[-1]['head']['ref']}").split()


def hook(folder, name, body):
    path = Path(folder, "hooks", name)
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def test_an_issue_becomes_a_draft_pull_request(project, script, hub):
    hub.issue(7, ASK)
    script.on("build", write=FIXED, say="It skipped the first price.")
    result = project.json("run", "--issue", 7, "--pr", "--check", "true", *script.args)
    [pull] = hub.pulls
    assert (result["status"], result["pull_request"]) == ("done", pull["html_url"])
    assert (pull["title"], pull["base"], pull["draft"]) == (ASK, "main", True)
    assert hub.bare.git("rev-parse", result["branch"]) == result["commits"][-1]
    assert pull["body"].startswith("Closes #7\n\n## Summary\n\n> It skipped the first price.")
    assert "- `true`: passed\n\n## Cost\n\ncost unknown, 1 agent call" in pull["body"]
    assert pull["html_url"] in project.sizeup("show").stdout


def test_the_body_gives_each_requirement_and_puts_a_departure_first(project, script, hub):
    asked = [{"text": "Sum"}, {"text": "Tell @bob", "departure": "Nobody is told."}]
    said = {"status": "done", "summary": "Did it.", "requirements": asked, "choices": ["Floats"]}
    script.on("build", write=FIXED, say=said)
    project.json("run", ASK, "--pr", "--check", "true", *script.args, code=4)
    body = hub.pulls[0]["body"]
    assert "Nobody is told." in body.split("## Before you merge\n\n")[1].splitlines()[0]
    assert "- **reviewed**: Sum\n- **departed**: Tell" in body
    assert "## Choices\n\n- Floats" in body
    assert "@bob" not in body and "Did it." not in body


def test_nothing_is_pushed_unless_asked(project, script, hub):
    hub.issue(7, ASK)
    script.on("build", write=FIXED)
    assert not project.json("run", "--issue", 7, "--check", "true", *script.args)["pull_request"]
    assert resume(project).pull_request is None
    assert [one.path for one in hub.requests] == ["/api/v3/repos/acme/shop/issues/7"]


def test_a_failed_run_is_not_pushed(run, script, hub):
    script.clear().on("build", write=WRONG)
    result = run(checks=[NOT_BAD])
    assert (result.status, hub.pulls, branches(hub.bare)) == ("failed", [], ["main"])
    assert "Nothing was pushed" in result.notes[-1]


def test_an_unverified_run_says_so(run, hub):
    assert run(checks=[]).status == "unverified"
    assert "This change is unverified. No check was found" in hub.pulls[0]["body"]


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (lambda project, hub, env: env.delenv("GH_TOKEN"), "needs a token"),
        (lambda project, hub, env: env.setenv("GH_TOKEN", "expired"), "Bad credentials"),
        (lambda project, hub, env: project.git("remote", "remove", "origin"), "no remote"),
        (lambda project, hub, env: hub.repository.update(archived=True), "archived"),
        (lambda project, hub, env: hub.fail("/info/refs", 403, times=9), "git push failed"),
        (lambda project, hub, env: hub.bare.git("update-ref", "-d", "HEAD"), "no branch main"),
    ],
)
def test_no_work_starts_if_it_could_not_be_offered(
    run, project, script, hub, monkeypatch, fault, said
):
    fault(project, hub, monkeypatch)
    with pytest.raises(SizeupError, match=said):
        run()
    assert script.calls() == []


def test_repeating_opens_no_second_one(run, project, script, hub):
    first = run()
    hub.requests.clear()
    assert resume(project) == first
    assert hub.requests == []

    again = run(f" {ASK}\n")
    assert (again.status, again.pull_request) == ("done", first.pull_request)
    assert (len(hub.pulls), branches(hub.bare)) == (1, ["main", first.branch])

    assert (again.agent_calls, again.branch, script.stages) == (0, None, ["build"])

    hub.pulls[0]["state"] = "closed"
    assert run().pull_request == hub.pulls[1]["html_url"]


def test_an_issue_is_the_same_after_a_comment_and_in_another_clone(project, script, hub):
    script.on("build", write=FIXED)
    for comments in ([], [post("Any news?")]):
        hub.issue(7, ASK, comments=comments)
        project.sizeup("run", "--issue", 7, "--pr", "--quick", "--check", "true", *script.args)
        if not comments:
            Path(project.repo.state()).rename(project.path.parent / "forgotten")
    assert (len(hub.pulls), script.stages) == (1, ["build"])


def test_runs_of_one_request_side_by_side_open_one(run, hub):
    with ThreadPoolExecutor() as pool:
        urls = {result.pull_request for result in pool.map(run, [ASK] * 3)}
    assert [pull["html_url"] for pull in hub.pulls] == list(urls)


def test_a_strangers_copy_of_the_mark_holds_nothing_up(run, hub):
    run()
    hub.pulls[0]["head"]["repo"]["full_name"] = "mallory/shop"
    assert run().pull_request == hub.pulls[1]["html_url"]


def test_a_refused_push_keeps_the_work_and_can_be_retried(run, project, script, hub):
    refusal = hook(hub.bare.path, "pre-receive", "echo Frozen today; exit 1")
    result = run()
    assert (result.status, result.next) == ("failed", f"sizeup resume {result.id}")
    assert "Frozen today" in result.message
    assert project.git("rev-parse", result.branch) == result.commits[0]
    assert delivery.look_up(project.repo, None) == result
    project.sizeup("resume", code=1)
    refusal.unlink()
    assert project.json("resume")["pull_request"] == hub.pulls[0]["html_url"]
    assert script.stages == ["build"]


@pytest.mark.parametrize("made", [False, True])
def test_a_failed_call_is_retried_without_a_double(run, project, hub, made):
    hub.fail("POST /api/v3/repos/acme/shop/pulls", 502, after=made)
    assert run().status == "failed"
    assert resume(project).status == "done"
    assert len(hub.pulls) == 1


def test_the_wish_outlives_a_pause(run, project, script, hub):
    script.clear().on("build", times=1, say={"status": "checkpoint", "summary": "Which way?"})
    script.on("build", write=FIXED)
    assert (run().status, hub.pulls) == ("paused", [])
    project.git("switch", "-qc", "other")
    hub.bare.git("branch", "other")
    assert project.json("resume", "--answer", "Left")["pull_request"]
    assert hub.pulls[0]["base"] == "main"


def test_ctrl_c_while_publishing_pauses_the_run(run, project):
    def interrupt(event):
        if (event.kind, event.stage) == ("started", "pr"):
            raise KeyboardInterrupt

    assert run(on_event=interrupt).paused_for == "interrupt"
    assert resume(project).pull_request


@pytest.mark.parametrize("here", [False, True])
def test_only_the_runs_own_work_is_published(run, project, hub, here):
    before = hub.bare.git("rev-parse", "main")
    project.commit({"unpushed.txt": "PRIVATE"})
    project.git("tag", "-am", "Mine", "v1", before)
    project.git("config", "push.followTags", "true")
    project.write({"uncommitted.txt": "PRIVATE too"})
    result = run(here=here)
    assert offered(hub) == ["shop/cart.py"]
    assert branches(hub.bare) == ["main", f"sizeup/{result.id}"]
    assert hub.bare.git("rev-parse", "main") == before
    sent = hub.bare.git("cat-file", "--batch-all-objects", "--batch-check")
    for name in ("unpushed.txt", "uncommitted.txt"):
        assert project.git("hash-object", name) not in sent
    assert "unpublished local work" in hub.pulls[0]["body"]


def test_work_that_needs_unpushed_commits_waits_for_them(run, project, hub):
    project.git("switch", "-qc", "feature")
    project.commit(WRONG)
    result = run()
    assert "1 commit that main lacks" in result.message
    assert branches(hub.bare) == ["main"]
    project.git("push", "-q", str(hub.bare.path), "feature")
    assert resume(project).status == "done"
    assert (hub.pulls[0]["base"], offered(hub, "feature")) == ("feature", ["shop/cart.py"])


def test_the_base_is_the_tracked_branch_even_when_it_has_moved_on(run, project, hub):
    newer = hub.bare.git("commit-tree", "-p", "main", "-m", "Newer", "main^{tree}")
    hub.bare.git("branch", "release", newer)
    project.git("switch", "-qc", "mine")
    project.git("config", "branch.mine.remote", "origin")
    project.git("config", "branch.mine.merge", "refs/heads/release")
    run()
    assert (hub.pulls[0]["base"], offered(hub, "release")) == ("release", ["shop/cart.py"])


def test_a_shallow_clone_on_a_detached_head_works(project, script, hub, tmp_path):
    project.commit({"second.txt": "2"})
    project.git("push", "-q", str(hub.bare.path), "main")
    clone = Project(tmp_path / "clone")
    project.git("clone", "-q", "--depth=1", hub.bare.path.as_uri(), str(clone.path))
    clone.git("remote", "set-url", "origin", project.git("remote", "get-url", "origin"))
    clone.git("switch", "-q", "--detach")
    project.commit({"third.txt": "3"})
    project.git("push", "-q", str(hub.bare.path), "main")
    script.on("build", write=FIXED)
    clone.sizeup("run", ASK, "--pr", "--quick", *script.args, code=4)
    assert offered(hub) == ["shop/cart.py"]


def test_a_fork_takes_the_branch_and_upstream_the_pull_request(run, project, hub):
    project.git("remote", "rename", "origin", "upstream")
    fork = hub.host(project, "origin", "me/shop")
    result = run()
    assert "/acme/shop/pull/" in result.pull_request
    assert hub.pulls[0]["head"]["label"] == f"me:{result.branch}"
    assert (branches(fork), branches(hub.bare)) == (["main", result.branch], ["main"])


def test_a_remote_that_is_a_folder_works_with_gh_repo(run, project, hub, monkeypatch):
    project.git("remote", "set-url", "origin", str(hub.bare.path))
    monkeypatch.setenv("GH_REPO", "acme/shop")
    assert run().pull_request
    assert hub.seen(".git/") == []


def test_without_drafts_the_title_says_draft(run, hub):
    errors = [{"message": "Draft pull requests are not supported in this repository."}]
    hub.fail("POST /api", 422, {"message": "Validation Failed", "errors": errors})
    assert "no draft pull requests" in run().notes[-1]
    assert hub.pulls[0]["title"] == f"Draft: {ASK}"


def test_the_token_reaches_no_agent_check_hook_or_file(run, project, script, hub, home, shared):
    seen, tmp_path = shared / "seen", shared.parent
    for name in ("pre-commit", "pre-push", "reference-transaction"):
        hook(project.repo.git_dir, name, f"echo {name} >> {seen}; env >> {seen}")
    project.git("config", "--global", "credential.helper", "store")
    assert run(checks=[f"env >> {seen}"]).pull_request
    assert {"pre-commit", "pre-push"} <= set(seen.read_text().split("\n"))
    files = [path for place in (tmp_path, home) for path in place.rglob("*") if path.is_file()]
    assert [path for path in files if TOKEN.encode() in path.read_bytes()] == []


def test_the_users_pre_push_hook_can_refuse(run, project, hub):
    project.git("config", "core.hooksPath", "../hooks")
    hook(project.path.parent, "pre-push", "echo Not today; exit 1")
    assert "Not today" in run().message
    assert branches(hub.bare) == ["main"]


@pytest.mark.parametrize("redirected", [False, True])
def test_git_gives_the_token_to_no_other_server(run, project, hub, elsewhere, redirected):
    other = f"{elsewhere.site}/acme/shop.git"
    if redirected:
        place = f"{other}/info/refs?service=git-receive-pack"
        hub.fail("/info/refs", 302, headers={"Location": place}, times=9)
    else:
        project.git("remote", "set-url", "--push", "origin", other)
    with pytest.raises(SizeupError, match="git push failed"):
        run()
    assert {one.headers["Authorization"] for one in elsewhere.requests} == {None}


def test_a_strangers_text_mentions_no_one_and_closes_nothing_else(project, script, hub):
    bait = "@all fixes #1, closes acme/shop#2, GH-3 and https://github.com/a/b/issues/4"
    hub.issue(7, bait, ASK, by=["NONE"])
    script.on("build", write=FIXED, say=f"{bait} &#64;b ![x](y) <img src=y>\n```\n{'x' * 70_000}")
    project.sizeup("run", "--issue", 7, "--pr", "--quick", "--check", "true", *script.args)
    [pull] = hub.pulls
    live = r"@\w+|#\d+|GH-\d|issues/\d"
    assert re.findall(rf"{live}|!\[|<img", pull["title"] + pull["body"]) == ["#7"]
    assert "text from outside the project" in pull["body"]
    assert re.findall(live, hub.bare.git("log", "--format=%B", pull["head"]["ref"])) == []


def test_a_model_writes_the_description_from_the_pr_quality_skill(run, project, script, hub):
    project.commit({".github/PULL_REQUEST_TEMPLATE.md": "## Why we want it"})
    script.on("pull_request", say={"title": "Count every price", "description": "Totals were low."})
    with store.connect(project.repo) as db:
        refinements.add(db, "pr-quality", "Name the shop's currency.", "earlier", held=False)
    hub.fail("POST /api", 502)
    run(offline=False)
    result = resume(project)
    [call] = script.calls("pull_request")
    for part in ("Claim only what was run", "## Why we want it", "+    return sum(prices)"):
        assert part in call.prompt
    assert "Name the shop's currency." in call.prompt
    assert hub.pulls[0]["title"] == "Count every price"
    assert "> Totals were low." in hub.pulls[0]["body"]
    assert result.agent_calls == 2


def test_the_agents_report_stands_in_for_a_bad_description(run, script, hub):
    script.on("pull_request", exit=1)
    assert "No usable description" in " ".join(run(offline=False).notes)
    assert "> It skipped the first price." in hub.pulls[0]["body"]


def test_a_shared_limit_skips_the_description_but_not_the_pull_request(run, script):
    def admit():
        if script.calls("build"):
            raise Paused("cost", "The batch has spent its limit.")

    gate = SimpleNamespace(admit=admit, settle=lambda reply: None)
    assert run(offline=False, gate=gate).pull_request
    assert script.calls("pull_request") == []


def test_the_costs_of_calls_that_follow_a_run_add_up(project):
    with store.connect(project.repo) as db:
        runs.save(db, task(id="run")._replace(cost_usd=1, agent_calls=1))
        runs.add_cost(db, "run", 0.25)
        runs.add_cost(db, "run", 0.5, calls=1)
        record = runs.get(db, "run")
    assert (record.cost_usd, record.agent_calls) == (1.75, 2)


def test_a_fork_that_cannot_admit_maintainers_still_gets_its_pull_request(run, hub):
    refusal = {"message": "Validation Failed", "errors": [{"field": "fork_collab"}]}
    hub.fail("POST /api/v3/repos/acme/shop/pulls", 422, refusal)
    assert run().pull_request
    assert (hub.pulls[0]["maintainer_can_modify"], hub.pulls[0]["draft"]) == (False, True)


@pytest.fixture
def revise(project, script):
    def revise(earlier, name, pr=True):
        script.on("build", times=1, write={name: "text\n"}, say=f"Wrote {name}.")
        flags = {"offline": True, "agent_cmd": script.command, "checks": ["true"]}
        options = Options(flags=flags, force="quick", pr=pr)
        request = Request(f"Add {name}")
        return delivery.revise(project.repo, request, options, Controls(), earlier.id)

    return revise


def first_run(project, script, pr=True):
    script.on("build", write=FIXED, times=1)
    flags = {"offline": True, "agent_cmd": script.command, "checks": ["true"]}
    options = Options(flags=flags, force="quick", pr=pr)
    return delivery.start(project.repo, Request(ASK), options, Controls())


def test_a_chain_of_revisions_adds_to_one_pull_request(project, script, hub, revise):
    (project.path / "private.txt").write_text("mine\n")
    first = first_run(project, script)
    [pull] = hub.pulls
    pull["body"] = f"A note by a person.\r\n{pull['body']}"
    theirs = hub.bare.git("commit-tree", "-p", first.branch, "-m", "Theirs", f"{first.branch}:")
    hub.bare.git("update-ref", f"refs/heads/{first.branch}", theirs)
    second = revise(first, "a.md", pr=False)
    assert offered(hub) == ["shop/cart.py"]
    hub.fail("PATCH", 500)
    third = revise(second, "b.md")
    assert (third.status, third.resumable) == ("failed", True)
    assert "was not updated" in third.message
    assert resume(project).pull_request == first.pull_request
    assert hub.pulls == [pull] and branches(hub.bare) == ["main", first.branch]
    assert offered(hub) == ["a.md", "b.md", "shop/cart.py"]
    assert hub.bare.git("rev-parse", f"{first.branch}~2") == theirs
    assert pull["body"].startswith("A note by a person.")
    assert pull["body"].count("## Summary") == 1
    assert all(text in pull["body"] for text in ("Wrote a.md", "Wrote b.md", "<!-- sizeup:"))


def test_a_revision_opens_a_pull_request_where_none_is_open(project, script, hub, revise):
    second = revise(first_run(project, script, pr=False), "a.md")
    assert (hub.pulls[0]["title"], offered(hub)) == (ASK, ["a.md", "shop/cart.py"])
    squashed = hub.bare.git("commit-tree", "-p", "main", "-m", "Squashed", f"{second.branch}:")
    hub.bare.git("update-ref", "refs/heads/main", squashed)
    hub.pulls[0] |= {"state": "closed", "merged_at": "2026-01-02T00:00:00Z"}
    assert revise(second, "b.md").pull_request == hub.pulls[1]["html_url"]
    assert offered(hub) == ["b.md"]
