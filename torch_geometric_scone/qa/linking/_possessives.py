r"""Rewords possessives, so that a question reads from its answer to a name."""

import re

from ..text import BRACKETED, Sentence, Word
from ._names import NameIndex

_MAX_WORDS = 3
_SUPPORT = ('do', 'does', 'did')


def unchained(text: str, names: NameIndex) -> str:
    r"""Turns "Ada's manager's phone" into "phone of manager of Ada"."""
    if not re.search(r"['’]s\b", text):
        return text
    sentence = Sentence(text, keeps_order=True)
    words, matches = sentence.words, names.whole_matches(sentence)
    marks = [
        at
        for at, word in enumerate(words)
        if word.text == 's'
        and text[word.start - 1] in "'’"
        and not any(m.start < at < m.end for m in matches)
    ]
    brackets = {
        match.end(): match.start() for match in BRACKETED.finditer(text)
    }
    for mark in marks:
        end = len(text[: words[mark].start - 1].rstrip())
        starts = [words[m.start].start for m in matches if m.end == mark]
        start = brackets.get(end, min(starts, default=None))
        if start is None or words[mark - 1].tag in ('grammar', 'light'):
            continue
        parts, at, last = [text[start:end]], mark, end
        is_supported = any(word.text in _SUPPORT for word in words[:mark])
        while at in marks and (
            size := _noun_size(words, at + 1, is_supported)
        ):
            parts.append(sentence.typed(at + 1, at + 1 + size))
            at += 1 + size
            last = words[at - 1].end
        if len(parts) > 1:
            return text[:start] + ' of '.join(parts[::-1]) + text[last:]
    return text


def _noun_size(words: list[Word], start: int, is_supported: bool) -> int:
    r"""Returns how many words the thing that is owned has. After "does", the
    last word may be a verb, as in "Where does Ada's boss live?"."""
    size = 0
    for at, word in enumerate(words[start : start + _MAX_WORDS]):
        if at > 0 and (word.connector == 'comma' or word.tag == 'verb'):
            break
        if word.tag != 'grammar' or word.text == 'other':
            size = at + 1
        elif word.text != 'of':
            break
    following = words[start + size : start + size + 1]
    if following and following[0].text == 's':
        return size
    if is_supported:
        return min(
            size, 2 if words[start:] and words[start].text == 'other' else 1
        )
    return 0 if following and following[0].tag != 'grammar' else size
