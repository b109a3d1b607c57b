import random
from typing import Any

import torch

from .._budget import Budget
from .._files import PathLike, remove_partial
from .._progress import say
from ..graph import KnowledgeGraph
from ..runs import Run, claimed
from ._answerer import Answerer
from ._metrics import totals
from ._questions import Question, Questions, as_questions
from ._settings import NUMBER_REASONERS, Settings
from ._storage import as_run, path_of, save
from ._trainer import Trainer, shares
from .models._embedkgqa import check_predictor
from .retrieval import (
    Corpus,
    Documents,
    LinkedQuestion,
    Passage,
    Retrieval,
    as_passages,
    as_read,
    resolve_all,
)
from .supervision import ordinal_questions, pseudo_questions
from .text import Linker, TextEncoder

_MAX_VALID = 500


def train(
    run: Run | PathLike,
    questions: Questions | None = None,
    *,
    valid: Questions | None = None,
    documents: Documents = (),
    name: str = 'default',
    device: torch.device | str | None = None,
    **changes: Any,
) -> Answerer:
    r"""Trains an answerer and saves it in the run, as :obj:`scone qa train`
    does. One of the same name is kept as :obj:`NAME.previous`.

    Args:
        run (Run or str): A trained run, or its folder.
        questions (str or [str] or [Question], optional): Files of questions
            with answers, or these. (default: questions made from the graph)
        valid (optional): The questions to report Hits@1 on. (default: a tenth
            of the others, up to 500, held out)
        documents (str or [str] or [Passage], optional): Files of passages, or
            these, to take evidence from.
        name (str, optional): A run can hold several answerers.
            (default: :obj:`"default"`)
        device (torch.device or str, optional): The device, if :obj:`run` is a
            folder. (default: a GPU if there is one)
        **changes (optional): :class:`Settings`, such as :obj:`minutes=10`.
    """
    settings, passages = Settings.of(**changes), as_passages(documents)
    if passages and settings.retriever != 'paths':
        raise ValueError("Only the retriever 'paths' reads documents")
    stages = shares(settings, questions is not None, bool(passages))
    budget = Budget(settings.minutes, settings.steps, stages)
    given, held_out = (
        None if own is None else as_questions(own)
        for own in (questions, valid)
    )
    run = as_run(run, device)
    if 'embedkgqa' in settings.networks:
        check_predictor(run.model)
    has_numbers = run.graph.attributes and 'numbers' not in settings.without
    for own in settings.reasoners:
        if own in NUMBER_REASONERS and not has_numbers:
            raise ValueError(
                f'{own} needs a graph with numbers or dates (scone train '
                f'--attributes), which are not left out'
            )
    folder = path_of(run.folder, name).parent
    place = next(run.model.parameters()).device

    with (
        claimed(folder),
        torch.random.fork_rng([place] * (place.type == 'cuda')),
    ):
        remove_partial(folder)
        torch.manual_seed(settings.seed)
        encoder = TextEncoder.download(settings.encoder).to(place)
        linker = _linker(run.graph, passages, encoder, settings)
        examples = [] if given is None else _usable(linker, given)
        checks = [] if held_out is None else _usable(linker, held_out)
        linker.learn_common_words(question[:2] for question in examples)
        corpus = Corpus.linked(passages, linker)
        retrieval = Retrieval(linker.graph, encoder, corpus, settings)

        made, ordinal = [], []
        if given is None or settings.pretraining:
            made = pseudo_questions(retrieval, linker)
        if settings.has_paths:
            ordinal = ordinal_questions(retrieval, linker)
        linker.learn_common_words(question[:2] for question, _ in ordinal)
        if given is None:
            linker.learn_common_words(question[:2] for question, _ in made)
            if ordinal:
                made += ordinal
                random.Random(settings.seed).shuffle(made)
            examples = [question for question, _ in made]
        else:
            random.Random(settings.seed).shuffle(examples)
        count = 0 if checks else min(len(examples) // 10, _MAX_VALID)
        checks, examples = checks or examples[:count], examples[count:]
        if given is None:
            made, ordinal = made[count:], []

        answerer = Answerer(run, retrieval, linker)
        Trainer(answerer, examples, made, ordinal, given is None).run(budget)
        save(answerer, name)

    kind = 'generated' if given is None and valid is None else 'valid'
    for reasoner in settings.reasoners if checks else ():
        is_query = answerer._reasoning(reasoner).is_query
        asked = [check for check in checks if is_query or check.entities]
        hits = totals(answerer, asked, reasoner)[0] / len(checks)
        say(
            f'Hits@1 of {reasoner} on {len(checks):,} {kind} questions: '
            f'{100 * hits:.1f}'
        )
    return answerer


def _linker(
    graph: KnowledgeGraph,
    passages: list[Passage],
    encoder: TextEncoder,
    settings: Settings,
) -> Linker:
    linker = Linker(as_read(graph, [], settings), (), encoder.dictionary)
    listed = dict.fromkeys(name for p in passages for name in p.entities)
    if new := [name for name in listed if not linker.named(name)]:
        say(
            f'The passages add entities that the graph lacks: {len(new):,} in '
            f'all, such as {new[0][:80]!r}.'
        )
        linker = Linker(as_read(graph, new, settings), (), encoder.dictionary)
    return linker


def _usable(linker: Linker, questions: list[Question]) -> list[LinkedQuestion]:
    asked = resolve_all(linker, questions, 'is left out')
    usable = [question for question in asked if len(question.answers) > 0]
    if not usable:
        raise ValueError(
            'No question has both a topic and an answer in the graph. Are the '
            'questions about this graph?'
        )
    if len(usable) < len(asked):
        say(
            f'Left out {len(asked) - len(usable):,} questions with no answer '
            f'in the graph.'
        )
    return usable
