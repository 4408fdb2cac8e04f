"""Rust, with Cargo."""

import os
import re
from pathlib import Path

from sizeup.checks.languages.language import Language, Package, Site, Usual, Versions, each_alone
from sizeup.checks.languages.suite_style import SuiteStyle
from sizeup.checks.manifests import Tree, strings
from sizeup.records import at

_BUILD_FOLDER_VARIABLES = ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR")


def _members(tree: Tree, folder: str) -> list[str]:
    return strings(at(tree.data(folder, "Cargo.toml"), "workspace", "members"))


def _install(tree: Tree, package: Package) -> str | None:
    if "Cargo.lock" not in tree.under(package.folder):
        return None
    return (
        "cargo fetch --locked" if "source = " in tree.text(package.folder, "Cargo.lock") else None
    )


def _checks(tree: Tree, package: Package) -> list[list[Usual]]:
    return each_alone(package, "cargo test --workspace" if package.members else "cargo test")


def _variables(site: Site) -> dict[str, str]:
    found = {"CARGO_INSTALL_ROOT": site.home, "PATH": f"{site.home}/bin"}
    if _user_shares_a_build_folder(site.tree.root):
        found |= dict.fromkeys(_BUILD_FOLDER_VARIABLES, f"{site.tree.root}/target")
    return found


def _user_shares_a_build_folder(root: str) -> bool:
    """In a shared folder, Cargo would take a workspace's build for the checkout's."""
    homes = [folder / ".cargo" for folder in Path(root).parents]
    homes.append(Path(os.environ.get("CARGO_HOME") or os.path.expanduser("~/.cargo")))
    settings = (
        Tree(str(home)).text("", name) for home in homes for name in ("config.toml", "config")
    )
    return any(map(os.environ.get, _BUILD_FOLDER_VARIABLES)) or any(
        re.search(r"(?:target|build)-dir", text) for text in settings
    )


_SUITE = SuiteStyle(
    suffixes=(".rs",),
    definitions=(r"#\[(?:\w+::)?(?:rs)?test\b[^{};]{0,300}?\bfn (\w+)",),
    inline_tests=(
        r"(?ms)^([ \t]*)#\[cfg\((?:all\()?test\b[^\n]*\n(?:\1#[^\n]*\n)*"
        r"\1(?:pub )?mod \w+ \{$.*?^\1\}\n?"
    ),
    shares_helpers=True,
    report_arguments={r"^cargo (?:\+\S+ )?test(?!.* --(?: |$|no-fail-fast))": "--no-fail-fast"},
    lines={
        "skipped": (r"test (.+?)(?: \(line \d+\))? \.\.\. ignored",),
        "failed": (
            r"test (.+?)(?: \(line \d+\))? \.\.\. FAILED",
            r" +FAIL \[.*?\] (?:\(.*?\) )?(.+)",
        ),
        "passed": (r"test (.+?)(?: \(line \d+\))? \.\.\. ok", r" +PASS \[.*?\] (?:\(.*?\) )?(.+)"),
    },
    heading=r" +(?:Running (?:unittests )?|Doc-tests )(\S+\.rs(?= \()|\w+$)",
    stopped_early=r"to rerun pass(?![\s\S]*targets? failed)|\(signal: \d+| w(?:as|ere) not run",
    did_not_load=r"^error: could not compile .*\btest\b",
    missing_tool=r"^error: no such command: |^error: '\S+' is not installed for",
)

LANGUAGE = Language(
    name="rust",
    manifests=r"Cargo\.toml",
    other_dependency_files=r"Cargo\.lock|rust-toolchain(?:\.toml)?",
    members=_members,
    usual_install=_install,
    usual_checks=_checks,
    installers=r"cargo (?:fetch|b?install(?!.* --path))",
    downloaders=r"cargo",
    unlisted_downloaders=r"cargo",
    formatters={r"(cargo(?: \+\S+)? fmt\b.*?) --check\b": r"\1"},
    installs_dependencies="cargo fetch",
    installs_tool=r"cargo b?install (?:--locked )?([\w-]+)(?: --locked)?",
    versions=Versions("rust", ("rustc", "--version")),
    variables=_variables,
    suite=_SUITE,
)
