r"""Answers queries, and prints the answers to queries and questions. This
module imports torch, so the commands import it late."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._log import logger
from .._text import printable
from ..datasets import read_lines
from ..engine import Result
from ..prediction import assumptions
from ..runs import Run, load_run
from ..sparql import split_queries
from ._answer_format import format_table
from ._format import titled
from ._output import say_assumption

_KNOWN_ON_TERMINAL = 40


@dataclass(frozen=True)
class QueryArguments:
    run: str
    sparql: str | None
    file: str | None
    top: int | None
    reasoner: str
    explain: bool
    predicted: int | None
    min_probability: float | None
    format: str | None
    timeout: float
    max_rows: int
    graph: str | None
    missing: float | None
    device: str
    json: bool


def answer_queries(args: QueryArguments) -> None:
    if (args.sparql is None) == (args.file is None):
        raise ValueError('Give either a query, or a --file of queries')
    if args.format and (args.json or args.explain or args.top is not None):
        raise ValueError('--format takes none of --json, --explain and --top')
    if args.file is not None:
        queries = split_queries(''.join(read_lines(Path(args.file))))
    elif args.sparql == '-':
        queries = split_queries(sys.stdin.read())
    else:
        queries = [str(args.sparql)]
    if not queries:
        raise ValueError(f'{args.file or "The standard input"} holds no query')
    run = load_run(args.run, args.device)
    if args.graph is not None:
        run = run.with_graph(args.graph)
    if len(queries) == 1:
        return _answer(run, queries[0], args)

    failed = []
    for number, text in enumerate(queries, 1):
        if not (args.json or args.format):
            print(f'\nQuery {number}' if number > 1 else 'Query 1', flush=True)
        try:
            _answer(run, text, args)
        except (TimeoutError, ValueError) as error:
            failed.append(str(number))
            logger.info(printable(f'Query {number}: {error}.'))
            if args.json or args.format == 'sparql-json':
                print(json.dumps({'error': str(error)}), flush=True)
        if args.format not in (None, 'sparql-json'):
            print(flush=True)
    if failed:
        raise ValueError(
            f'Of {len(queries):,} queries, these failed: {", ".join(failed)}'
        )


def _answer(run: Run, text: str, args: QueryArguments) -> None:
    is_standard = args.format is not None and args.predicted is None
    result = run.sparql(
        text,
        top=args.top,
        predicted=0 if is_standard else args.predicted,
        reasoner=args.reasoner,
        explain=args.explain,
        missing=args.missing,
        min_probability=args.min_probability,
        timeout=args.timeout,
        max_rows=args.max_rows,
    )
    if args.format:
        content = result.serialize(args.format)
        sys.stdout.buffer.write(content.removesuffix(b'\n') + b'\n')
        sys.stdout.buffer.flush()
        if result.mode == 'probability':
            logger.info(f'The probability is {result.scores.get(0, 1):.3g}.')
    else:
        _print_table(result, args.json, args.top, {})
    _print_notices(run, result, args.missing)


def print_reply(
    run: Run,
    result: Result,
    about: dict[str, Any],
    as_json: bool,
    top: int | None,
) -> None:
    r"""``about`` says how a question was read."""
    for topic in about['topics']:
        name = titled(topic['entity'], run.graph.labels.get(topic['entity']))
        if topic['mention'] not in ('', name):
            name += (
                f' (from {json.dumps(topic["mention"], ensure_ascii=False)})'
            )
        logger.info(printable(f'Topic: {name}'))
    if about.get('declined'):
        for other in about['alternatives']:
            logger.info(
                printable(f'Reading {other["number"]}: {other["reading"]}')
            )
        if as_json:
            print('[]', flush=True)
        causes = '. '.join(about['warnings'])
        raise ValueError(
            f'{causes}. Reword it, or run one of these readings with '
            f'--reading N'
        )
    if 'reading' in about:
        confidence = f'confidence {about["confidence"]:.2f}'
        logger.info(printable(f'Read as: {about["reading"]} ({confidence})'))
    if about['sparql'] is not None:
        logger.info(about['sparql'])
    _print_table(result, as_json, top, about)
    _print_notices(run, result, None)
    for warning in about['warnings']:
        logger.warning(printable(f'{warning}.'))


def _print_table(
    result: Result, as_json: bool, top: int | None, extra: dict[str, Any]
) -> None:
    if as_json:
        text = json.dumps([row | extra for row in result.to_dict()['rows']])
    elif top is None and sys.stdout.isatty():
        text = format_table(result, _KNOWN_ON_TERMINAL)
    else:
        text = format_table(result)
    print(text, flush=True)


def _print_notices(run: Run, result: Result, missing: float | None) -> None:
    if result.num_cut:
        logger.info(f'--top leaves out {result.num_cut:,} known rows.')
    elif result.predicted or result.mode != 'ranked':
        logger.info(f'{result.note}.')
    for hint in result.hints:
        logger.warning(printable(f'{hint}.'))
    is_estimated = result.predicted or result.mode in ('expected', 'threshold')
    if is_estimated and run.predictor and result.score_name == 'probability':
        say_assumption(assumptions(run.probabilities(missing)))
