r"""Trains an answerer that has a parser."""

from collections.abc import Mapping, Sequence
from functools import cache

from .._budgets import Budget, until
from .._log import logger
from ..graph import KnowledgeGraph
from ..runs import Run
from ._answerer import STOPPED
from ._expected import expected_for
from ._parsing import ParsingAnswerer
from ._questions import Question, answered
from ._settings import Settings
from .parser import Example, Knowledge, Parser, ParserTrainer, Terms
from .text import TextEncoder

Words = Mapping[str, str | Sequence[str]]

_MAX_WORD = 100
# The shares of the time left that encoding the graph's labels may take beside
# examples, and that learning may take.
_ENCODING_SHARE, _LEARNING_SHARE = 0.5, 0.9


def words_by_name(words: Words, graph: KnowledgeGraph) -> dict[str, list[str]]:
    r"""By the exact name of a relation, an attribute or a class."""
    found: dict[str, list[str]] = {}
    tables = (
        graph.relation_names,
        graph.value_index.vocabulary,
        graph.entity_names,
    )
    for name, given in words.items():
        texts = [given] if isinstance(given, str) else list(given)
        if not all(
            isinstance(t, str) and 0 < len(t.strip()) <= _MAX_WORD
            for t in texts
        ):
            raise ValueError(
                f'The words for {name!r} must be texts of 1 to {_MAX_WORD} '
                f'characters'
            )
        table = next((t for t in tables if t.knows(name)), tables[0])
        found.setdefault(table.names[table.find(name)], []).extend(texts)
    return found


class ParsingAnswererTrainer:
    def __init__(
        self,
        run: Run,
        settings: Settings,
        encoder: TextEncoder,
        examples: list[Question],
        checks: list[Question],
        words: dict[str, list[str]],
    ) -> None:
        parser = Parser(run.graph, encoder, Knowledge(words))
        classes = {run.graph.entities[e] for e in parser.schema.classes}
        if others := words.keys() - {*parser.schema.names, *classes}:
            raise ValueError(
                f'{min(others)!r} is no relation, attribute or class'
            )
        self.answerer = ParsingAnswerer(run, settings, parser)
        self._checks = checks
        self._trainer = ParserTrainer(
            parser,
            cache(
                lambda at: example_of(
                    answered(examples[at], run.sparql), run.graph
                )
            ),
            len(examples),
        )

    def learn(self, budget: Budget) -> None:
        trainer = self._trainer
        share = _ENCODING_SHARE if trainer.count else _LEARNING_SHARE
        trainer.parser.prepare(budget.deadline(share))
        if not trainer.count:
            logger.info(
                'The parser knows the labels and names of the graph. How well '
                'it reads your questions is not measured: scone qa evaluate '
                'does that.'
            )
            return
        trainer.run(budget.steps, budget.deadline(_LEARNING_SHARE))
        if not trainer.num_read:
            self.answerer._shortfall = trainer.summary()
        elif trainer.num_solved:
            logger.info(f'{trainer.summary()}.')
        else:
            raise ValueError(
                f'None of {trainer.num_read:,} questions has a reading that '
                f'gives its answers. Are the questions about this graph?'
            )

    def stop(self) -> None:
        if self._trainer.num_read:
            self._trainer.finish()
            logger.info(f'Stopped. {self._trainer.summary()}.')
        elif self._trainer.count:
            self.answerer._shortfall = STOPPED

    def validate(self, deadline: float) -> None:
        answerer, are_exact = self.answerer, []
        for check in until(deadline, self._checks):
            question = answered(check, answerer.run.sparql)
            outcomes = answerer._outcomes([question], 'exact', False)
            are_exact.append(
                any(o.is_exact and not o.is_declined for o in outcomes)
            )
        logger.info(
            f'Exact answers to {len(are_exact):,} valid questions: '
            f'{100 * sum(are_exact) / len(are_exact):.1f}%'
        )


def example_of(question: Question, graph: KnowledgeGraph) -> Example:
    r"""Takes a question whose answers are filled in."""
    expected = expected_for(question, graph)
    return Example(
        question.text,
        question.topics,
        len(expected),
        len(question.rows[0]) if question.rows else 1,
        expected.compare_table,
        None if question.sparql is None else Terms.of(question.sparql),
    )
