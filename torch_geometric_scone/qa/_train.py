r"""The steps that the training of every answerer shares."""

import random
from typing import Any

import torch

from .._budgets import Budget
from .._files import PathLike, remove_partial
from .._log import logger
from ..runs import Run, claimed
from ._answerer import Answerer
from ._parser_training import ParsingAnswererTrainer, Words, words_by_name
from ._questions import Question, Questions, as_questions
from ._retriever_training import RetrieverTrainer, check_run
from ._settings import Settings
from ._storage import as_run, path_of, save
from .retrieval import Documents, as_passages
from .text import TextEncoder

# With fewer examples, each is worth more to learn from than to report on.
_MIN_TO_HOLD_OUT, _MAX_HELD_OUT = 200, 500
# The rest of the time is kept for saving and for the validation.
_LEARNING_SHARE = 0.95


def train(
    run: Run | PathLike,
    questions: Questions | None = None,
    *,
    valid: Questions | None = None,
    documents: Documents = (),
    words: Words | None = None,
    name: str = 'default',
    device: torch.device | str | None = None,
    **changes: Any,
) -> Answerer:
    r"""Trains an answerer and saves it in the run, as :obj:`scone qa train`
    does. One of the same name is kept as :obj:`NAME.previous`. On Ctrl-C,
    what has been learned is saved.

    Args:
        run (Run or str): A trained run, or its folder.
        questions (str or [str] or [Question], optional): Files of questions
            with answers or SPARQL, or these. (default: none)
        valid (optional): The questions to report on. (default: of 200
            others or more, a tenth and at most 500, held out)
        documents (str or [str] or [Passage], optional): Files of passages, or
            these, to take evidence from.
        words (Dict[str, [str]], optional): For the parser, more words for a
            relation, an attribute or a class, by its name.
        name (str, optional): A run can hold several answerers.
            (default: :obj:`"default"`)
        device (torch.device or str, optional): The device, if :obj:`run` is a
            folder. (default: a GPU if there is one)
        **changes (optional): :class:`Settings`, such as :obj:`minutes=10`.
            With documents, a network or a setting that the parser lacks,
            :obj:`retriever` is :obj:`"paths"` by default.
    """
    if passages := as_passages(documents):
        changes['retriever'] = changes.get('retriever') or 'paths'
    settings = Settings.of(**changes)
    if passages and settings.retriever != 'paths':
        raise ValueError("Only the retriever 'paths' reads documents")
    if words and settings.retriever is not None:
        raise ValueError(
            "Only the parser takes 'words', and a retriever was chosen"
        )
    seconds = 60 * settings.minutes if settings.steps is None else None
    budget = Budget(seconds, settings.steps)
    learning = Budget(seconds and _LEARNING_SHARE * seconds, settings.steps)
    examples, checks = _split(questions, valid, settings.seed)
    run = as_run(run, device)
    check_run(run, settings)
    named = words_by_name(words or {}, run.graph)
    folder = path_of(run.folder, name).parent
    place = run.device

    with (
        claimed(folder),
        torch.random.fork_rng([place] if place.type == 'cuda' else []),
    ):
        remove_partial(folder)
        torch.manual_seed(settings.seed)
        parts = run, settings, TextEncoder.download(settings.encoder).to(place)
        trainer = (
            ParsingAnswererTrainer(*parts, examples or [], checks, named)
            if settings.retriever is None
            else RetrieverTrainer(*parts, examples, checks, passages)
        )
        try:
            trainer.learn(learning)
        except KeyboardInterrupt:
            trainer.stop()
            _save(trainer.answerer, name)
            raise
        _save(trainer.answerer, name)
        if checks:
            trainer.validate(budget.deadline())
    return trainer.answerer


def _split(
    questions: Questions | None, valid: Questions | None, seed: int
) -> tuple[list[Question] | None, list[Question]]:
    r"""Returns the shuffled examples, and the questions to report on."""
    examples = None if questions is None else as_questions(questions)
    checks = [] if valid is None else as_questions(valid)
    if examples:
        random.Random(seed).shuffle(examples)
        if not checks and len(examples) >= _MIN_TO_HOLD_OUT:
            count = min(len(examples) // 10, _MAX_HELD_OUT)
            return examples[count:], examples[:count]
    return examples, checks


def _save(answerer: Answerer, name: str) -> None:
    save(answerer, name)
    if answerer._shortfall:
        logger.warning(f'{answerer._shortfall}.')
