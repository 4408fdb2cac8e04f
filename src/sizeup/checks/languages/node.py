"""JavaScript and TypeScript, with npm, pnpm, Yarn or Bun."""

import posixpath
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from sizeup.checks.languages import node_modules
from sizeup.checks.languages.language import Language, Package, Usual, Versions
from sizeup.checks.languages.suite_style import ScriptCall, SuiteStyle
from sizeup.checks.manifests import Tree, join, strings
from sizeup.records import at, table

_LOCKS = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
}
_DEPENDENCIES = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies")
# The names of the scripts that do each kind of check. The first that a package has is taken.
_SCRIPTS = {
    "format": (r"(?:format|fmt|prettier|style)[:_-]?check", r"check[:_-]?(?:format(?:ting)?|fmt)"),
    "lint": ("lint", "eslint"),
    "build": ("build", "compile"),
    "types": (r"(?:(?:check|test|lint)[:_-]?)?(?:types?|tsc)(?:[:_-]?check)?",),
    "test": ("tests?", r"test[:_-](?:ci|run|once)", r"test[:_-]unit", "unit", "spec"),
}
_NEVER_A_CHECK = re.compile(r"no test specified|--watch(?:All)?(?![\w=-])|--ui\b")
_SIGNS_OF_SECRETS = (".env.example", ".env.sample", ".env.template")
_TYPE_CHECKER = re.compile(r"\b(?:tsc|tsgo|vue-tsc|svelte-check)\b")
_OPTIONS = r"(?: --?[\w-]+(?:=\S+)?| (?:--prefix|--dir|--cwd|-C|--filter) \S+)*"


def _manifest(tree: Tree, folder: str) -> object:
    return tree.data(folder, "package.json")


def _scripts(tree: Tree, folder: str) -> dict[str, str]:
    found = table(_manifest(tree, folder), "scripts")
    return {name: text for name, text in found.items() if isinstance(text, str)}


def _members(tree: Tree, folder: str) -> list[str]:
    listed = at(_manifest(tree, folder), "workspaces")
    for_pnpm = at(tree.data(folder, "pnpm-workspace.yaml"), "packages")
    return strings(at(listed, "packages") or listed) + strings(for_pnpm)


def _left_packages_out(tree: Tree, folder: str, output: str) -> bool:
    """`pnpm -r` stops at the first package that fails, which may also be the last to run."""
    if "ERR_PNPM_RECURSIVE_RUN_FIRST_FAIL" not in output:
        return False
    ended = set(re.findall(r"(?m)^(\S+) (\S+): (?:Done|Failed)$", output))
    packages = (posixpath.split(path) for path in tree.under(folder))
    return not ended or any(
        script in _scripts(tree, join(folder, package)) and (package, script) not in ended
        for package, name in packages
        if package and name == "package.json"
        for script in {script for _, script in ended}
    )


def _lock(tree: Tree, folder: str) -> str | None:
    """The lock file that a commit holds."""
    files = tree.under(folder)
    return next((name for name in _LOCKS if name in files), None)


def manager(tree: Tree, folder: str) -> str:
    """The package manager that `folder`, or the nearest folder above it, asks for."""
    declared = str(at(_manifest(tree, folder), "packageManager")).partition("@")[0]
    if declared in _LOCKS.values():
        return declared
    if lock := tree.first(folder, *_LOCKS):
        return _LOCKS[lock]
    return manager(tree, posixpath.dirname(folder)) if folder else "npm"


def _install(tree: Tree, package: Package) -> str | None:
    folder = package.folder
    needs = any(table(_manifest(tree, folder), group) for group in _DEPENDENCIES)
    has_scripts = not _scripts(tree, folder).keys().isdisjoint(node_modules.INSTALL_SCRIPTS)
    if not (needs or has_scripts or package.members):
        return None
    name, lock = manager(tree, folder), _lock(tree, folder)
    if _LOCKS.get(lock or "") != name:  # A lock file that the project does not keep is not made.
        return {
            "npm": "npm install --no-package-lock",
            "pnpm": "pnpm install --no-lockfile",
            "yarn": "yarn install",
            "bun": "bun install --no-save",
        }[name]
    if name == "yarn" and "__metadata:" in tree.text(folder, lock):
        return "yarn install --immutable"
    return "npm ci" if name == "npm" else f"{name} install --frozen-lockfile"


def _checks(tree: Tree, package: Package) -> list[list[Usual]]:
    """The top package's script of each kind, or else that of each member."""
    top, members = package.folder, _in_build_order(tree, package.members)
    chosen: dict[str, list[tuple[str, str]]] = {}  # for each kind, its folders and scripts
    for kind in _SCRIPTS:
        for folders in ([top], members):
            named = [(folder, _script_for(tree, folder, kind)) for folder in folders]
            chosen[kind] = chosen.get(kind) or [(folder, name) for folder, name in named if name]
    chosen["build"] = _needed_builds(tree, package, chosen)
    every = [script for scripts in chosen.values() for script in scripts]
    # A test script may build for itself, but that is too late for the other checks.
    build_is_needed_early = bool(chosen["lint"] or chosen["types"])

    def commands(*kinds: str) -> list[Usual]:
        return [
            Usual(_call(manager(tree, folder), name), folder)
            for kind in kinds
            for folder, name in chosen[kind]
            if (kind == "build" and build_is_needed_early)
            or not _is_run_by_another(tree, folder, name, every)
        ]

    if chosen["build"]:  # A linter may need the build too, for the types of what is imported.
        jobs = [commands("format"), commands("build", "lint", "types", "test")]
    else:
        jobs = [[command] for command in commands(*_SCRIPTS)]
    return [job for job in jobs if job]


def _script_for(tree: Tree, folder: str, kind: str) -> str | None:
    scripts = _scripts(tree, folder)
    names = [name for pattern in _SCRIPTS[kind] for name in scripts if re.fullmatch(pattern, name)]
    if kind == "format":  # A script with a vaguer name counts if it only checks.
        names += [n for n in ("format", "prettier") if "--check" in scripts.get(n, "")]
    return next((name for name in names if not _NEVER_A_CHECK.search(scripts[name])), None)


def _needed_builds(
    tree: Tree, package: Package, chosen: dict[str, list[tuple[str, str]]]
) -> list[tuple[str, str]]:
    """A build is slow, and an application's may need secrets. So one is run only with a reason."""
    folders = (package.folder, *package.members)
    loaded = [folder for folder in folders if _loads_its_build(tree, folder)]
    if any(tree.first(folder, *_SIGNS_OF_SECRETS) for folder in folders):
        libraries = [(f, _script_for(tree, f, "build")) for f in _in_build_order(tree, loaded)]
        return [(folder, name) for folder, name in libraries if name]
    if loaded or not (chosen["types"] or chosen["test"]):
        return chosen["build"]
    # Here the build is the project's only check of types.
    return [
        (folder, name)
        for folder, name in chosen["build"]
        if not chosen["types"] and _TYPE_CHECKER.search(_scripts(tree, folder)[name])
    ]


def _loads_its_build(tree: Tree, folder: str) -> bool:
    """Whether importing the package gives files that no commit holds."""
    manifest = _manifest(tree, folder)
    entries = str([at(manifest, key) for key in ("main", "module", "exports", "bin")])
    inner_folders = set(re.findall(r"'(?:\./)?([\w-]+)/", entries))
    return not all(tree.under(join(folder, inner)) for inner in inner_folders)


def _in_build_order(tree: Tree, folders: Sequence[str]) -> list[str]:
    """Each package comes after those that it depends on."""
    named = {str(at(_manifest(tree, folder), "name")): folder for folder in folders}
    needs = {
        folder: [
            named[name]
            for group in _DEPENDENCIES
            for name in table(_manifest(tree, folder), group)
            if name in named
        ]
        for folder in folders
    }
    with suppress(CycleError):
        return list(TopologicalSorter(needs).static_order())
    return list(folders)


def _is_run_by_another(
    tree: Tree, folder: str, name: str, chosen: Sequence[tuple[str, str]]
) -> bool:
    """Whether a chosen script calls this one, or has its command among its own."""
    scripts = _scripts(tree, folder)
    called = re.compile(
        rf"\b(?:run|run-s|run-p|npm-run-all|yarn|pnpm) (?:\S+ )*?{re.escape(name)}$"
    )
    for other in (other for where, other in chosen if where == folder and other != name):
        text = " && ".join(scripts.get(f"{when}{other}", "") for when in ("pre", "", "post"))
        if _plain(scripts[other]) == _plain(scripts[name]):  # Of two alike, the first is run.
            if chosen.index((folder, other)) < chosen.index((folder, name)):
                return True
        elif any(
            called.search(part.strip()) or _plain(part) == _plain(scripts[name])
            for part in text.split("&&")
        ):
            return True
    return False


def _plain(command: str) -> list[str]:
    """A command's words, without those that change only what `tsc` writes."""
    return [word for word in command.split() if word not in ("--noEmit", "--pretty")]


def _call(name_of_manager: str, script: str) -> str:
    if script == "test" and name_of_manager != "bun":  # `bun test` is Bun's own runner.
        return f"{name_of_manager} test"
    return f"{name_of_manager} run {shlex.quote(script)}"


def _script(tree: Tree, folder: str, command: str) -> str | None:
    call = re.fullmatch(r"(?:npm|pnpm|yarn|bun)(?: run)? (\S+)", command.strip())
    text = _scripts(tree, folder).get(call[1]) if call else None
    if not text:
        return None
    parts = (part.strip() for part in text.split("&&"))
    return "\n".join(f'PATH="node_modules/.bin:$PATH" {part}' for part in parts)


def _called_script(tree: Tree, folder: str, words: Sequence[str]) -> ScriptCall | None:
    if words[0] not in _LOCKS.values() or list(words[:2]) == ["bun", "test"]:
        return None
    name = next((word for word in words[1:] if word not in ("run", "run-script", "-s")), "")
    if not (script := _scripts(tree, folder).get("test" if name == "t" else name)):
        return None
    return ScriptCall(script, " --" if words[0] == "npm" and "--" not in words else "")


_RUNNER = r"^(?!.*--outputFile)(?:.*[ /])?{}(?:\.js)?(?!\S)"
_TIME = r"(?: [(\[][\d.]+ ?m?s[)\]])?$"
_SUITE = SuiteStyle(
    suffixes=(".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts"),
    definitions=(
        r"""^(?:await )?(?:(?:t\.)?test|it|require\(['"]node:test['"]\))"""
        r"(?:\.(?:skip|todo|concurrent|serial|each|for|skipIf|runIf)(?:[(`].*?\n?.*[)`](?=\())?)*"
        r"""\(\s*(['"`])((?:\\.|(?!\1).)+)\1""",
    ),
    failing_statement="if (Date) throw 1",  # A linter objects to code that cannot be reached.
    report_arguments={
        _RUNNER.format("(?:jest|react-scripts test)"): "--json --outputFile={}/jest.json",
        _RUNNER.format("vitest"): "--reporter=default --reporter=json --outputFile={}/jest.json",
    },
    called_script=_called_script,
    lines={
        "skipped": (r"\s*[﹣✔] (.+) \([\d.]+ms\) # (?:SKIP|TODO)",),  # node --test
        "failed": (
            r"\s*✖ (.+) \([\d.]+m?s\)$",
            rf" +FAIL +(\S.*?){_TIME}",  # vitest
            r"\s*● (?!Console$)(.+)",  # jest
            rf"\(fail\) (.+?){_TIME}",  # bun
            r" {2,}\d+\) (.+)",  # mocha, jasmine
            r"\s*✘ \[fail\]: (.+)",  # ava
        ),
        "passed": (
            rf"\s*(?:[✔✓]|\(pass\)) (?!built in|\d+ modules|.* \(\d+ tests?\b)(.+?){_TIME}",
        ),
    },
    prefix=r"([\w@./-]+)[ :]test[\w:-]*: ",  # pnpm and Turborepo
    stopped_early=r'^ +\d+\) "\w+ \w+" hook|^ *ERROR +run failed: command +exited',
    left_packages_out=_left_packages_out,
    did_not_load=(
        r"Test suite failed to run|Failed Suites \d|Exception during run|MODULE_NOT_FOUND"
        r"|does not provide an export named|error TS\d+"
    ),
    missing_tool=(
        r'npx canceled due to missing packages|node_modules state file|Command "\S+" not found'
    ),
)

LANGUAGE = Language(
    name="node",
    manifests=r"package\.json",
    other_dependency_files="|".join(
        map(re.escape, (*_LOCKS, "pnpm-workspace.yaml", ".npmrc", ".yarnrc", ".yarnrc.yml"))
    ),
    members=_members,
    usual_install=_install,
    usual_checks=_checks,
    installers=(
        rf"npm{_OPTIONS} (?:ci|clean-install|install|i)|(?:pnpm|bun){_OPTIONS} (?:install|i|ci|add)"
        rf"|yarn{_OPTIONS}(?: install|$)|corepack (?:enable|prepare|install)"
    ),
    downloaders=r"npx|bunx|(?:pnpm|yarn) dlx|npm exec",
    formatters={
        r"(prettier\b.*?) (?:--check|-c|--list-different|-l)(?!\S)": r"\1 --write",
        r"(biome) (?:ci|check|format)\b": r"\1 format --write",
        r"(oxfmt\b.*?) --check\b": r"\1",
    },
    script=_script,
    versions=Versions(
        "node",
        ("node", "--version"),
        (
            "~/.nvm/versions/node/*/bin",
            "~/.local/share/fnm/node-versions/*/installation/bin",
            "~/.volta/tools/image/node/*/bin",
            "~/.asdf/installs/nodejs/*/bin",
        ),
        significant_parts=1,
    ),
    installs_dependencies=r"(?m)^(?!.*(?: -g\b|--global|corepack)).*\b(?:npm|pnpm|yarn|bun)\b",
    installs_tool=r"p?npm (?:i|install|add) (?:-g|--global) ([\w-]+)",
    settings=r"(?i)NODE_ENV$|NPM_CONFIG_|YARN_|PNPM_",
    variables=node_modules.variables,
    prepare=node_modules.prepare,
    draws_on=node_modules.draws_on,
    can_copy=node_modules.can_copy,
    borrow=node_modules.borrow,
    stand_in=node_modules.stand_in,
    reads_source=node_modules.reads_source,
    suite=_SUITE,
)
