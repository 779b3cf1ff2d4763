"""Opening the database that a user names: read-only, and without ever repeating the password."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from phenomix.io.errors import InputError

PASSWORD_VARIABLE = "PHENOMIX_DB_PASSWORD"
# By dialect, what makes the database itself refuse a write. Elsewhere we rely on sending nothing but SELECT.
READ_ONLY = {
    "sqlite": "PRAGMA query_only = ON",
    "postgresql": "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
    "mysql": "START TRANSACTION READ ONLY",
    "mariadb": "START TRANSACTION READ ONLY",
    "oracle": "SET TRANSACTION READ ONLY",
}


def parse_url(text: str) -> sa.URL:
    """No message quotes `text`: where it is mistyped, any part of it may be the password."""
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        raise InputError("The database's URL is not like postgresql://user@host:5432/name or sqlite:///file.") from None
    if url.password is not None and "@" in text.split(":", 2)[2].partition("@")[2]:
        raise InputError(f"The URL has a second @. Write it as %40, or put the password in {PASSWORD_VARIABLE}.")
    if url.drivername in ("postgresql", "postgres"):
        url = url.set(drivername="postgresql+psycopg")  # The driver that comes with phenomix.
    if url.get_backend_name() in ("sqlite", "duckdb"):
        if not Path(url.database or "").is_file():  # Connecting would make an empty one.
            raise InputError(f"There is no file {url.database or ''}. A path from the root takes four slashes.")
    elif url.password is None and os.environ.get(PASSWORD_VARIABLE):
        url = url.set(password=os.environ[PASSWORD_VARIABLE])
    return url


def public_name(url: sa.URL) -> str:
    """Without the user, the password, and the options, which may hold another secret."""
    return f"{url.get_backend_name()}://{url.host or ''}/{url.database or ''}"


def create_engine(url: sa.URL) -> sa.Engine:
    backend = url.get_backend_name()
    arguments: dict[str, Any] = {}
    if backend == "sqlite":
        url = url.set(database=Path(url.database or "").resolve().as_uri(), query={"mode": "ro", "uri": "true"})
    elif backend == "duckdb":
        arguments = {"read_only": True}
    elif url.drivername == "postgresql+psycopg":
        arguments = {"client_encoding": "utf8", "fallback_application_name": "phenomix"}
    try:
        return sa.create_engine(url, connect_args=arguments, poolclass=sa.NullPool, hide_parameters=True)
    except (ImportError, sa.exc.NoSuchModuleError) as error:
        package = f"its driver, {error.name}" if isinstance(error, ImportError) else "its SQLAlchemy dialect"
        raise InputError(f"To read a {url.drivername} database, install {package}, with pip.") from None
    except (sa.exc.ArgumentError, ValueError, TypeError):
        raise InputError(f"The driver does not understand the options in the URL of {public_name(url)}.") from None


@contextmanager
def read_only(engine: sa.Engine) -> Iterator[sa.Connection]:
    """A connection in a transaction that is never committed."""
    try:
        connection = engine.connect()
    except (sa.exc.DBAPIError, TypeError) as error:
        cause = _without_secrets(str(getattr(error, "orig", error)), engine.url).strip().partition("\n")[0]
        raise InputError(
            f"Cannot connect to the database: {cause.rstrip('.')}. Check the URL, and give any password in "
            f"{PASSWORD_VARIABLE} or the driver's own file."
        ) from None
    try:
        if statement := READ_ONLY.get(engine.dialect.name):
            connection.exec_driver_sql(statement)
        yield connection
    finally:
        connection.invalidate()  # Closes it at once, where a rollback would wait for a query or a lost server.


@contextmanager
def querying(what: str, engine: sa.Engine) -> Iterator[None]:
    """Word a failure. The database's own message may quote a patient's row, so only its kind is given."""
    try:
        yield
    except (sa.exc.SQLAlchemyError, engine.dialect.loaded_dbapi.Error) as error:
        cause = getattr(error, "orig", None) or error
        kind = getattr(cause, "sqlite_errorname", type(cause).__name__)
        raise InputError(
            f"The database stopped while {what} was being read ({kind}), and nothing was written. If the connection "
            "was lost, run the command again; otherwise check that this user may read it."
        ) from None


def _without_secrets(message: str, url: sa.URL) -> str:
    options = [
        value for name, values in url.normalized_query.items() if name not in ("host", "port") for value in values
    ]
    for secret in filter(None, [url.password, *options]):
        message = message.replace(secret, "***")
    return message
