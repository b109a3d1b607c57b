r"""The paths that may explain an ordinal question's answers.

Such a question has one answer, which many paths reach by chance. So its words
limit the search, and decide between the paths that do equally well.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ..._text import words_of
from .._settings import Settings
from ..retrieval import MAX_NUMBER_STEPS, LinkedQuestion, Path, PathFinder
from ..text import FUNCTION_WORDS, attribute_text, relation_text, suggests

# A hint outweighs the discount on two more hops, and a name a hint.
_NAMED_ATTRIBUTE, _HINTED_ATTRIBUTE, _NAMED_RELATION = 1.12, 1.08, 1.02
_STEM = 4


def sorted_paths(
    index: PathFinder,
    topic: tuple[int, ...],
    answers: np.ndarray,
    settings: Settings,
    signs: list[int],
) -> Iterator[tuple[Path, np.ndarray]]:
    r"""Yields each path that reaches an answer, and all its ends. It has at
    most one number step for each of the ``signs``, in that direction."""
    is_answer = np.zeros(index.graph.num_nodes, bool)
    is_answer[answers] = True
    prefixes: list[tuple[Path, np.ndarray, list[int]]] = [
        ((), index.start(topic), signs)
    ]
    for path, ends, unused in prefixes:
        num_hops = len(index.hops(path))
        if path and is_answer[ends].any():
            yield path, ends
        if num_hops < settings.max_hops and (
            not path or len(ends) <= settings.max_frontier
        ):
            for relation in index.facts.relations_of(ends).tolist():
                reached = index.step(ends, relation, topic)
                is_last = num_hops + 1 == settings.max_hops
                if is_answer[reached].any() if is_last else len(reached):
                    prefixes.append(((*path, relation), reached, unused))
        if not path or index.is_number(path[-1]):
            continue
        for step in index.number_steps(ends).tolist():
            sign = 1 if index.attribute_of(step)[1] else -1
            used = next((s for s in (sign, 0) if s in unused), None)
            if used is not None and len(path) - num_hops < MAX_NUMBER_STEPS:
                at = unused.index(used)
                best = index.step(ends, step, topic)
                left = unused[:at] + unused[at + 1 :]
                prefixes.append(((*path, step), best, left))


def fitness(
    index: PathFinder,
    question: LinkedQuestion,
    topic: tuple[int, ...],
    path: Path,
) -> float:
    r"""A little over 1 for each step that the question's words suggest."""
    stems, factor = [word[:_STEM] for word in words_of(question.text)], 1.0
    for step, ends in zip(path, index.frontiers(topic, path), strict=False):
        if index.is_number(step):
            label = attribute_text(index.graph, index.attribute_of(step)[0])
            rivals = index.attribute_texts(ends) - {label}
            if len(ends) == 1:
                continue
            if _is_named(label, rivals, stems):
                factor *= _NAMED_ATTRIBUTE
            elif suggests(question.wording, label, rivals):
                factor *= _HINTED_ATTRIBUTE
        else:
            words = set(words_of(relation_text(index.graph, step)))
            if {word[:_STEM] for word in words - FUNCTION_WORDS} <= {*stems}:
                factor *= _NAMED_RELATION
    return factor


def _is_named(attribute: str, rivals: set[str], stems: list[str]) -> bool:
    r"""In "population density", only the density is."""
    others = {rival[:_STEM] for rival in rivals}
    return any(
        stem == attribute[:_STEM] and following not in others
        for stem, following in pairwise([*stems, ''])
    )
