"""From evidence to the five rules' findings. Every function here is pure."""

import math
from collections.abc import Mapping
from typing import Literal, NamedTuple

from sizeup.history import odds
from sizeup.history.thresholds import DEFAULT_CUTS
from sizeup.index.evidence import Evidence, Symbol
from sizeup.records import FILE_LIMIT, Route
from sizeup.request import words
from sizeup.request.reading import NAME, Ask, Reading, read
from sizeup.request.vocabulary import CHORE, CREATE, PROSE_AND_TESTS, RESHAPE
from sizeup.request.words import word_lists
from sizeup.routing import estimator, rules, short_requests, sweeps
from sizeup.routing.decision import Rule, Rules, reason
from sizeup.routing.estimator import Estimate, Fitted, files_for
from sizeup.routing.short_requests import SHORT
from sizeup.skills.plan import Complexity
from sizeup.text import count

_WORDS = word_lists(__file__, "rule_words.toml", "size")
# From this chance up, no threshold lets a request through.
_LIKELY = 0.5
_UNLIKELY = 0.04
_PLAUSIBLE = 0.3  # over the usual thresholds, but one that tuning has raised may let it through
_REDOING = RESHAPE - _WORDS["redoing"]
_EMPTY_REPOSITORY = Rule(
    False, "the repository has no code yet, so its structure is still to be decided"
)
_QUESTION = Rule(True, "only asks a question")
_ABOUT_WORK_DONE = Rule(True, "is about work that is already there")

# The model leads. The offline estimate only says how this request differs from the usual one.
OFFLINE_WEIGHT = 0.3
_USUAL = 0.16
_SUREST = 0.015  # no answer counts as more certain than this
# What stands in for `p_large` when the model only passes or fails the files rule.
_IMPLIED = {True: 0.04, False: 0.75}
_MODEL_SEES = {
    "phases": "the model sees stages that depend on each other",
    "checkpoints": "the model sees a step that needs a person",
    "clarity": "the model cannot tell what is asked for",
    "architecture": "the model sees an architectural change",
}


class Size(NamedTuple):
    p_large: float
    files: int
    bound: str | None = None  # the plain fact that overruled the fitted estimate


class Assessment(NamedTuple):
    size: Size
    rules: Rules
    cut: float  # the files rule passes while p_large is under this threshold
    estimate: Estimate  # what the fitted estimator said, and why
    sized_by: Literal["model", "offline"] = "offline"

    @property
    def route(self) -> Route:
        return "full" if self.rules.failed else "quick"

    @property
    def reason(self) -> str:
        if self.is_question:
            return "A question, which one call can answer."
        return reason(self.rules, self.size.files)

    @property
    def is_question(self) -> bool:
        return set(self.rules) == {_QUESTION}

    @property
    def complexity(self) -> Complexity:
        """A score from 1 to 10. Each doubling of the files adds two, and each failed rule more."""
        failed = self.rules.failed
        score = 1 + 2 * math.log2(max(self.size.files, 1)) * (0.9 if "files" in failed else 0.75)
        if failed:
            score = max(score, 4) + ("phases" in failed) + 2 * ("architecture" in failed)
        return Complexity(min(round(score), 10), self.reason)


def assess(
    text: str,
    evidence: Evidence,
    cut: float = DEFAULT_CUTS["offline"],
    fitted: Fitted | None = None,
) -> Assessment:
    """The offline findings. `fitted` replaces the shipped numbers, for measuring."""
    reading = read(text)
    estimate = estimator.estimate(reading, evidence, fitted or estimator.shipped())
    if reading.is_question:
        size = Size(min(estimate.p_large, _UNLIKELY), 1, _QUESTION.evidence)
        return Assessment(size, Rules(*[_QUESTION] * len(Rules._fields)), cut, estimate)
    foreign = rules.foreign_failures(reading)
    sweep = foreign.pop("files").evidence if "files" in foreign else ""
    size = _size(estimate.p_large, reading, evidence, sweep)
    found = Rules(
        files=files_rule(size, cut),
        phases=rules.phases(reading),
        checkpoints=rules.checkpoints(reading),
        clarity=_ABOUT_WORK_DONE if _asks_no_edit(reading) else rules.clarity(reading),
        architecture=_EMPTY_REPOSITORY
        if _is_new(reading, evidence)
        else rules.architecture(reading),
    )
    return Assessment(size, found._replace(**foreign), cut, estimate)


def with_model(
    offline: Assessment, p_model: float | None, verdicts: Mapping[str, Rule], cut: float
) -> Assessment:
    """Lays a model's answer over the offline findings. What it left out stays as it was."""
    changed = {}
    for name, failing in _MODEL_SEES.items():
        ours, said = getattr(offline.rules, name), verdicts.get(name)
        if said is None or ours == _EMPTY_REPOSITORY:
            continue
        dissent = f"the model overrules: {ours.evidence}" if said.passed else failing
        plain = ours.evidence if said.passed == ours.passed else dissent
        changed[name] = Rule(said.passed, said.evidence or plain)
    if p_model is not None:
        size = _blend(p_model, offline.size.p_large)
        changed["files"] = files_rule(size, cut)
    elif said := verdicts.get("files"):
        size = _blend(_IMPLIED[said.passed], offline.size.p_large)
        plain = f"the model expects {'at most' if said.passed else 'over'} {FILE_LIMIT} files"
        changed["files"] = Rule(said.passed, said.evidence or plain)
    else:
        return offline._replace(rules=offline.rules._replace(**changed))
    return Assessment(size, offline.rules._replace(**changed), cut, offline.estimate, "model")


def files_rule(size: Size, cut: float) -> Rule:
    if size.bound and size.p_large >= _LIKELY:
        return Rule(False, size.bound)
    passed = size.p_large < cut
    chance = f"{size.p_large:.0%} chance of more than {FILE_LIMIT}"
    side = f"{'under' if passed else 'over'} the {cut:.0%} threshold"
    fact = f" ({size.bound})" if size.bound else ""
    return Rule(passed, f"about {count(size.files, 'source file')}; {chance}, {side}{fact}")


def _blend(p_model: float, p_offline: float) -> Size:
    model, offline, usual = (odds.logit(p, _SUREST) for p in (p_model, p_offline, _USUAL))
    p_large = round(odds.chance(model + OFFLINE_WEIGHT * (offline - usual)), 4)
    return Size(p_large, files_for(p_large))


def _asks_no_edit(reading: Reading) -> bool:
    return short_requests.is_about_work_done(reading) and not reading.asks_for_change


def _is_new(reading: Reading, evidence: Evidence) -> bool:
    """Whether there is nothing to build on. A repository of prose is enough for a fix to prose."""
    if evidence.source_files:
        return False
    about_prose = evidence.named or PROSE_AND_TESTS & set(reading.title)
    creates = any(
        ask.verb in CREATE and not PROSE_AND_TESTS & set(ask.words) for ask in reading.asks
    )
    return not evidence.tracked_files or (
        evidence.tracked_files <= FILE_LIMIT and (creates or not about_prose)
    )


def _size(p_fitted: float, reading: Reading, evidence: Evidence, foreign_sweep: str) -> Size:
    """The fitted estimate, unless a plain fact overrules it.

    The estimator learnt from established repositories, and few of its requests are of these kinds.
    """

    def at_least(p_large: float, fact: str, files: int = 0) -> Size:
        p_large = max(p_large, p_fitted)
        return Size(p_large, files or files_for(p_large), fact)

    symbol = _renamed(reading, evidence)
    if symbol and symbol.files > FILE_LIMIT:
        return at_least(0.9, _use_of(symbol), symbol.files)
    if (gone := _removed(reading, evidence)) and gone.files > FILE_LIMIT:
        return at_least(0.8, _use_of(gone), gone.files)
    if rules.new_product(reading):
        return at_least(0.8, "a new system takes many files")
    if ask := sweeps.find_sweep(reading):
        return at_least(_LIKELY, f'a sweep: "{ask.quote}"')
    if foreign_sweep:
        return at_least(_LIKELY, foreign_sweep)
    if (layers := short_requests.layers_crossed(reading)) and evidence.source_files > FILE_LIMIT:
        return at_least(_PLAUSIBLE, f"reaches {' and '.join(layers)}")
    if symbol and len(reading.asks) == 1 and len(reading.words) <= SHORT:
        return Size(min(p_fitted, _UNLIKELY), symbol.files, _use_of(symbol))
    fact, ceiling = _why_small(reading, evidence), _UNLIKELY
    if not fact and 0 < evidence.source_files <= FILE_LIMIT:
        fact = f"the repository has only {count(evidence.source_files, 'source file')}"
        ceiling = _chance_of_outgrowing(reading)
    if fact and p_fitted > ceiling:
        return Size(ceiling, files_for(ceiling), fact)
    return Size(p_fitted, files_for(p_fitted))


def _renamed(reading: Reading, evidence: Evidence) -> Symbol | None:
    for ask in reading.opening:
        if ask.verb == "rename" and _WORDS["local"].isdisjoint(ask.words):
            old = {word.removeprefix(NAME) for word in ask.thing}
            for symbol in evidence.symbols:
                if symbol.name.lower() in old and symbol.files:
                    return symbol
    if rules.is_foreign_rename(reading) and not evidence.named:
        return next((symbol for symbol in evidence.symbols if symbol.files), None)
    return None


def _removed(reading: Reading, evidence: Evidence) -> Symbol | None:
    for name in filter(None, map(sweeps.removed, reading.opening)):
        if name.isalnum() and (files := dict(evidence.title_users).get(words.stem(name))):
            return Symbol(name, files)
    if len(evidence.symbols) == 1 and not evidence.named and rules.is_foreign_purge(reading):
        return evidence.symbols[0]
    return None


def _use_of(symbol: Symbol) -> str:
    return f'"{symbol.name[:60]}" is used in {count(symbol.files, "source file")}'


def _chance_of_outgrowing(reading: Reading) -> float:
    """In a tiny repository a change is large only by adding files, as one short ask seldom does."""
    said, asks = reading.words, reading.asks
    if len(said) > 10 * SHORT or not rules.architecture(reading).passed:
        return 1
    if not any(ask.verb in CREATE | RESHAPE and not _is_detail(ask) for ask in asks):
        return _UNLIKELY
    return 2 * _UNLIKELY if len(said) <= SHORT and len(asks) == 1 and "and" not in said else 1


def _why_small(reading: Reading, evidence: Evidence) -> str:
    """The plain fact that makes a request small, or ""."""
    asks, short = reading.asks, len(reading.words) <= SHORT
    if rules.is_foreign_typo(reading):
        return "asks only for wording"
    if _asks_no_edit(reading):
        return "asks for no edit"
    if short_requests.is_adjustment(reading):
        return "adjusts one value"
    edits = [ask for ask in asks if ask.verb not in CHORE or ask.verb == "document"]
    if not short or not 0 < len(edits) <= 2 or any(ask.verb in _REDOING for ask in edits):
        return ""
    if all(PROSE_AND_TESTS & set(ask.thing[-1:]) or ask.verb == "document" for ask in edits):
        return "asks only for wording, docs or tests"
    paths = (*evidence.named, *evidence.missing)
    if len(paths) == 1 and all(map(sweeps.confined, edits)):
        return f"confined to {paths[0][-80:]}"
    alone = len(edits) == 1 and not short_requests.lists_more(reading)
    return "asks for one detail" if alone and _is_detail(edits[0]) else ""


def _is_detail(ask: Ask) -> bool:
    """Whether the thing asked for is as small as a label, a colour or a default."""
    if ask.verb in _REDOING or "and" in ask.words:
        return False
    restyled = ask.verb == "make" and _WORDS["details"].intersection(ask.thing[:-1])
    retuned = ask.verb in _WORDS["tuning"] and "to" in ask.words and ask.words[-1].isdigit()
    return bool(restyled or retuned or _WORDS["details"].intersection(ask.thing[-1:]))
