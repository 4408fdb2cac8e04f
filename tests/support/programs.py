"""Puts the real agent programs on PATH, with a dummy key, talking to a scripted model."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.model_server import ModelServer

BIN = Path(__file__).parents[1] / "programs" / "node_modules" / ".bin"
NAMES = ("claude", "codex", "gemini", "opencode")
_MACHINES_PATH = os.environ["PATH"]  # before any test narrows it
_NEEDS = {
    "claude": ("bwrap", "socat") if sys.platform == "linux" else (),  # for its sandbox
    "codex": ("node",),
    "gemini": ("node",),
    "opencode": (),
}

_CODEX = """\
model = "gpt-4.1"
model_provider = "scripted"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
otel = {{ exporter = "none", metrics_exporter = "none", trace_exporter = "none" }}

[features]
plugins = false
remote_plugin = false
apps = false
daemon_auto_start = false
daemon_updates = false
in_app_updates = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
"""


def _claude(url):
    off = (
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
        "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL",
        "DISABLE_AUTOUPDATER",
        "DISABLE_ERROR_REPORTING",
        "DISABLE_TELEMETRY",
    )
    return {"ANTHROPIC_API_KEY": "dummy", "ANTHROPIC_BASE_URL": url, **dict.fromkeys(off, "1")}, {}


def _codex(url):
    return {"OPENAI_API_KEY": "dummy"}, {".codex/config.toml": _CODEX.format(url=url)}


def _gemini(url):
    settings = {
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "model": {"name": "gemini-2.5-pro"},
    }
    env = {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": url}
    env["GEMINI_TELEMETRY_ENABLED"] = "false"
    return env, {".gemini/settings.json": json.dumps(settings)}


def _opencode(url):
    price = {"cost": {"input": 3, "output": 15}, "limit": {"context": 200_000, "output": 8000}}
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": "dummy"},
        "models": {"usual": price, "other": price},
    }
    settings = {"autoupdate": False, "share": "disabled", "enabled_providers": ["scripted"]}
    settings |= {"model": "scripted/usual", "small_model": "scripted/usual"}
    settings |= {"provider": {"scripted": provider}}
    off = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "EXTERNAL_SKILLS")
    files = {".config/opencode/opencode.json": json.dumps(settings), ".npmrc": "offline=true\n"}
    return {f"OPENCODE_DISABLE_{name}": "1" for name in off}, files


def require_tools(*names):
    """Skips the test unless the machine has these programs."""
    if missing := [name for name in names if not shutil.which(name, path=_MACHINES_PATH)]:
        _lacks(f"{' and '.join(missing)} not installed")


def _lacks(reason):
    """A developer's machine may lack a tool. CI may not."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def install(name, url, home):
    """Sets the program up in the folder `home`, and gives the variables that it needs."""
    program = BIN / name
    if not program.exists():
        _lacks(f"{name} is not installed. scripts/test installs it.")
    require_tools(*_NEEDS[name])
    setups = {"claude": _claude, "codex": _codex, "gemini": _gemini, "opencode": _opencode}
    env, files = setups[name](url)
    for path, text in files.items():
        (home / path).parent.mkdir(parents=True, exist_ok=True)
        (home / path).write_text(text)
    (home / "bin").mkdir(exist_ok=True)
    (home / "bin" / name).symlink_to(program.resolve())
    return {**env, "PATH": f"{home / 'bin'}{os.pathsep}{os.environ['PATH']}"}


@pytest.fixture
def model():
    with ModelServer() as server:
        yield server


@pytest.fixture
def use_agent(model, home, monkeypatch):
    """`use_agent("claude")` puts that program on PATH, and gives the model that it talks to."""

    def use(name):
        for variable, value in install(name, model.url, home).items():
            monkeypatch.setenv(variable, value)
        return model

    return use
