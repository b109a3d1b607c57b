r"""English: words, names, numbers, and the pretrained encoder."""

from ._amounts import (
    Amount as Amount,
    amounts_in as amounts_in,
    unread as unread,
)
from ._encoder import TextEncoder as TextEncoder
from ._linker import Linker as Linker
from ._superlatives import (
    ANY_AMOUNT as ANY_AMOUNT,
    ANY_DATE as ANY_DATE,
    is_age as is_age,
    is_time as is_time,
    nouns_for as nouns_for,
    only_names as only_names,
    scales_for as scales_for,
    signs_in as signs_in,
    suggests as suggests,
)
from ._words import (
    ANYTHING as ANYTHING,
    BRACKETED as BRACKETED,
    FUNCTION_WORDS as FUNCTION_WORDS,
    WORD as WORD,
    Mention as Mention,
    attribute_text as attribute_text,
    entity_text as entity_text,
    is_membership as is_membership,
    masks as masks,
    relation_text as relation_text,
    replaced as replaced,
    words_of as words_of,
)
