"""What is taken from each type of resource, by the element names and value sets of FHIR 4.0.1.

A column is SQL in which `$a.b[0]` stands for that element as text, or as JSON if it has parts. `code` is a whole
CodeableConcept, `dropped` is why a resource is no evidence, and `known` is when it reached the record.
"""

from typing import TypeAlias

Columns: TypeAlias = dict[str, str]

MACROS = r"""
    -- A reference may be relative, absolute, versioned, a UUID's URN, or a search by identifier.
    CREATE MACRO target(reference, type) AS CASE
        WHEN starts_with(reference, type || '/') AND NOT contains(reference, '/_history/')
            THEN reference[len(type) + 2:]
        WHEN starts_with(reference, type || '?identifier=') THEN url_decode(reference[len(type) + 13:])
        WHEN reference IS NOT NULL THEN nullif(regexp_extract(reference,
            '(?:^|^urn:uuid:|(?:^|/)' || type || '/)([^/:#?]+)(?:/_history/[^/]+)?$', 1), '') END;
    -- By the clock as written. A year or a month alone is its last day, so that nothing is known too early.
    -- What is no date becomes infinity, which is refused.
    CREATE MACRO moment(text) AS CASE WHEN text IS NOT NULL THEN coalesce(CASE
        WHEN strlen(text) = 4 THEN try_cast(text || '-12-31' AS TIMESTAMP)
        WHEN strlen(text) = 7 THEN last_day(try_cast(text || '-01' AS DATE))::TIMESTAMP
        WHEN text LIKE '____-%:60%' THEN try_cast(text[:16] || ':59' AS TIMESTAMP)
        WHEN text LIKE '____-%' THEN try_cast(text[:19] AS TIMESTAMP) END, 'infinity') END;
    -- A server stamps many instants in UTC, so one is put on the clock of the resource's own time.
    CREATE MACRO zone(text) AS CASE WHEN ends_with(text, 'Z') THEN 0 WHEN text[-6] IN ('+', '-') AND strlen(text) > 19
        THEN try_cast(text[-6] || '1' AS INT) * (60 * try_cast(text[-5:-4] AS INT) + try_cast(text[-2:] AS INT)) END;
    CREATE MACRO moment_by(text, own) AS CASE WHEN suffix(text, own[-6:]) THEN moment(text)
        ELSE moment(text) + to_minutes(coalesce(zone(own) - zone(text), 0)) END;
    CREATE MACRO says(concept, word) AS coalesce(contains(concept, '"' || word || '"') OR concept = word, false);
    CREATE MACRO free_text(words) AS CASE WHEN words IS NOT NULL THEN json_object('text', words)::TEXT END;
    CREATE MACRO items(list) AS json_extract(list, '$[*]');
"""


# A modifier extension may reverse what a resource means, and the specification forbids ignoring one.
MODIFIED = "$modifierExtension[0] IS NOT NULL"


def _dropped(*statuses: str, **others: str) -> str:
    """With these `statuses`, or for `others`: each a reason and its test."""
    listed = ", ".join(f"'{status}'" for status in ("entered-in-error", *statuses))
    reasons = "".join(f"WHEN {test} THEN '{why.replace('_', ' ')}' " for why, test in others.items())
    return f"""CASE WHEN $status IN ({listed}) THEN replace($status, '-', ' ') {reasons}
        WHEN {MODIFIED} THEN 'has a modifier extension' END"""


IDENTITY = {"id": "$id", "updated": "$meta.lastUpdated"}
EVENT = {
    "patient": """coalesce(target($subject.reference, 'Patient'),
        $subject.identifier.system || '|' || $subject.identifier.value)""",
    "encounter": "target($encounter.reference, 'Encounter')",
}
EFFECTIVE = "moment(coalesce($effectiveDateTime, $effectivePeriod.start, $effectivePeriod.end))"
ISSUED = "moment_by(coalesce($issued, $effectivePeriod.end), coalesce($effectiveDateTime, $effectivePeriod.start))"
DRUG = {
    "code": """coalesce($medicationCodeableConcept, CASE WHEN starts_with($medicationReference.reference, '#') THEN [
        coalesce(m->>'code', m->>'$.ingredient[0].itemCodeableConcept') FOR m IN items($contained)
        IF '#' || (m->>'id') = $medicationReference.reference][1] END, free_text($medicationReference.display))""",
    "medication": "target($medicationReference.reference, 'Medication')",
}
FAMILY = "CASE WHEN regexp_matches($category, '[Ff]amily.[Hh]istory') THEN 'family history' END"
IN_CONTEXT = {"encounter": "target($context.reference, 'Encounter')"}

# Only one range that is the normal one, in the value's own unit, says what is high or low for this patient.
USABLE_RANGE = """$referenceRange[1] IS NULL AND coalesce($referenceRange[0].type.coding[0].code, 'normal') = 'normal'
    AND coalesce(lower(coalesce($referenceRange[0].high.unit, $referenceRange[0].low.unit))
        = lower($valueQuantity.unit), true)"""
RESULT = {  # Of an Observation, or of one of its components.
    "code": "$code",
    "value": "try_cast(coalesce($valueQuantity.value, $valueInteger) AS DOUBLE)",
    "comparator": "$valueQuantity.comparator",
    "unit": "coalesce($valueQuantity.code, $valueQuantity.unit)",
    "low": f"CASE WHEN {USABLE_RANGE} THEN try_cast($referenceRange[0].low.value AS DOUBLE) END",
    "high": f"CASE WHEN {USABLE_RANGE} THEN try_cast($referenceRange[0].high.value AS DOUBLE) END",
    "interpretation": "$interpretation[0].coding[0].code",
    "answer": """coalesce($valueCodeableConcept.coding[0].display, $valueCodeableConcept.coding[0].code,
        CASE $valueBoolean WHEN 'true' THEN 'yes' WHEN 'false' THEN 'no' END,
        $valueRatio.numerator.value || ':' || $valueRatio.denominator.value)""",
    "words": "coalesce($valueString, $valueCodeableConcept.text)",  # Free text, unlike an answer.
    "absent": "$dataAbsentReason IS NOT NULL",
}

RESOURCES: dict[str, Columns] = {
    "Patient": {
        "sex": "$gender",
        "birth_date": "moment(left($birthDate || '-01-01', 10))",
        "identifiers": "$identifier",
        "successor": """[target(l->>'$.other.reference', 'Patient') FOR l IN items($link)
            IF (l->>'type') = 'replaced-by'][1]""",
    },
    "Encounter": {
        "patient": EVENT["patient"],
        "code": "coalesce('{\"coding\":[' || $class || ']}', $type[0])",
        "time": "moment($period.start)",
        # Many systems give a visit to a clinic only its start.
        "ended": """moment(coalesce($period.end,
            CASE WHEN $status = 'finished' AND $class.code NOT IN ('IMP', 'ACUTE', 'NONAC') THEN $period.start END))""",
        "conditions": "[target(d->>'$.condition.reference', 'Condition') FOR d IN items($diagnosis)]",
        "dropped": _dropped("cancelled", "planned"),
    },
    "Condition": {
        **EVENT,
        # A diagnosis that cannot be read stays, so that its patient is not taken for a control.
        "code": f"""CASE WHEN {MODIFIED} THEN free_text('condition with a modifier extension')
            ELSE coalesce($code, free_text('condition without a code')) END""",
        "time": "least(moment(coalesce($onsetDateTime, $onsetPeriod.start, $onsetPeriod.end)), moment($recordedDate))",
        "known": "moment($recordedDate)",
        # Without a date of recording, only its encounter tells when it was known.
        "billed": "says($category, 'encounter-diagnosis') OR $recordedDate IS NULL",
        "doubt": f"""CASE WHEN says($verificationStatus, 'unconfirmed') OR says($verificationStatus, 'provisional')
            OR says($verificationStatus, 'differential') THEN 'suspected' ELSE {FAMILY} END""",
        "dropped": """CASE WHEN says($verificationStatus, 'entered-in-error') THEN 'entered in error'
            WHEN says($verificationStatus, 'refuted') THEN 'refuted' END""",
    },
    "Observation": {
        **EVENT,
        **RESULT,
        "time": """moment(coalesce($effectiveDateTime, $effectiveInstant, $effectivePeriod.start, $effectivePeriod.end,
            $effectiveTiming.event[0], $issued))""",
        "known": ISSUED,
        "doubt": FAMILY,
        "measured": "says($category, 'laboratory') OR says($category, 'vital-signs')",
        "components": "$component",
        "dropped": _dropped(
            "cancelled", "registered", about_someone_else="contains($focus[0].reference, 'RelatedPerson/')"
        ),
    },
    "Medication": {
        # Some exports give a drug's name only as an identifier, beside a code without a display.
        "code": """CASE WHEN $code IS NOT NULL THEN json_merge_patch($code, json_object('name',
            [i->>'value' FOR i IN items($identifier) IF ends_with(i->>'system', 'name')][1]))::TEXT END""",
        "ingredients": "$ingredient",
    },
    "MedicationRequest": {
        **EVENT,
        **DRUG,
        "time": """moment(coalesce($authoredOn, $dosageInstruction[0].timing.repeat.boundsPeriod.start,
            $dispenseRequest.validityPeriod.start))""",
        "dropped": _dropped(
            "cancelled",
            "draft",
            an_order_not_to_give="$doNotPerform = 'true'",
            only_proposed="$intent IN ('proposal', 'option')",
        ),
    },
    "MedicationAdministration": {**EVENT, **IN_CONTEXT, **DRUG, "time": EFFECTIVE, "dropped": _dropped("not-done")},
    "MedicationStatement": {
        **EVENT,
        **IN_CONTEXT,
        **DRUG,
        "time": f"coalesce({EFFECTIVE}, moment($dateAsserted))",
        "known": "moment($dateAsserted)",
        "dropped": _dropped("not-taken", "intended"),
    },
    "Procedure": {
        **EVENT,
        "code": "$code",
        "time": "moment(coalesce($performedDateTime, $performedPeriod.start, $performedPeriod.end))",
        "dropped": _dropped("not-done", "preparation"),
    },
    # "superseded" alone drops nothing: some systems say it of every note but a patient's latest.
    "DocumentReference": {
        **EVENT,
        "encounter": "target($context.encounter[0].reference, 'Encounter')",
        "time": "moment(coalesce($context.period.start, $content[0].attachment.creation, $date))",
        "known": """moment_by(coalesce($date, $content[0].attachment.creation, $context.period.end),
            $context.period.start)""",
        "attachments": "$content",
        "replaces": """[target(r->>'$.target.reference', 'DocumentReference') FOR r IN items($relatesTo)
            IF (r->>'code') = 'replaces']""",
        "dropped": _dropped(entered_in_error="$docStatus = 'entered-in-error'"),
    },
    "DiagnosticReport": {
        **EVENT,
        "time": f"coalesce({EFFECTIVE}, moment($issued))",
        "known": ISSUED,
        "attachments": "$presentedForm",
        "conclusion": "$conclusion",
        "findings": "$conclusionCode",
        "dropped": _dropped("cancelled", "registered"),
    },
    "Binary": {
        "attachments": """json_array(json_object('contentType', $contentType,
            'data', CASE WHEN regexp_matches($contentType, '^text/|html|rtf') THEN $data END))::TEXT"""
    },
    # An export of changes lists what has been deleted in Bundles.
    "Bundle": {
        "deleted": "[e->>'$.request.url' FOR e IN items($entry) IF (e->>'$.request.method') = 'DELETE']",
        "filled": "$entry[0].resource.resourceType IS NOT NULL",
    },
}
