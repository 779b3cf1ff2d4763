"""From flattened resources to tables of events: one version of each resource, with its references followed."""

from pathlib import Path

import pyarrow as pa

from phenomix.records.database import quoted
from phenomix.sources.fhir.attachments import ELSEWHERE
from phenomix.sources.fhir.flatten import Flattening
from phenomix.sources.fhir.resources import RESOURCES

# Exports overlap when one is taken since an earlier date, and a server may repeat a resource within one.
# The rows of a panel share an id too, but they also share their line.
LATEST = """
    CREATE TABLE outdated_{kind} AS
    SELECT file, line FROM (
        SELECT DISTINCT id, updated, file, line FROM raw_{kind} WHERE hash(id) IN (
            SELECT hash(id) FROM raw_{kind} WHERE id IS NOT NULL GROUP BY ALL
            HAVING min(file::BIGINT << 40 | line) < max(file::BIGINT << 40 | line)))
    QUALIFY row_number() OVER (PARTITION BY id ORDER BY try_cast(updated AS TIMESTAMPTZ) DESC, file DESC, line DESC) > 1
    UNION SELECT file, line FROM raw_{kind} SEMI JOIN deleted ON deleted.type = '{kind}' AND deleted.id = raw_{kind}.id;
    CREATE VIEW "{kind}" AS FROM raw_{kind} ANTI JOIN outdated_{kind} USING (file, line)"""
DELETED = """
    CREATE TABLE deleted AS SELECT split_part(url, '/', -2) AS type, split_part(url, '/', -1) AS id
    FROM (SELECT unnest(deleted) AS url FROM raw_Bundle)"""
# A merged record points to the one that replaced it, perhaps through others. An identifier counts if only one has it.
ALIASES = """
    CREATE TABLE aliases AS
    WITH RECURSIVE merges AS (SELECT id, successor FROM Patient WHERE successor IN (SELECT id FROM Patient)),
    merged AS (
        SELECT id AS alias, successor AS id FROM merges
        UNION SELECT alias, successor FROM merged JOIN merges USING (id)),
    survivors AS (FROM merged WHERE id NOT IN (SELECT id FROM merges)),
    identified AS (
        SELECT (i->>'system') || '|' || (i->>'value') AS alias, coalesce(s.id, p.id) AS id
        FROM (SELECT id, unnest(items(identifiers)) AS i FROM Patient) p LEFT JOIN survivors s ON s.alias = p.id)
    FROM survivors UNION ALL SELECT alias, min(id) FROM identified GROUP BY alias HAVING min(id) = max(id)"""
INGREDIENTS = """
    SELECT id, i->>'itemCodeableConcept' AS code, target(i->>'$.itemReference.reference', 'Medication') AS item
    FROM (SELECT id, unnest(items(ingredients)) AS i FROM Medication WHERE code IS NULL)
    WHERE (i->>'isActive') IS DISTINCT FROM 'false'"""
DRUGS = """
    CREATE TABLE drugs AS SELECT id AS medication, code FROM Medication WHERE code IS NOT NULL
    UNION ALL SELECT i.id, coalesce(i.code, m.code) FROM ingredients i LEFT JOIN Medication m ON m.id = i.item"""


def _with_drugs(kind: str) -> str:
    return f"SELECT r.* REPLACE (coalesce(d.code, r.code) AS code) FROM {kind} r LEFT JOIN drugs d USING (medication)"


def _with_text(kind: str, otherwise: str = "NULL") -> str:
    return f"""
        SELECT r.* EXCLUDE (text, unreadable), coalesce(r.text, b.text, {otherwise}) AS text,
            CASE WHEN coalesce(r.text, b.text, {otherwise}) IS NULL
                THEN coalesce(nullif(b.unreadable, {quoted(ELSEWHERE)}), r.unreadable) END AS unreadable
        FROM {kind} r LEFT JOIN "Binary" b ON b.id = target(r.link, 'Binary')"""


TABLES = {
    "Encounter": "SELECT * EXCLUDE (conditions), id AS encounter FROM Encounter",
    # Either of a Condition and its Encounter may name the other.
    "Condition": """
        SELECT c.* REPLACE (coalesce(c.encounter, e.encounter) AS encounter) FROM Condition c LEFT JOIN (
            SELECT condition, first(id ORDER BY time, id) AS encounter
            FROM (SELECT id, time, unnest(conditions) AS condition FROM Encounter WHERE dropped IS NULL) GROUP BY ALL
        ) e ON e.condition = c.id""",
    "Observation": "FROM Observation",
    **{kind: _with_drugs(kind) for kind in RESOURCES if "medication" in RESOURCES[kind]},
    "Procedure": "FROM Procedure",
    "DocumentReference": f"""
        SELECT * EXCLUDE (replaces) REPLACE (coalesce(dropped, unreadable, CASE WHEN id IN (
            SELECT unnest(replaces) FROM DocumentReference WHERE dropped IS NULL
        ) THEN 'replaced by another document' END) AS dropped) FROM ({_with_text("DocumentReference")})""",
    # US Core has servers offer some notes as both types of resource.
    "DiagnosticReport": f"""
        SELECT * REPLACE (coalesce(dropped, unreadable, CASE WHEN text IS NOT NULL AND hash(patient, text) IN (
            SELECT hash(patient, text) FROM ({_with_text("DocumentReference")}) WHERE dropped IS NULL
        ) THEN 'also a DocumentReference' END) AS dropped) FROM ({_with_text("DiagnosticReport", "r.conclusion")})""",
    "DiagnosticReport.conclusionCode": "FROM findings",
}


def link(flat: Flattening) -> dict[str, Path]:
    """Write each table of events that has rows, and leave the views `Patient`, `Encounter` and `aliases`."""
    db = flat.db
    db.execute(DELETED)
    for kind in RESOURCES:
        db.execute(LATEST.format(kind=kind))
    db.execute(ALIASES)
    findings = "SELECT * EXCLUDE (text, conclusion), unnest(items(findings))::TEXT AS code FROM DiagnosticReport"
    for name, query in {"ingredients": INGREDIENTS, "findings": findings}.items():
        db.register(name, _numbered(flat, db.sql(query).to_arrow_table()))
    db.execute(DRUGS)
    written = {}
    for name, query in TABLES.items():
        path = flat.scratch / f"{name}.parquet"
        rows = f"""
            SELECT t.* EXCLUDE (id, updated, file, line, patient), coalesce(a.id, patient) AS subject
            FROM ({query}) t LEFT JOIN aliases a ON a.alias = t.patient"""
        copy = f"COPY ({rows}) TO {quoted(path)} (COMPRESSION lz4, ROW_GROUP_SIZE_BYTES '32MB')"
        [(n_rows,)] = db.execute(copy).fetchall()
        if n_rows:
            written[name] = path
    return written


def _numbered(flat: Flattening, rows: pa.Table) -> pa.Table:
    return rows.set_column(rows.column_names.index("code"), "code", flat.numbered(rows["code"]))
