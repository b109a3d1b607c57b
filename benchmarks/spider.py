"""Asks the questions about some databases, with no examples from them.

python benchmarks/spider.py Spider/valid

The folder has NAME.sqlite and NAME.jsonl for each database.
"""

import argparse
import json
import tempfile
from collections import Counter
from pathlib import Path

from parser_corpus import cuts_a_tie

from torch_geometric_scone import qa
from torch_geometric_scone.cli import main as scone

SHARES = ('exact', 'declined', 'wrong')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('folder', type=Path)
    totals = {'all': Counter(), 'whose given rows cut a tie': Counter()}
    for file in sorted(parser.parse_args().folder.glob('*.jsonl')):
        database = file.with_suffix('.sqlite')
        lines = map(json.loads, file.read_text().splitlines())
        is_cut = [cuts_a_tie(line['sql'], database) for line in lines]
        pairs = list(zip(qa.read_questions(file), is_cut, strict=True))
        with tempfile.TemporaryDirectory() as folder:
            scone(['load', str(database), '--out', f'{folder}/run'])
            answerer = qa.load(f'{folder}/run')
            for cuts in set(is_cut):
                chosen = [question for question, each in pairs if each == cuts]
                metrics = qa.evaluate(answerer, chosen, link=True)
                counts = {key: metrics[key] * len(chosen) for key in SHARES}
                for total in list(totals.values())[: 1 + cuts]:
                    total.update(counts, questions=len(chosen))
    count = totals['all']['questions']
    for title, total in totals.items():
        shares = (f'{100 * total[key] / count:.1f}% {key}' for key in SHARES)
        print(f'{total["questions"]} questions, {title}: {", ".join(shares)}')


if __name__ == '__main__':
    main()
