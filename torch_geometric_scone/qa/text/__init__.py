r"""English: words, sentences, quantities, and the pretrained encoder."""

from . import _lexicon as lexicon
from ._attribute_words import (
    is_age as is_age,
    is_code as is_code,
    is_event as is_event,
    is_time as is_time,
    nouns_for as nouns_for,
)
from ._cleaning import (
    MAX_LENGTH as MAX_LENGTH,
    MAX_TOPICS as MAX_TOPICS,
    Unanswerable as Unanswerable,
    cleaned as cleaned,
)
from ._encoder import TextEncoder as TextEncoder
from ._extra import extra as extra
from ._forms import (
    forms_of as forms_of,
    lemma_of as lemma_of,
    nouns_like as nouns_like,
    plural as plural,
    root_of as root_of,
    singular as singular,
)
from ._lexicon import (
    ANY_AMOUNT as ANY_AMOUNT,
    ANY_DATE as ANY_DATE,
    FUNCTION_WORDS as FUNCTION_WORDS,
    KINDS as KINDS,
)
from ._numerals import (
    NUMBER as NUMBER,
    NUMERAL as NUMERAL,
    UNIT as UNIT,
    values_of as values_of,
)
from ._quantities import (
    Extreme as Extreme,
    Grade as Grade,
    Quantity as Quantity,
    Test as Test,
    grades_of as grades_of,
    quantities as quantities,
    signed as signed,
)
from ._sentence import Sentence as Sentence, Word as Word
from ._superlatives import (
    only_names as only_names,
    scales_for as scales_for,
    signs_in as signs_in,
    suggests as suggests,
)
from ._words import (
    ANYTHING as ANYTHING,
    BRACKETED as BRACKETED,
    Mention as Mention,
    Span as Span,
    attribute_text as attribute_text,
    entity_text as entity_text,
    is_membership as is_membership,
    masks as masks,
    name_text as name_text,
    names_of as names_of,
    relation_text as relation_text,
    replaced as replaced,
    stems_of as stems_of,
)

__all__ = ['lexicon']
