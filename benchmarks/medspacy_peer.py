"""medspaCy's ConText for notes.py. It needs numpy 1, so it runs in an environment of its own.

Reads a language, more rules, and a list of [text, spans] as JSON.
Writes whether each span is negated, and the CPU seconds taken.
"""

import json
import sys
import time

import medspacy
from loguru import logger
from medspacy.context import ConTextRule
from spacy.util import filter_spans

logger.remove()
language, rules, texts = json.load(sys.stdin)
nlp = medspacy.load(
    language_code=language, medspacy_enable=["medspacy_tokenizer", "medspacy_pyrush", "medspacy_context"]
)
context = nlp.get_pipe("medspacy_context")
context.add([ConTextRule(cue, "NEGATED_EXISTENCE", direction=direction) for cue, direction in rules])
began, negated = time.process_time(), []
for text, places in texts:
    doc = nlp(text, disable=["medspacy_context"])
    spans = [doc.char_span(start, end, "FINDING", alignment_mode="expand") for start, end in places]
    doc.ents = filter_spans([span for span in spans if span])
    denied = {entity.start for entity in context(doc).ents if entity._.is_negated}
    negated += [bool(span) and span.start in denied for span in spans]
json.dump({"negated": negated, "seconds": time.process_time() - began}, sys.stdout)
