"""A live database's tables, streamed through SQLAlchemy. Only the needed columns and patients leave the server."""

import logging
import re
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from phenomix.io.errors import InputError
from phenomix.io.readers import BLOCK_BYTES, Chunks, match_columns
from phenomix.io.tables import key, text
from phenomix.sources.connection import create_engine, parse_url, public_name, querying, read_only
from phenomix.sources.tables import Among

log = logging.getLogger(__name__)

PATIENT = "person_id"
VOCABULARY = ("concept", "concept_ancestor", "concept_relationship")
FIRST_ROWS, MOST_ROWS = 200, 50_000  # In a fetch, which starts small because rows may be long notes.
# Values in one IN list. Oracle allows 1,000, and SQL Server's planner gives up on some tens of thousands.
LONGEST_LIST = {"postgresql": 250_000, "sqlite": 250_000, "oracle": 1000}
USUAL_LONGEST_LIST = 10_000


@contextmanager
def open_database(url: str, schema: str | None = None, vocabulary_schema: str | None = None) -> Iterator["Database"]:
    address = parse_url(url)
    engine, name = create_engine(address), public_name(address)
    with querying(f"the list of tables of {name}", engine), read_only(engine) as connection, ExitStack() as queries:
        snapshot = None
        if engine.dialect.name == "postgresql":  # Every table is then read as it stood at this moment.
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
            snapshot = connection.exec_driver_sql("SELECT pg_export_snapshot()").scalar()
        inspector = sa.inspect(connection)
        schema = _spelled(inspector, schema)
        database = Database(
            name, inspector, schema, _spelled(inspector, vocabulary_schema) or schema, snapshot, queries
        )
        if not database.names(schema):
            raise InputError(f"{database} has no tables. {_schemas(inspector)}")
        if not database.find("concept"):
            log.warning("There is no table concept, so concepts have no names or codes. See --vocabulary-schema.")
        yield database


def _spelled(inspector: sa.Inspector, schema: str | None) -> str | None:
    """As the database spells it. One that it does not list, such as SQL Server's database.schema, stays as it is."""
    if schema is None or "." in schema or schema in (known := inspector.get_schema_names()):
        return schema
    for name in known:
        if name.lower() == schema.lower():
            return name
    raise InputError(f"The database has no schema {schema!r}. {_schemas(inspector)}")


def _schemas(inspector: sa.Inspector) -> str:
    names = [name for name in inspector.get_schema_names() if name != "information_schema"]
    return f"Give --schema one of: {', '.join(names[:20])}."


@dataclass
class Database:
    """A `Catalogue` of tables and views."""

    name: str
    inspector: sa.Inspector
    schema: str | None
    vocabulary_schema: str | None
    snapshot: str | None
    queries: ExitStack  # Those under way, to be closed before the database is.
    patients: Collection[str] | None = None  # If set, no other patient's rows are asked for.
    _names: dict[str | None, list[str]] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.name} (schema {self.schema or self.inspector.default_schema_name})"

    def names(self, schema: str | None) -> list[str]:
        if schema not in self._names:
            self._names[schema] = self.inspector.get_table_names(schema) + self.inspector.get_view_names(schema)
            if self.inspector.dialect.name in ("postgresql", "oracle"):
                self._names[schema] += self.inspector.get_materialized_view_names(schema)
            if self.inspector.dialect.name == "postgresql":
                self._names[schema] += self.inspector.get_foreign_table_names(schema)  # type: ignore[attr-defined]
        return self._names[schema]

    def find(self, name: str) -> list["DatabaseTable"]:
        schema = self.vocabulary_schema if name.lower() in VOCABULARY else self.schema
        found = [table for table in self.names(schema) if table.lower() == name.lower()]
        if len(found) > 1:
            raise InputError(f"{self} has both {found[0]} and {found[1]}. Name a schema with one of them.")
        return [DatabaseTable(self, schema, table) for table in found]

    def stream(self, query: sa.Select[Any]) -> Generator[pa.Table, None, None]:
        """Each query has a connection of its own, so that one can start while another is under way."""
        with read_only(self.inspector.engine) as connection:
            if self.snapshot:
                connection.exec_driver_sql(f"SET TRANSACTION SNAPSHOT '{self.snapshot}'")
                connection.exec_driver_sql("SET LOCAL DateStyle = ISO")
            yield from (_copied if connection.dialect.driver == "psycopg" else _fetched)(connection, query)


@dataclass(frozen=True)
class DatabaseTable:
    """A `Table`. Its rows are numbered in the order in which they arrive."""

    database: Database
    schema: str | None
    name: str

    def columns(self) -> list[str]:
        return list(self._types())

    def chunks(self, required: Sequence[str], optional: Sequence[str], among: Among | None) -> Chunks:
        done, database = 0, self.database
        with querying(self.name, database.inspector.engine):
            types = self._types()
            asked = match_columns(self.name, list(types), required, optional)
            chosen = {name: list(types)[at] for at, name in asked.items() if name in (*required, *optional)}
            query = sa.select(*(_selected(column, types[column]) for column in chosen.values()))
            queries = [query.select_from(sa.table(self.name, schema=self.schema))]
            for wanted, values in filter(None, [among, (PATIENT, database.patients)]):
                for column in (column for column in types if key(column) == key(wanted) and values is not None):
                    queries = [query.where(test) for query in queries for test in self._tests(column, values)]
            for query in queries:
                for chunk in database.queries.enter_context(closing(database.stream(query))):
                    yield done + 1 + np.arange(len(chunk)), chunk.rename_columns(list(chosen))
                    done += len(chunk)

    def _types(self) -> dict[str, Any]:
        return {
            column["name"]: column["type"] for column in self.database.inspector.get_columns(self.name, self.schema)
        }

    def _tests(self, column: str, values: Any) -> list[Any]:
        """Conditions that between them pass each of `values` once, in the column's own type so that an index serves."""
        kind = self._types()[column]
        words = sorted(set(values))
        whole = sorted(int(word) for word in words if re.fullmatch(r"0|-?[1-9][0-9]{0,18}", word))
        lists: list[tuple[Any, Any]] = [] if isinstance(kind, sa.String) else [(whole, sa.BigInteger())]
        if isinstance(kind, sa.String | sa.types.NullType):  # In SQLite a column need have no type.
            lists.append((words, sa.String()))
        size = LONGEST_LIST.get(self.database.inspector.dialect.name, USUAL_LONGEST_LIST)
        # Drivers allow only a few thousand parameters, so SQLAlchemy writes the values out, with its own escaping.
        return [
            sa.column(column).in_(sa.bindparam(None, items[at : at + size], kind, expanding=True, literal_execute=True))
            for items, kind in lists
            for at in range(0, len(items), size)
        ]


def _selected(name: str, kind: Any) -> Any:
    """A time with a zone comes as the database's own clock shows it."""
    zoned = getattr(kind, "timezone", False)
    return sa.cast(sa.column(name), sa.DateTime()).label(name) if zoned else sa.column(name)


def _copied(connection: sa.Connection, query: sa.Select[Any]) -> Iterator[pa.Table]:
    """PostgreSQL's COPY, parsed by Arrow. It makes no Python object of a cell, and so is five times as fast."""
    from pyarrow import csv

    names = [str(at) for at in range(len(query.selected_columns))]
    converting = csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))

    def parsed(block: bytearray) -> pa.Table:
        reading = csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block) + 1)
        return csv.read_csv(pa.py_buffer(block), reading, csv.ParseOptions(newlines_in_values=True), converting)

    compiled = query.compile(connection, compile_kwargs={"literal_binds": True, "render_postcompile": True})
    statement = str(compiled).replace("%%", "%")  # Doubled for the driver's parameters, of which COPY has none.
    cursor: Any = connection.connection.cursor()
    block = bytearray()
    with cursor.copy(f"COPY ({statement}) TO STDOUT (FORMAT csv)") as rows:
        for row in rows:
            block += row
            if len(block) > BLOCK_BYTES:
                yield parsed(block)
                block = bytearray()
    if block.strip():
        yield parsed(block)


def _fetched(connection: sa.Connection, query: sa.Select[Any]) -> Iterator[pa.Table]:
    """Any driver's rows, through a cursor on the server where it has one."""
    with connection.execute(query, execution_options={"stream_results": True}) as result:
        names, size = list(result.keys()), FIRST_ROWS
        while rows := result.fetchmany(size):
            columns = [_column(cells) for cells in zip(*rows, strict=True)]
            if connection.dialect.name == "sqlite":
                columns = [_sqlite_times(name, cells) for name, cells in zip(names, columns, strict=True)]
            yield (chunk := pa.table([text(cells) for cells in columns], names))
            size = int(np.clip(len(chunk) * BLOCK_BYTES // chunk.nbytes, 1, min(4 * size, MOST_ROWS)))


def _column(cells: Sequence[Any]) -> Any:
    try:
        return pa.array(cells)
    except (pa.ArrowException, OverflowError):  # Cells of several types, as SQLite allows.
        return pa.array([None if cell is None else str(cell) for cell in cells], pa.string())


def _sqlite_times(name: str, cells: Any) -> Any:
    """SQLite has no dates, and OHDSI's tools store them as seconds since 1970.

    A count of days, or 20240131, would be under a year's seconds throughout. Those are left to be read as they are.
    """
    numeric = pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type)
    if numeric and name.lower().endswith(("_date", "_datetime")) and 3e7 < pc.max(pc.abs(cells)).as_py() < 1e10:
        return pc.round(cells).cast(pa.int64()).cast(pa.timestamp("s"))
    return cells
