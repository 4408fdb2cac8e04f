"""A PreToolUse hook that lets a command with long here-documents through Claude Code's sandbox.

On Linux that sandbox passes a command as one argument, of at most 128 KiB, and quotes it so many
times over that each single quote takes some 500 bytes. A here-document with 9 kB of code can be
refused, and the model must then write it again. This hook packs such text into base64. The rest of
the command stays as written, so deny rules still see it.

It runs as a script before each command, so it imports nothing of sizeup's.
"""

import json
import re
import sys

_BYTES_PER_QUOTE = 520
_SAFE_BYTES = 64_000  # half the limit, as the sandbox's own options need room too
_HERE_DOCUMENT = re.compile(
    r"""(?<!<)<<(?P<tabs>-)?[ \t]*(?P<quote>['"]?)(?P<end>\w+)(?P=quote)(?P<rest>[^\n]*\n)"""
    r"(?P<body>.*?)^(?(tabs)\t*)(?P=end)$\n?",
    re.DOTALL | re.MULTILINE,
)


def shortened(command: str) -> str:
    """A command with the same effect that the sandbox can take, as far as that is possible."""
    if len(command.encode(errors="replace")) + command.count("'") * _BYTES_PER_QUOTE < _SAFE_BYTES:
        return command
    return _HERE_DOCUMENT.sub(_packed, command)


def _packed(document: re.Match[str]) -> str:
    import base64
    import gzip

    body = document["body"]
    expands = not document["quote"] and re.search(r"[$`\\]", body)
    if expands or "<<" in document["rest"]:
        return document[0]
    if document["tabs"]:
        body = re.sub(r"(?m)^\t+", "", body)
    packed = base64.b64encode(gzip.compress(body.encode(errors="replace"), mtime=0)).decode()
    return f"< <(echo {packed} | base64 -d | gzip -d){document['rest']}"


def main() -> None:
    given = json.loads(sys.stdin.buffer.read())["tool_input"]
    if (command := shortened(given["command"])) != given["command"]:
        answer = {"hookEventName": "PreToolUse", "updatedInput": {**given, "command": command}}
        json.dump({"hookSpecificOutput": answer}, sys.stdout)


if __name__ == "__main__":
    main()
