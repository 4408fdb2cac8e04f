"""Java and Kotlin, with Maven or Gradle."""

import os
import re
import shutil

from sizeup.checks.languages.language import Language, Package, Site, Usual, Versions, each_alone
from sizeup.checks.languages.suite_style import SuiteStyle
from sizeup.checks.manifests import Tree

_MAVEN, _GRADLE = r"mvnw?", r"gradlew?"


def _checks(tree: Tree, package: Package) -> list[list[Usual]]:
    """A project that has both builds is checked with one: they run the same tests."""
    folder = package.folder
    if tree.first(folder, "pom.xml"):
        # The wrapper downloads Maven, so it serves only where there is none.
        wrapped = tree.first(folder, "mvnw") and not shutil.which("mvn")
        return each_alone(package, f"{'./mvnw' if wrapped else 'mvn'} -B test")
    return each_alone(
        package, f"{'./gradlew' if tree.first(folder, 'gradlew') else 'gradle'} check"
    )


def _variables(site: Site) -> dict[str, str]:
    # A daemon that the user started would build outside the sandbox.
    found = {"GRADLE_OPTS": _extended("GRADLE_OPTS", "-Dorg.gradle.daemon=false")}
    if re.search(rf"\b{_MAVEN} .*\binstall\b", site.commands):
        # `mvn install` would replace the user's own build of the project. Their repository is
        # still read, by Maven 3.9 and later.
        users = os.path.expanduser("~/.m2/repository")
        options = f"-Dmaven.repo.local={site.home}/repository -Dmaven.repo.local.tail={users}"
        found["MAVEN_OPTS"] = _extended("MAVEN_OPTS", options)
    if site.program and site.program != shutil.which("java"):
        found["JAVA_HOME"] = os.path.dirname(os.path.dirname(site.program))
    return found


def _extended(variable: str, options: str) -> str:
    return f"{os.environ.get(variable, '')} {options}".strip()


_SUITE = SuiteStyle(
    suffixes=(".java", ".kt"),
    definitions=(r"@(?:[\w.]*\.)?\w*Test\b[^;]{0,500}?\b(?:void|fun) `?([\w ]+)`?\(",),
    shares_helpers=True,
    report_files=("**/target/*-reports/TEST-*.xml", "**/build/test-results/**/TEST-*.xml"),
    stopped_early=r"^\[INFO\] .* SKIPPED$",
    did_not_load=r"COMPILATION ERROR|Compilation (?:failed|error)",
)

LANGUAGE = Language(
    name="jvm",
    manifests=r"pom\.xml|(?:build|settings)\.gradle(?:\.kts)?",
    builds_inner_packages=True,
    usual_checks=_checks,
    installers=rf"{_MAVEN}(?: -\S+)* dependency:(?:go-offline|resolve)(?: -\S+)*$",
    downloaders=f"{_MAVEN}|{_GRADLE}",
    unlisted_downloaders=f"{_MAVEN}|{_GRADLE}",
    formatters={
        rf"^(\S*{_MAVEN}) .*\b(spotless|spring-javaformat):(?:check|validate).*": r"\1 -B \2:apply",
        rf"^(\S*{_GRADLE}) .*\bspotlessCheck.*": r"\1 spotlessApply",
    },
    versions=Versions(
        "java",
        ("java", "-version"),
        (
            "/usr/lib/jvm/*/bin",
            "~/.sdkman/candidates/java/*/bin",
            "/Library/Java/JavaVirtualMachines/*/Contents/Home/bin",
        ),
        significant_parts=1,
    ),
    variables=_variables,
    suite=_SUITE,
)
