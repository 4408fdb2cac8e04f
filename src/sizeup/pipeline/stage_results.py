"""What a stage returns. A result says what happened, and flow.py says where that leads."""

from enum import Enum, auto

import msgspec

from sizeup.pipeline.state import Escalation


class Outcome(Enum):
    DONE = auto()  # the stage did its one job
    AGAIN = auto()  # it has more to do
    ANSWERED = auto()  # the request was a question, and the agent answered it
    # Planning
    PLANNED = auto()
    PROPOSED = auto()  # the user was shown the plan, and has replied
    NOTHING_LEFT = auto()
    APPROVED = auto()
    DECLINED = auto()
    CHANGES_WANTED = auto()
    # Editing
    EDITED = auto()
    GAVE_UP = auto()
    DISPUTED = auto()  # the builder changed nothing, and says why the gaps are mistaken
    NO_CHANGE = auto()
    # Checking, committing and reviewing
    PASSED = auto()
    FAILED = auto()
    NEEDS_RECIPE = auto()  # the checks pass, but only the agent can tell whether there are more
    COMMITTED = auto()
    REFUSED = auto()  # a commit hook objects to the files
    REWRITTEN = auto()  # a commit hook changed the files that had been checked
    GAPS = auto()


class Question(msgspec.Struct, frozen=True):
    """The stage needs a person."""

    text: str
    then: Outcome = Outcome.AGAIN  # the stage's outcome once there is an answer


Result = Outcome | Escalation | Question
