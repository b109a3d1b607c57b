"""Scores the SPARQL that an agent wrote for CK25's questions.

python benchmarks/agent_answers.py RUN CK25 ANSWERS.json

CK25 is the benchmark's folder, and RUN was loaded from its graph.ttl. The JSON
file maps a question's id to the agent's query. A question's F1 compares the
set of all values in its known rows with that of the benchmark's own query,
which Oxigraph runs on the file itself.
"""

import argparse
import json
import statistics
from pathlib import Path

import pyoxigraph as ox
import yaml

from torch_geometric_scone.training import load_run

JSON = ox.QueryResultsFormat.JSON


def values_of(result: bytes) -> set[object]:
    content = json.loads(result)
    if 'boolean' in content:
        return {content['boolean']}
    rows = content['results']['bindings']
    return {rounded(cell['value']) for row in rows for cell in row.values()}


def rounded(text: str) -> object:
    try:
        return f'{float(text):.6g}'
    except ValueError:
        return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ('run', 'data', 'answers'):
        parser.add_argument(name, type=Path)
    args = parser.parse_args()
    run, store = load_run(args.run), ox.Store()
    store.load(path=args.data / 'graph.ttl')
    answers, scores = json.loads(args.answers.read_bytes()), []
    questions = yaml.safe_load((args.data / 'questions.yml').read_bytes())
    for question in questions['questions']:
        if (query := answers.get(str(question['id']))) is None:
            continue
        # Oxigraph has no cast to xsd:int, which some of the queries use.
        given = question['query']['sparql'].replace('xsd:int(', 'xsd:integer(')
        right = values_of(store.query(given).serialize(format=JSON))
        found = values_of(run.sparql(query).serialize('sparql-json'))
        size = len(right) + len(found)
        scores.append(2 * len(right & found) / size if size else 1.0)
        print(f'{question["id"]}: {scores[-1]:.2f}')
    print(f'F1 {statistics.mean(scores):.2f} on {len(scores)} questions')


if __name__ == '__main__':
    main()
