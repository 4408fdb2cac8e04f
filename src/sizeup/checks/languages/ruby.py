"""Ruby, with Bundler."""

import os

from sizeup.checks.languages.language import Language, Package, Site, Usual, Versions, each_alone
from sizeup.checks.languages.suite_style import SuiteStyle
from sizeup.checks.manifests import Tree


def _install(tree: Tree, package: Package) -> str | None:
    frozen = "BUNDLE_FROZEN=true " if "Gemfile.lock" in tree.under(package.folder) else ""
    return f"bundle check || {frozen}bundle install"


def _checks(tree: Tree, package: Package) -> list[list[Usual]]:
    folder = package.folder
    commands = ["bundle exec rubocop"] if "rubocop" in tree.text(folder, "Gemfile") else []
    if tree.first(folder, ".rspec", "spec/spec_helper.rb"):
        commands.append("bundle exec rspec")
    elif tree.first(folder, "test") and tree.first(folder, "bin/rails"):
        commands.append("bin/rails test")
    elif tree.first(folder, "test") and tree.first(folder, "Rakefile"):
        commands.append("bundle exec rake test")
    return each_alone(package, *commands)


def _variables(site: Site) -> dict[str, str]:
    """New gems land in the job's own folder. The user's stay in sight, and Bundler picks."""
    users = filter(None, map(os.environ.get, ("GEM_HOME", "GEM_PATH")))
    # A separator at the end stands for Ruby's own folders.
    visible = os.pathsep.join([site.home, *users, ""])
    return {"GEM_HOME": site.home, "GEM_PATH": visible, "PATH": f"{site.home}/bin"}


_SUITE = SuiteStyle(
    suffixes=(".rb",),
    definitions=(r"^def (test_\w+)", r"""^(?:it|test)[( ]\s*(['"])((?:\\.|(?!\1).)+)\1"""),
    failing_statement='raise "made to fail"',
    report_arguments={
        r"(?:^|[ /])rspec(?!\S)": "--format progress --format json --out {}/rspec.json",
        r"(?:^|[ /])rails test(?!\S)": "-v",
    },
    lines={
        "skipped": (r"(\S+#test_.*) = [\d.]+ s = S$",),
        "failed": (
            r"(\S+#test_.*) = [\d.]+ s = [FE]$",
            r"(\S+#test_.*?)(?: \[\S+\])?:$",  # minitest
            r"(?:Failure|Error): (test\w*)\(\S+\)",  # test-unit
        ),
        "passed": (r"(\S+#test_.*) = [\d.]+ s = \.$", r"\s+(test\w*):\s+\.: \("),
    },
    stopped_early=r"errors? occurred outside of examples",
    did_not_load=r"\(LoadError\)|An error occurred while loading",
    missing_tool=r"\(Bundler::GemNotFound\)$|^bundler: command not found",
)

LANGUAGE = Language(
    name="ruby",
    manifests="Gemfile",
    other_dependency_files=r"Gemfile\.lock|.+\.gemspec|\.ruby-version",
    usual_install=_install,
    usual_checks=_checks,
    installers=r"bundle(?: (?:install|check|config)|(?: -\S+)*$)|gem install",
    versions=Versions(
        "ruby",
        ("ruby", "--version"),
        ("~/.rbenv/versions/*/bin", "~/.rubies/*/bin", "~/.rvm/rubies/*/bin"),
    ),
    one_install_for_each_job=True,
    installs_dependencies="bundle",
    settings="BUNDLE_",
    variables=_variables,
    suite=_SUITE,
)
