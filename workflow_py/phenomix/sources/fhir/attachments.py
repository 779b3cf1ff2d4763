"""A note's text, out of the attachments of a DocumentReference or a DiagnosticReport."""

import base64
import json
import re
from typing import Any, NamedTuple

# A document's attachments are one text in several formats, so only the first of these that it has is read.
TEXT_TYPES = ("text/plain", "text/markdown", "text/html", "application/xhtml+xml", "text/rtf", "application/rtf")
NOT_TEXT = "not text, such as a PDF"
ELSEWHERE = "its text is not in the export"
UNDECODABLE = "not valid base64, or not in its stated encoding"


class Note(NamedTuple):
    text: str | None = None
    link: str | None = None  # The URL of an attachment that is not inline. It is never fetched.
    unreadable: str | None = None  # Why there is no text.


def read_note(attachments: str | None) -> Note:
    """From a JSON list of Attachments, of Binaries, or of DocumentReference.content."""
    listed = json.loads(attachments or "[]")
    found = [item.get("attachment", item) for item in listed if isinstance(item, dict)]
    readable = sorted((item for item in found if _media_type(item) in TEXT_TYPES), key=_preference)
    if not readable:
        return Note(unreadable=NOT_TEXT if found else None)
    if not (best := readable[0]).get("data"):
        return Note(link=best.get("url"), unreadable=ELSEWHERE)
    charset = re.search(r'charset="?([\w-]+)', str(best.get("contentType")), re.IGNORECASE)
    try:
        data = base64.b64decode("".join(str(best["data"]).split()), validate=True)
        return Note(data.decode(charset[1] if charset else "utf-8-sig"))
    except (ValueError, LookupError):
        return Note(unreadable=UNDECODABLE)


def _media_type(attachment: dict[str, Any]) -> str:
    return str(attachment.get("contentType", "text/plain")).partition(";")[0].strip().lower()


def _preference(attachment: dict[str, Any]) -> tuple[bool, int]:
    return not attachment.get("data"), TEXT_TYPES.index(_media_type(attachment))
