"""A PostgreSQL server of the tests' own, which listens only on a socket in its private folder."""

import os
import pwd
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg

PASSWORD = "s3cret/p@ss"  # Of the user `reader`, who may read everything.


@dataclass(frozen=True)
class Server:
    folder: Path

    def url(self, user="reader", driver="postgresql"):
        return f"{driver}://{user}@/postgres?host={self.folder}&port=5432"

    def connect(self):
        return psycopg.connect(host=str(self.folder), port=5432, user="admin", dbname="postgres", autocommit=True)

    def load(self, schema, files):
        """CSV files as tables, with the types that OMOP's DDL gives such columns."""
        with self.connect() as connection:
            connection.execute(f'DROP SCHEMA IF EXISTS "{schema}" CASCADE; CREATE SCHEMA "{schema}"')
            for path in files:
                with path.open("rb") as file:
                    header = file.readline().decode().strip().split(",")
                    columns = ", ".join(f'"{column}" {column_type(column.lower())}' for column in header)
                    connection.execute(f'CREATE TABLE "{schema}"."{path.stem}" ({columns})')
                    with connection.cursor().copy(f'COPY "{schema}"."{path.stem}" FROM STDIN (FORMAT csv)') as copy:
                        while block := file.read(1 << 20):
                            copy.write(block)


def column_type(name):
    if name.endswith("_id") and name not in ("vocabulary_id", "domain_id", "relationship_id"):
        return "bigint"
    endings = {"_date": "date", "_datetime": "timestamp", "_number": "numeric", "_low": "numeric", "_high": "numeric"}
    return next((kind for ending, kind in endings.items() if name.endswith(ending)), "text")


def programs():
    """Debian keeps them off the PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


@contextmanager
def server():
    # The server refuses to run as root, and a socket's path must be short, so pytest's own folders will not do.
    owner = pwd.getpwnam("nobody") if os.getuid() == 0 else None
    identity = {"user": owner.pw_uid, "group": owner.pw_gid, "extra_groups": []} if owner else {}
    with tempfile.TemporaryDirectory(prefix="pg", dir="/tmp") as name:
        folder = Path(name)
        if owner:
            os.chown(folder, owner.pw_uid, owner.pw_gid)

        def run(program, *arguments):
            command = [programs() / program, "-D", folder / "data", *arguments]
            environment = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
            subprocess.run(command, cwd=folder, env=environment, check=True, stdout=subprocess.DEVNULL, **identity)

        run("initdb", "--no-sync", "--username=admin", "--auth=trust", "--encoding=UTF8", "--locale=C")
        (folder / "data/pg_hba.conf").write_text("local all admin trust\nlocal all all scram-sha-256\n")
        run("pg_ctl", "start", "-l", folder / "log", "-o", f"-k {folder} -p 5432 -c listen_addresses='' -c fsync=off")
        try:
            with Server(folder).connect() as connection:
                connection.execute(f"CREATE USER reader PASSWORD '{PASSWORD}' IN ROLE pg_read_all_data")
            yield Server(folder)
        finally:
            run("pg_ctl", "stop", "--mode=immediate")
