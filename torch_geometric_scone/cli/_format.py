r"""Results as text for a terminal."""

import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

from .._text import aligned, printable

_MAX_COLUMN = 48
_MAX_EXAMPLES = 20


def format_summary(summary: Mapping[str, Any]) -> str:
    def cell(value: int | str) -> str:
        return f'{value:,}' if isinstance(value, int) else value

    lines = []
    for key, value in summary.items():
        if isinstance(value, list):
            rows = value
        elif not isinstance(value, dict):
            rows = [cell(value)]
        elif key in ('files', 'kinds'):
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
    return '\n'.join(lines)


def format_answers(
    answers: Sequence[Mapping[Any, Any]], labels: Mapping[str, str]
) -> str:
    if answers and answers[0]['entity'] is None:  # A count, or a yes or no.
        own = answers[0]
        text = own['label']
        if own.get('expected') is not None:
            text += f' known, and {own["expected"]:,.1f} expected'
        elif own.get('probability') is not None:
            text += f' as stated, and yes with {_score(own["probability"])}'
        return '\n'.join(
            [text, *_steps(own.get('explanation', ()), labels, 4)]
        )
    names = [printable(titled(a['entity'], a['label'])) for a in answers]
    width = min(max(map(_width, names), default=0), _MAX_COLUMN)
    digits = len(str(len(answers)))
    is_mixed = not all(answer['known'] for answer in answers)
    lines = []
    for rank, (name, answer) in enumerate(zip(names, answers, strict=True), 1):
        padding = ' ' * (width - _width(name))
        status = 'known' if answer['known'] else 'predicted'
        score = _score(answer['score'])
        if answer.get('value') is not None:
            status = f'{status:{len("predicted") if is_mixed else 0}}'
            status += f'  {printable(_measure(answer))}'
        lines.append(f'{rank:{digits}}. {name}{padding}  {score}  {status}')
        lines += _steps(answer.get('explanation', ()), labels, digits + 4)
    return '\n'.join(lines) or 'No answers.'


def format_rows(result: Mapping[str, Any], labels: Mapping[str, str]) -> str:
    r"""Takes a SPARQL result as plain data."""
    if not (rows := result['rows']):
        return 'No answers.'
    table = [[*(f'?{name}' for name in result['variables']), '']]
    for row in rows:
        status = 'known' if row['known'] else 'predicted'
        if row['probability'] is not None:
            status = f'{_score(row["probability"])}  {status}'
        if 'expected' in row:
            status = f'known, and {row["expected"]:,.1f} expected'
        elif result['mode'] == 'probability' and not row['known']:
            status = f'as stated, and true with {_score(row["probability"])}'
        table.append(
            [*map(_cell, row['values']), status * (result['mode'] != 'stated')]
        )
    widths = [
        min(max(map(_width, own)), _MAX_COLUMN)
        for own in zip(*table, strict=True)
    ]
    lines = []
    below: list[Any] = [{}, *rows]
    for cells, row in zip(table, below, strict=True):
        padded = (
            c + ' ' * (w - _width(c))
            for c, w in zip(cells, widths, strict=True)
        )
        lines.append('  '.join(padded).rstrip())
        needed = [
            fact | {'status': 'predicted', 'score': fact['probability']}
            for fact in row.get('predicted_facts', ())
        ]
        is_plain = (
            len(result['variables']) == len(needed) == 1
            and result['form'] != 'ASK'
        )
        lines += _steps(
            row.get('explanation', () if is_plain else needed), labels, 4
        )
    return '\n'.join(lines)


def _cell(value: Mapping[str, Any] | None) -> str:
    if value is None:
        return ''
    own = value['value']
    if isinstance(own, bool):
        return str(own).lower()
    return printable(titled(str(own), value.get('label')))


def _steps(
    steps: Sequence[Mapping[str, Any]], labels: Mapping[str, str], indent: int
) -> list[str]:
    lines = []
    for step in steps:
        lines.append(
            f'{"":{indent}}{step["status"]:9} {_score(step["score"])}'
            f'  {printable(_claim(step, labels))}'
        )
        lines += _reason(step, labels, indent + 2)
    return lines


def format_facts(
    facts: Sequence[Mapping[Any, Any]],
    labels: Mapping[str, str],
    explain: bool,
) -> str:
    digits, lines = len(str(len(facts))), []
    for rank, fact in enumerate(facts, 1):
        chance = fact['probability']
        score = '    ?' if chance is None else _score(chance)
        known = '  known' if fact.get('known') else ''
        lines.append(
            f'{rank:{digits}}. {score}  {_arrow(fact, labels)}{known}'
        )
        if fact.get('expected'):
            instead = _arrow(fact['expected'], labels)
            lines.append(f'{"":{digits + 9}}expected {instead}')
        if explain and not known:
            lines += _reason(fact, labels, digits + 9)
    return '\n'.join(lines) or 'No facts.'


def format_fact_metrics(
    overall: Mapping[Any, Any], by_relation: Mapping[Any, Mapping[Any, Any]]
) -> str:
    total = sum(row['facts'] for row in by_relation.values())
    rows = [['relation', 'MRR', 'Hits@1', 'Hits@3', 'Hits@10', 'facts']]
    named = [*by_relation.items(), ('(all)', {**overall, 'facts': total})]
    for name, row in named:
        cells = [f'{100 * row[metric]:.1f}' for metric in overall]
        rows.append([printable(name), *cells, f'{row["facts"]:,}'])
    note = 'Filtered, in percent, over the tail and the head of each fact.'
    return f'{aligned(rows)}\n{note}'


def _reason(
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
    head, tail = (
        titled(fact[end], labels.get(fact[end], fact[end]))
        for end in ('head', 'tail')
    )
    return printable(f'{head} -{fact["relation"]}-> {tail}')


def titled(name: str, label: str | None) -> str:
    is_same = name.replace('_', ' ') == (label or name).replace('_', ' ')
    return name if is_same else f'{label} ({name})'


def _claim(step: Mapping[str, Any], labels: Mapping[str, str]) -> str:
    def label(key: str) -> str:
        return labels.get(step[key], step[key])

    if step['status'] == 'absent':
        return f'{label("entity")} is not in {{ {step["pattern"]} }}'
    if 'attribute' in step:
        return f'{label("entity")} has {_measure(step)}'
    quote = f'  "{step["passage"]}"' if 'passage' in step else ''
    return f'{label("head")} -{step["relation"]}-> {label("tail")}{quote}'


def _measure(row: Mapping[str, Any]) -> str:
    value = row['value']
    if isinstance(value, bool):
        value = str(value).lower()
    elif not isinstance(value, str):
        comma = ',' if abs(value) >= 10_000 else ''  # A year takes none.
        value = f'{value:{comma}{"d" if isinstance(value, int) else ".15g"}}'
    return f'{row["attribute"]} {value}'


def _score(value: float) -> str:
    return f'{value:5.0e}' if 0 < value < 0.001 else f'{value:5.3f}'


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(c) in 'WF') for c in text)
