"""The words with which a record says that the patient is not known to have the disease that it names."""

import re

RELATIVE = r"(mother|father|sister|brother|sibling|parent|grand(mother|father|parent)|(first.degree )?relative)s?"
# For text in lower case with spaces for underscores, in Python and in DuckDB. The first that fits counts.
DOUBTS = {
    "family history": r"family[ -]*(medical |health )?(history|hx|h/o|member)|\bf(am)?[ -]?hx\b|\bfh\b|^family$"
    rf"|\b[mp]aternal (history|hx)|(^|\bin |\(){RELATIVE}(\W*$|:|.s (medical )?history| (has|had|with) )",
    "ruled out": r"ruled[ -]?out|refuted|exclu(ded|sion)|no (history|hx|known|evidence|sign)|entered.in.error|erroneous"
    r"|\bdenie[sd]|negated|negative for|not (present|found|detected)|(known|finding|definitely) absent"
    r"|^(no|false|absent|negative|deleted|cancell?ed)$",
    "suspected": r"suspect|suspicio|rule[ -]?out|\br/o\b|^ro$|question(able| of)|\bquery\b|^\?|\?$|possible|probable"
    r"|likely|presum(ed|ptive)|tentative|uncertain$|provisional|preliminary|working( diagnosis| dx|$)|differential"
    r"|unconfirmed|not confirmed|to be diagnosed|tested for|at risk|risk (of|for)\b|screening",
}


def doubt_in(*texts: str | None) -> str | None:
    """Which of DOUBTS these names or statuses express, if any."""
    plain = [text.lower().replace("_", " ") for text in texts if text]
    return next((doubt for doubt, words in DOUBTS.items() for text in plain if re.search(words, text)), None)


def words_of_doubt(text: str) -> str:
    """SQL for the part of a text that `doubt_in` would notice. The rest would make every row a code of its own."""
    return f"nullif(regexp_extract(replace(lower({text}), '_', ' '), '{'|'.join(DOUBTS.values())}'), '')"
