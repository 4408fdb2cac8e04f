"""A scripted model for intake and outcome calls, and runs that skip the pipeline."""

import json

import pytest

from sizeup.config import Settings
from sizeup.history import runs, store
from sizeup.history.learned import Learned
from sizeup.learning import outcome_call, outcomes, skill_records
from sizeup.learning.run_facts import RunFacts
from sizeup.request import Request
from sizeup.routing.decide import as_record, decide
from sizeup.skills import guidance, plan
from sizeup.skills.library import Library

SOCKETS = {
    "name": "websocket-realtime",
    "reason": "Cart updates arrive over a WebSocket",
    "content": "## Live cart\n\n- Reconnect the socket with backoff.\n- Resync shop/cart.py after.",
}

_SCRIPT = """\
cat > {folder}/$SIZEUP_STAGE.prompt
echo "$SIZEUP_STAGE $SIZEUP_ACCESS $(ls -A | wc -l)" >> {folder}/calls
if [ -f {folder}/$SIZEUP_STAGE.sh ]; then . {folder}/$SIZEUP_STAGE.sh; fi
cat {folder}/$SIZEUP_STAGE.answer
"""


class SideModel:
    def __init__(self, project, folder):
        self.repo, self.folder = project.repo, folder
        folder.mkdir()
        (folder / "calls").touch()
        (folder / "agent.sh").write_text(_SCRIPT.format(folder=folder))
        self.settings = Settings(
            agent_cmd=f"sh {folder}/agent.sh", confined_agent_allow=(f"write:{folder}",)
        )
        self.say("intake", {"skill_plan": {}})
        self.say("outcome", {})

    def say(self, stage, answer, first=""):
        """Sets a stage's answer, and a shell command that runs before it is given."""
        text = answer if isinstance(answer, str) else json.dumps(answer)
        (self.folder / f"{stage}.answer").write_text(text)
        (self.folder / f"{stage}.sh").write_text(first)

    def prompt(self, stage):
        return (self.folder / f"{stage}.prompt").read_text()

    def calls(self, stage):
        """For each call, its access and how many files its folder held."""
        lines = map(str.split, (self.folder / "calls").read_text().splitlines())
        return [(access, int(files)) for name, access, files in lines if name == stage]

    def decide(self, text="Fix total_price in shop/cart.py", *, trusted=True, **settings):
        return decide(self.repo, Request(text, trusted=trusted), self.settings._replace(**settings))

    def build_guidance(self, decision, text="Fix total_price in shop/cart.py"):
        with Library(self.repo, self.settings) as library:
            return guidance.for_stage(library, decision.skills, "build", Request(text), 1500)

    def begin(self, text="Fix total_price in shop/cart.py", *, trusted=True, **settings):
        """Routes a request and hands its build stage the guidance. Gives the facts of a success."""
        decision, run_id = self.decide(text, trusted=trusted, **settings), runs.new_id()
        path = str(self.folder / f"{run_id}.json")
        plan.save(decision.skills, path)
        names = self.build_guidance(decision, text).names
        with store.connect(self.repo) as db:
            record = as_record(decision, Request(text), self.settings, "run", run_id)
            runs.save(db, record._replace(cost_usd=1.0))
            skill_records.record_given(db, run_id, "build", names, decision.skills.issue_type)
        return RunFacts(run_id, text, trusted, path, "done", True)

    def learn(self, facts, **settings):
        """Learns from a run as the pipeline does, with the outcome call in the background."""
        if outcomes.record(self.repo, self.settings._replace(**settings), facts):
            outcomes.analyse_in_background(self.repo, self.settings, facts)

    def finish(self, facts, answer, **changes):
        """Learns from a run, with the outcome call in this process."""
        self.say("outcome", answer)
        facts = facts._replace(**changes)
        outcomes.record(self.repo, self.settings, facts)
        outcome_call.analyse(self.repo, self.settings, facts)

    def states(self):
        with Learned(self.repo) as learned:
            return learned.states()

    def total(self, name):
        with Learned(self.repo) as learned:
            return next((row for row in learned.records(name) if not row.issue_type), None)


@pytest.fixture
def side(project, tmp_path):
    return SideModel(project, tmp_path / "side")
