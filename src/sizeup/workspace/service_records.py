"""What a project says about a server that its tests need."""

import msgspec


class Service(msgspec.Struct, frozen=True, kw_only=True):
    """Either CI's container `image`, or a `start` command from the project's settings."""

    name: str
    image: str = ""
    env: dict[str, str] = {}  # such as POSTGRES_PASSWORD
    ports: dict[int, int] = {}  # the port that tests use, for each port of the image
    start: str = ""
    ready: str = ""  # a command that passes once the server can be used
