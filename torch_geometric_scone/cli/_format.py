r"""Results as text for a terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

from .._text import aligned, printable

_MAX_EXAMPLES = 20


def format_summary(summary: Mapping[str, Any], shows_schema: bool) -> str:
    r"""With a schema, the whole is TOML that --schema takes."""

    def cell(value: int | str) -> str:
        return f'{value:,}' if isinstance(value, int) else value

    lines = []
    for key, value in summary.items():
        if key == 'schema':
            continue
        if isinstance(value, list):
            rows = value
        elif not isinstance(value, dict):
            rows = [cell(value)]
        elif key in ('files', 'kinds', 'declared'):
            rows = [f'{name}: {how}' for name, how in value.items()]
        elif key == 'examples':
            rows = [f'{h} -{r}-> {t}' for r, (h, t) in value.items()]
            if len(rows) > _MAX_EXAMPLES:
                rows[_MAX_EXAMPLES:] = ['... (--json has every relation)']
        elif key == 'dropped':
            rows = [f'{why}: {n:,}' for why, n in value.items()] or ['nothing']
        else:
            rows = [', '.join(f'{k} {cell(v)}' for k, v in value.items())]
        for number, row in enumerate(rows):
            lines.append(f'{"" if number else key:12}{printable(row)}')
    if shows_schema and summary['schema']:
        lines = [
            *(f'# {line}' for line in lines),
            '',
            summary['schema'].rstrip(),
        ]
    return '\n'.join(lines)


def format_facts(
    facts: Sequence[Mapping[Any, Any]],
    labels: Mapping[str, str],
    explain: bool,
) -> str:
    digits, lines = len(str(len(facts))), []
    for rank, fact in enumerate(facts, 1):
        chance = fact['probability']
        score = '    ?' if chance is None else format_score(chance)
        known = '  known' if fact.get('known') else ''
        lines.append(
            f'{rank:{digits}}. {score}  {_arrow(fact, labels)}{known}'
        )
        if fact.get('expected'):
            instead = _arrow(fact['expected'], labels)
            lines.append(f'{"":{digits + 9}}expected {instead}')
        if explain and not known:
            lines += format_reason(fact, labels, digits + 9)
    return '\n'.join(lines) or 'No facts.'


def format_fact_metrics(
    overall: Mapping[Any, Any], by_relation: Mapping[Any, Mapping[Any, Any]]
) -> str:
    from ..evaluation import BASELINES, METRICS, footnotes

    total = sum(row['facts'] for row in by_relation.values())
    rows = [
        [
            'relation',
            'MRR',
            'Hits@1',
            'Hits@3',
            'Hits@10',
            'facts',
            'popularity',
            'neighbours',
        ]
    ]
    named = [*by_relation.items(), ('(all)', {**overall, 'facts': total})]
    if rest := overall.get('without_reverse'):
        named.append(('(no reverse)', {**rest, 'facts': rest['queries']}))
    for name, row in named:
        cells = [f'{100 * row[metric]:.1f}' for metric in METRICS]
        others = [f'{100 * row[n]:.1f}' if n in row else '' for n in BASELINES]
        rows.append([printable(name), *cells, f'{row["facts"]:,}', *others])
    note = (
        'Filtered, in percent, over the tail and the head of each fact.\nThe '
        'last two columns are the MRRs of ranking by popularity and by '
        'common neighbours.'
    )
    return '\n'.join([aligned(rows), note, *footnotes(overall)])


def format_reason(
    fact: Mapping[Any, Any], labels: Mapping[str, str], indent: int
) -> list[str]:
    if not fact.get('reason'):
        return []
    lines = [
        f'{"and" if number else "because":7} {_arrow(stated, labels)}'
        for number, stated in enumerate(fact['support'])
    ]
    return [
        ' ' * indent + line for line in (*lines, printable(fact['reason']))
    ]


def _arrow(fact: Mapping[Any, Any], labels: Mapping[str, str]) -> str:
    from ..query import RDF

    head, tail = (
        titled(fact[end], labels.get(fact[end], fact[end]))
        for end in ('head', 'tail')
    )
    relation = fact['relation'].replace(RDF, 'rdf:')
    return printable(f'{head} -{relation}-> {tail}')


def titled(name: str, label: str | None) -> str:
    is_same = name.replace('_', ' ') == (label or name).replace('_', ' ')
    return name if is_same else f'{label} ({name})'


def format_score(value: float) -> str:
    return f'{value:5.0e}' if 0 < value < 0.001 else f'{value:5.3f}'
