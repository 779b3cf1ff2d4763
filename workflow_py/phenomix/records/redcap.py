"""REDCap's exports, in which a box that nobody has looked at is the same 0 as one that a reviewer left unticked.

Each form's fields are followed by its status: 0 or Incomplete until someone says otherwise, 1 or Unverified, and
2 or Complete. A record has a row for each event and each repeat of a form.
"""

import logging
import re

import pandas as pd

from phenomix.io.tables import is_answer, key, name_of, refuse

log = logging.getLogger(__name__)

CHECKBOX = r"___|\(choice="
STATUS = r"(.+[_ -]complete|complete\?(\.\d+)?)"
OWN_COLUMNS = r"record[_ ]id|redcap[_ ].*|.+[_ ]timestamp|event name|repeat (instrument|instance)|data access group"
STATUSES = {"0": False, "incomplete": False, "1": True, "unverified": True, "2": True, "complete": True}
TICKS = {"checked": "1", "unchecked": "0"}


def answered_forms(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The table with a form's answers blank unless it was filled in, and the names of REDCap's own columns.

    Any other table comes back as it is.
    """
    boxes = [name for name in table if _is_box(name)]
    own = [name for name in table if re.fullmatch(OWN_COLUMNS, name, re.IGNORECASE)]
    statuses = [name for name in table if _is_status(table, name, certain=bool(boxes or own))]
    if not (boxes or own or statuses):
        return table, []
    table = table.assign(**{name: table[name].str.lower().replace(TICKS) for name in boxes})
    fields = [name for name in table if name not in ("patient_id", *own, *statuses)]
    if not statuses:
        _require_signs_of_reading(table, boxes, fields)
    names = list(table.columns)
    for status in statuses:
        form = [name for name in fields if names.index(name) < names.index(status)]
        fields = fields[len(form) :]
        table = _blank_if_incomplete(table, status, form + [n for n in fields if n in boxes and status == statuses[-1]])
    return _one_row_each(table, [*own, *statuses]), [*own, *statuses]


def _is_status(table: pd.DataFrame, name: str, certain: bool) -> bool:
    """Unless the table is `certain` to be REDCap's, a heart_block_complete of 0 and 1 is a condition."""
    if not re.fullmatch(STATUS, name, re.IGNORECASE):
        return False
    words = set(_words(table[name]).dropna())
    named = re.search("review|form|chart|abstract|adjudic", name, re.IGNORECASE)
    return words <= STATUSES.keys() and bool(certain or named or words - {"0", "1"})


def _words(cells: pd.Series) -> pd.Series:
    return cells.astype("string").str.lower().str.removesuffix(".0")


def _filled(table: pd.DataFrame, fields: list[str]) -> pd.DataFrame:
    """Which cells somebody must have touched."""
    touched = {name: table[name].notna() & ~(_words(table[name]).isin(["0"]) & _is_box(name)) for name in fields}
    return pd.DataFrame(touched, table.index)


def _is_box(name: str) -> bool:
    return bool(re.search(CHECKBOX, name))


def _require_signs_of_reading(table: pd.DataFrame, boxes: list[str], fields: list[str]) -> None:
    if boxes and table[boxes].notna().all(axis=None):  # Blanks show that somebody has marked the unread charts.
        answers = [name for name in fields if table[name].dropna().map(is_answer).all()]
        refuse(
            table,
            ~_filled(table, answers).any(axis=1),
            f"{boxes[0]!r} is a REDCap checkbox, which is 0 whether the chart was read or not. Export the form's "
            "status column (FORM_complete) too or, if every chart here was read, give the column a plain name.",
        )


def _blank_if_incomplete(table: pd.DataFrame, status: str, form: list[str]) -> pd.DataFrame:
    """Keeping the ticks of an incomplete form and not its blanks would count its cases and lose its controls."""
    done = _words(table[status]).map(STATUSES).isin([True])
    begun = _filled(table, form).any(axis=1) & ~done
    if not done.any():
        problem = f"{status!r} says Incomplete in every row, so unticked boxes cannot be told from unread charts."
        refuse(table, begun & any(map(_is_box, form)), f"{problem} Mark the forms that were filled in as Complete.")
        return table if begun.any() else table.assign(**dict.fromkeys(form))  # This project does not use the status.
    if begun.any():
        message = "%s: %d forms have answers but %r says Incomplete, so they count as not read. The first is in row %d."
        log.warning(message, name_of(table), begun.sum(), status, begun.idxmax())
    return table.assign(**{name: table[name].where(done) for name in form})


def _one_row_each(table: pd.DataFrame, own: list[str]) -> pd.DataFrame:
    """Join the rows of each record's events and repeated forms, of which only one may have the patient's id."""
    if records := [name for name in own if key(name) == "recordid"]:
        of_record = table.groupby(records[0])["patient_id"].transform("first")
        table = table.assign(patient_id=table["patient_id"].fillna(of_record))
    if not any(re.search("event|repeat", name, re.IGNORECASE) for name in own):
        return table
    patients = table.drop(columns=own).groupby("patient_id", dropna=False)
    joined = table.assign(**patients.transform("first"))
    for name in joined.columns.drop(["patient_id", *own]):
        if table[name].dropna().map(is_answer).any():
            differs = table[name].notna() & (table[name] != joined[name])
            refuse(table, differs, f"{name!r} differs from an earlier row of this record. Export one event or repeat.")
    return joined[~joined["patient_id"].duplicated()]
