"""SQL for what a lab's result says, whether it is a number, a bound or a word."""

# `abnormal` gives no side. The last three wait for the training patients' limits: a value, or a bound on one.
FLAGS = ("low", "normal", "high", "abnormal", "unrated", "below", "above")

# The only text in a result that reaches a token as it is. Anything else may be a remark about the patient.
WORDS = (
    *("positive", "negative", "reactive", "nonreactive", "non-reactive", "detected", "not detected"),
    *("present", "absent", "trace", "equivocal", "indeterminate", "high", "low", "normal", "abnormal"),
    *("yes", "no", "immune", "not immune", "borderline", "inconclusive", "elevated"),
)
SPELLINGS = {
    "positive": ("pos", "+", "+ve"),
    "negative": ("neg", "-ve"),
    "nonreactive": ("non reactive", "not reactive"),
    "not detected": ("none detected", "undetected", "undetectable", "not-detected"),
    "not immune": ("nonimmune", "non-immune"),
}
SIGN = r"^(<=?|>=?|≤|≥|(?:less|greater|more) than)\s*"
# The number may be followed by its unit, but not by more digits, as in the titre >1:640 or in >1,000.
BOUND = SIGN + r"(-?\d*\.?\d+(?:e[-+]?\d+)?)(?:\.?(?:\s|$)|[a-df-zµ%/])"


def range_flag(value: str, low: str, high: str, otherwise: str, comparator: str = "NULL") -> str:
    """A flag by the reference range, or `otherwise` without one. A bound that straddles a limit has none."""
    unranged = f"coalesce({low}, {high}) IS NULL"
    exact = f"""CASE WHEN {value} < {low} THEN 'low' WHEN {value} > {high} THEN 'high'
        WHEN {value} IS NULL OR {unranged} THEN {otherwise} ELSE 'normal' END"""
    above = f"""CASE WHEN {value} >= {high} THEN 'high' WHEN {value} >= {low} AND {high} IS NULL THEN 'normal'
        WHEN {otherwise} = 'unrated' THEN if({unranged}, 'above', NULL) ELSE {otherwise} END"""
    # No result is below zero, so a range that starts there has no lower limit.
    below = f"""CASE WHEN {value} <= {low} AND {low} > 0 THEN 'low'
        WHEN {value} <= {high} AND coalesce({low}, 0) = 0 THEN 'normal'
        WHEN {otherwise} = 'unrated' THEN if({unranged}, 'below', NULL) ELSE {otherwise} END"""
    return f"CASE left({comparator}::TEXT, 1) WHEN '>' THEN {above} WHEN '<' THEN {below} ELSE {exact} END"


def comparator_in(text: str) -> str:
    """< or >, if the text is a bound such as <0.01."""
    return f"""CASE WHEN {text} < '<' OR NOT regexp_matches({text}, '{SIGN}[-.0-9]', 'i') THEN NULL
        WHEN left({text}, 1) IN ('<', '≤', 'l', 'L') THEN '<' WHEN {text} IS NOT NULL THEN '>' END"""


def number_or_bound(number: str, text: str) -> str:
    return f"coalesce({number}, try_cast(regexp_extract({text}, '{BOUND}', 2, 'i') AS DOUBLE))"


def word_in(text: str, number: str) -> str:
    """The one of WORDS that the text of a result without a number is."""
    word = f"lower(rtrim({text}, '.*'))"
    respelled = " ".join(f"WHEN {word} IN {others} THEN '{usual}'" for usual, others in SPELLINGS.items())
    return f"CASE WHEN {number} IS NOT NULL THEN NULL WHEN {word} IN {WORDS} THEN {word} {respelled} END"
