"""Decides whether a job's pass on one tree holds for another, from what it was seen to read."""

from sizeup.checks import reads
from sizeup.checks.results import JobResult
from sizeup.workspace import objects


def still_holds(result: JobResult, root: str, old_tree: str, new_tree: str) -> bool:
    """Whether the job passed on `old_tree`, and cannot tell the two trees apart."""
    if not result.passed:
        return False
    if not (changes := objects.differences(root, old_tree, new_tree)):
        return True
    # Through git, a step can learn of a change without opening the file.
    if any(step.opened is None or step.used_git for step in result.steps.values()):
        return False
    # Without opening a file, a step can also see whether it exists, and its mode and size.
    if any(c.old_mode != c.new_mode or not c.new_mode.startswith("100") for c in changes):
        return False
    if any(step.may_have_read(c.path) for step in result.steps.values() for c in changes):
        return False
    sizes = objects.sizes(root, [name for c in changes for name in (c.old, c.new)])
    return all(_is_of_like_size(sizes[c.old], sizes[c.new]) for c in changes)


def _is_of_like_size(old: int, new: int) -> bool:
    return 0 < old <= reads.LARGEST_TOUCHED and 0 < new <= max(2 * old, 4096)
