"""How PostgreSQL, MySQL and Redis start from installed programs, in place of a container image.

Each reads the variables that its official image does, so the logins are those that CI gives.
"""

import glob
import os
import re
import shlex
import shutil
import socket
import struct
from abc import ABC, abstractmethod
from collections.abc import Iterator

from sizeup.workspace.service_records import Service


class Database(ABC):
    title: str
    images: str  # matches the last part of an image's name
    programs: tuple[str, ...]
    usual_port: int
    install: str  # the command, on Debian and Ubuntu

    def __init__(self, service: Service) -> None:
        self.service = service
        self.port = service.ports.get(self.usual_port) or self.usual_port
        self.tag = service.image.partition("@")[0].rpartition("/")[2].partition(":")[2]

    def find_program(self) -> str | None:
        """The server's program. Debian keeps some in sbin, which is not on a user's PATH."""
        search = os.pathsep.join([*filter(os.path.isabs, os.get_exec_path()), "/usr/sbin"])
        return next(filter(None, (shutil.which(name, path=search) for name in self.programs)), None)

    def setting(self, *names: str, default: str = "") -> str:
        return next(filter(None, map(self.service.env.get, names)), default)

    def creation_script(self, program: str) -> str:
        """A shell script that fills the empty working folder with a new server's data."""
        return ""

    def start_files(self) -> dict[str, str]:
        """Files that `start_command` expects in the data folder."""
        return {}

    @abstractmethod
    def start_command(self, program: str, data: str) -> list[str]:
        """Runs the server in the foreground. Nothing need survive a crash, so nothing is synced."""

    @abstractmethod
    def is_ready(self, connection: socket.socket) -> bool: ...


class Postgres(Database):
    title = "PostgreSQL"
    images = r"postgres(?:ql)?|postgis|pgvector|timescaledb(?:-ha)?"
    programs = ("postgres",)
    usual_port = 5432
    install = "sudo apt install postgresql"
    _VERSIONS = (
        "/usr/lib/postgresql/*/bin/postgres",
        "/usr/pgsql-*/bin/postgres",
        "/opt/homebrew/opt/postgresql@*/bin/postgres",
    )

    def find_program(self) -> str | None:
        """The image's major version if it is installed, else the one on PATH, else the newest."""
        found = (path for pattern in self._VERSIONS for path in glob.glob(pattern))
        installed = {_first_number(path): path for path in found}
        newest = installed[max(installed)] if installed else None
        program = installed.get(_first_number(self.tag)) or super().find_program() or newest
        return program and os.path.realpath(program)  # initdb is beside the real file

    @property
    def _user(self) -> str:
        return self.setting("POSTGRES_USER", "POSTGRESQL_USERNAME", default="postgres")

    def creation_script(self, program: str) -> str:
        password = self.setting("POSTGRES_PASSWORD", "POSTGRESQL_PASSWORD")
        name = self.setting("POSTGRES_DB", "POSTGRESQL_DATABASE", default=self._user)
        usual = "scram-sha-256" if password else "trust"
        method = self.setting("POSTGRES_HOST_AUTH_METHOD", default=usual)
        initdb = [f"{os.path.dirname(program)}/initdb", "--pgdata=.", "--no-sync"]
        initdb += ["--wal-segsize=1", "--encoding=UTF8", f"--username={self._user}"]
        initdb += [f"--auth={method}", *(["--pwfile=../password"] if password else [])]
        extra = shlex.split(self.setting("POSTGRES_INITDB_ARGS"))
        attempts = (shlex.join([*initdb, *locale, *extra]) for locale in self._locales())
        lines = [f"printf '%s\\n' {shlex.quote(password)} > ../password", " || ".join(attempts)]
        if name != "postgres":
            statement = 'CREATE DATABASE "{}"'.format(name.replace('"', '""'))
            single = [program, "--single", "-F", "-D", ".", "-c", "exit_on_error=on", "postgres"]
            lines.append(f"printf '%s\\n' {shlex.quote(statement)} | {shlex.join(single)}")
        return "\n".join(lines)

    def _locales(self) -> Iterator[list[str]]:
        """Text sorts as in the image, where this machine can do that. Alpine sorts by bytes."""
        if "alpine" not in self.tag:
            yield ["--locale=en_US.UTF-8"]
            yield ["--locale=C.UTF-8", "--locale-provider=icu", "--icu-locale=en-US-u-ka-shifted"]
        yield ["--locale=C.UTF-8"]
        yield ["--locale=C"]

    def start_command(self, program: str, data: str) -> list[str]:
        settings = ("fsync=off", "synchronous_commit=off", "full_page_writes=off", "timezone=UTC")
        options = [word for setting in settings for word in ("-c", setting)]
        return [program, "-D", data, "-p", str(self.port), "-h", "localhost", "-k", "", *options]

    def is_ready(self, connection: socket.socket) -> bool:
        """While it starts, it answers a start-up message with an error, and not a login request."""
        body = struct.pack("!HH", 3, 0) + f"user\0{self._user}\0database\0postgres\0\0".encode()
        connection.sendall(struct.pack("!I", len(body) + 4) + body)
        return connection.recv(1) == b"R"


class MySql(Database):
    title = "MySQL"
    images = r"mysql(?:-server)?|percona(?:-server)?"
    programs = ("mysqld", "mariadbd")
    usual_port = 3306
    install = "sudo apt install default-mysql-server"

    def _login(self, name: str) -> str:
        return self.setting(f"MARIADB_{name}", f"MYSQL_{name}")

    def creation_script(self, program: str) -> str:
        if not _is_mariadb(program):
            return shlex.join([*self._server(program), "--initialize-insecure"]) + ' -h "$PWD"'
        prefix = os.path.dirname(os.path.dirname(os.path.realpath(program)))
        options = ["--no-defaults", f"--basedir={prefix}", "--skip-test-db", "--skip-name-resolve"]
        options += ["--auth-root-authentication-method=normal", "--innodb-log-file-size=8M"]
        search = f'PATH={shlex.quote(f"{prefix}/bin:{prefix}/scripts")}:"$PATH"'
        return f'{search} mariadb-install-db {shlex.join(options)} --datadir="$PWD"'

    def start_files(self) -> dict[str, str]:
        root, user, name = map(self._login, ("ROOT_PASSWORD", "USER", "DATABASE"))
        database = "`{}`".format(name.replace("`", "``"))
        lines = [
            "DROP USER IF EXISTS 'root'@'127.0.0.1', 'root'@'::1'",
            f"ALTER USER 'root'@'localhost' IDENTIFIED BY {_sql_text(root)}",
            f"CREATE USER 'root'@'%' IDENTIFIED BY {_sql_text(root)}",
            "GRANT ALL ON *.* TO 'root'@'%' WITH GRANT OPTION",
        ]
        if name:
            lines.append(f"CREATE DATABASE IF NOT EXISTS {database}")
        if user and user != "root":
            account = f"{_sql_text(user)}@'%'"
            lines.append(
                f"CREATE USER {account} IDENTIFIED BY {_sql_text(self._login('PASSWORD'))}"
            )
            lines += [f"GRANT ALL ON {database}.* TO {account}"] if name else []
        return {"logins.sql": "".join(f"{line};\n" for line in ("FLUSH PRIVILEGES", *lines))}

    def start_command(self, program: str, data: str) -> list[str]:
        return [
            *self._server(program),
            *(f"--datadir={data}", f"--init-file={data}/logins.sql", "--socket=socket"),
            *(f"--port={self.port}", "--bind-address=127.0.0.1", "--skip-name-resolve"),
            *("--character-set-server=utf8mb4", "--innodb-flush-log-at-trx-commit=0"),
        ]

    def _server(self, program: str) -> list[str]:
        if _is_mariadb(program):
            return [program, "--no-defaults", "--innodb-log-file-size=8M"]
        own = ["--loose-innodb-redo-log-capacity=16M", "--loose-mysqlx=OFF", "--skip-log-bin"]
        return [program, "--no-defaults", "--secure-file-priv=NULL", *own]

    def is_ready(self, connection: socket.socket) -> bool:
        return bool(connection.recv(1))  # It greets no one until it has run the init file.


class MariaDb(MySql):
    title = "MariaDB"
    images = r"mariadb"
    programs = ("mariadbd", "mysqld")
    install = "sudo apt install mariadb-server"


class Redis(Database):
    title = "Redis"
    images = r"redis|valkey"
    programs = ("redis-server", "valkey-server")
    usual_port = 6379
    install = "sudo apt install redis-server"

    def start_command(self, program: str, data: str) -> list[str]:
        password = self.setting("REDIS_PASSWORD", "VALKEY_PASSWORD")
        login = ["--requirepass", password] if password else []
        return [
            program,
            "--port",
            str(self.port),
            "--bind",
            "127.0.0.1",
            "-::1",
            "--save",
            "",
            *login,
        ]

    def is_ready(self, connection: socket.socket) -> bool:
        connection.sendall(b"PING\r\n")
        return connection.recv(16).startswith((b"+PONG", b"-NOAUTH"))


KINDS = (Postgres, MySql, MariaDb, Redis)


def kind_of(image: str) -> type[Database] | None:
    """What starts in place of an image such as `docker.io/library/postgres:16`, if anything can."""
    name = image.partition("@")[0].rpartition("/")[2].partition(":")[0]
    return next((kind for kind in KINDS if re.fullmatch(kind.images, name)), None)


def _first_number(text: str) -> int:
    found = re.search(r"\d{1,4}", text)
    return int(found[0]) if found else 0


def _is_mariadb(program: str) -> bool:
    """MariaDB installs `mysqld` as a link to its own program."""
    return "mariadb" in os.path.basename(os.path.realpath(program))


def _sql_text(text: str) -> str:
    return "'{}'".format(text.replace("\\", "\\\\").replace("'", "''").replace("\n", "\\n"))
