"""Times a served run of air-routes, and loads it with clients on loopback.

The requests are mixed, some never end, are malformed or are abandoned, and the
run is updated halfway. Every answer is checked against the facts. It needs
Linux.
"""

import argparse
import http.client
import json
import random
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlencode

import numpy as np

from torch_geometric_scone.training import load_run

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument('run')
parser.add_argument('added', help='a file of facts to add halfway')
parser.add_argument('--requests', type=int, default=10_000)
parser.add_argument('--clients', type=int, default=8)
args = parser.parse_args()

SCONE = [sys.executable, '-m', 'torch_geometric_scone']
RUNAWAY = (
    'SELECT (COUNT(*) AS ?n) { ?a :route ?b . ?c :route ?d . ?e :route ?f }'
)
KINDS = {
    'hop': 50,
    'count': 15,
    'rows': 12,
    'entity': 5,
    'score': 5,
    'names': 5,
    'malformed': 7.5,
    'runaway': 0.3,
    'large': 0.2,
    'abandoned': 0.5,
}
own = threading.local()


def routes_of(graph):
    routes, route = defaultdict(set), graph.relation_id('route')
    for head, relation, tail in graph.facts_up_to('test').tolist():
        if relation == route:
            routes[graph.entities[head]].add(graph.entities[tail])
    return routes


def call(path, body=None, **parameters):
    if time.monotonic() - getattr(own, 'used', -np.inf) > 3:
        own.connection = http.client.HTTPConnection('127.0.0.1', port)
    method, data = ('POST', json.dumps(body)) if body else ('GET', None)
    headers = {'Content-Type': 'application/json'}
    own.connection.request(
        method, f'{path}?{urlencode(parameters)}', data, headers
    )
    reply = own.connection.getresponse()
    content, own.used = json.loads(reply.read()), time.monotonic()
    return reply.status, content


def abandon(_=None):
    """Sends a query that never ends, and leaves."""
    connection = http.client.HTTPConnection('127.0.0.1', port)
    connection.request('GET', f'/sparql?{urlencode({"query": RUNAWAY})}')
    time.sleep(0.3)
    connection.close()
    return True


def wait_behind_abandoned_work(pool):
    list(pool.map(abandon, range(args.clients)))
    start = time.perf_counter()
    assert is_right('hop', 'FRA', [graphs[0]['FRA']])
    return time.perf_counter() - start


def seconds_to_greet_an_agent():
    client = {'name': 'benchmark', 'version': '1'}
    asked = {'protocolVersion': '2025-06-18', 'capabilities': {}}
    message = {'jsonrpc': '2.0', 'id': 1, 'method': 'initialize'}
    message['params'] = asked | {'clientInfo': client}
    command, start = [*SCONE, 'serve', folder, '--stdio'], time.perf_counter()
    pipes = {'stdin': subprocess.PIPE, 'stdout': subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as agent:
        print(json.dumps(message), file=agent.stdin, flush=True)
        assert 'result' in json.loads(agent.stdout.readline())
        return time.perf_counter() - start


def is_right(kind, name, allowed):
    """``allowed`` has the airport's routes in each graph that may answer."""
    if kind == 'abandoned':
        return abandon()
    if kind in ('malformed', 'runaway', 'large'):
        queries = {
            'runaway': RUNAWAY,
            'large': 'SELECT * { ?a :route/:route ?b }',
        }
        status, _ = call(
            '/sparql', query=queries.get(kind, f'SELECT {{ :{name}')
        )
        return status == (504 if kind == 'runaway' else 400) or (
            kind,
            status,
        ) == ('large', 504)
    if kind == 'hop':
        rows = call('/sparql', query=f'SELECT ?x {{ :{name} :route ?x }}')[1]
        return {
            r['x']['value'][10:] for r in rows['results']['bindings']
        } in allowed
    if kind == 'count':
        rows = call(
            '/sparql', query=f'SELECT (COUNT(*) AS ?n) {{ :{name} :route ?x }}'
        )[1]
        return int(rows['results']['bindings'][0]['n']['value']) in map(
            len, allowed
        )
    if kind == 'rows':
        query = f'SELECT ?x ?c {{ :{name} :route ?x . ?x :country ?c }}'
        rows = call('/api/query', {'query': query})[1]['rows']
        return {r['x'] for r in rows if r['known']} in allowed
    if kind == 'score':
        (fact,) = call('/api/score', {'facts': [[name, 'route', 'FRA']]})[1][
            'facts'
        ]
        return fact['known'] in ['FRA' in routes for routes in allowed]
    if kind == 'names':
        return call('/api/names', text=name)[1][0]['name'] == name
    return call('/api/entity', name=name)[1]['name'] == name


def request(number):
    rng = random.Random(number)
    (kind,), name = (
        rng.choices([*KINDS], [*KINDS.values()]),
        rng.choice(airports),
    )
    if number == args.requests // 2:
        subprocess.run(
            [*SCONE, 'update', folder, '--add', args.added], check=True
        )
        graphs[:] = graphs[1:]
    try:
        return kind, is_right(kind, name, [routes[name] for routes in graphs])
    except (KeyError, OSError) as error:
        return kind, repr(error)


def megabytes():
    """Of the server and of its engines, each page counted once."""
    tasks = Path(f'/proc/{server.pid}/task').glob('*/children')
    pids = [server.pid, *' '.join(path.read_text() for path in tasks).split()]
    texts = (Path(f'/proc/{pid}/smaps_rollup').read_text() for pid in pids)
    return sum(int(re.search(r'Pss: +(\d+)', text)[1]) for text in texts) / 1e3


with tempfile.TemporaryDirectory() as work:
    folder, later = (shutil.copytree(args.run, Path(work, n)) for n in 'ab')
    run = load_run(later)
    graphs = [routes_of(run.graph)]
    run.update(args.added)
    graphs.append(routes_of(run.graph))
    airports = sorted(graphs[0])
    print(f'An agent is greeted after {seconds_to_greet_an_agent():.2f} s')
    command = [*SCONE, 'serve', folder, '--port', '0', '--timeout', '2']
    server = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    try:
        port = int(re.search(r'127.0.0.1:(\d+)', server.stderr.readline())[1])
        print(f'At the start: {megabytes():.0f} MB')
        for predicted in (0, 10):
            seconds = []
            for name in random.Random(0).sample(airports, 500):
                start = time.perf_counter()
                query = f'SELECT ?x {{ :{name} :route ?x }}'
                assert (
                    call('/sparql', query=query, predicted=predicted)[0] == 200
                )
                seconds.append(time.perf_counter() - start)
            median, slow = 1e3 * np.percentile(seconds, [50, 95])
            print(
                f'One hop, {predicted} predicted: {median:.1f} ms, {slow:.1f} '
                f'at 95%'
            )
        with ThreadPoolExecutor(args.clients) as pool:
            waits = [wait_behind_abandoned_work(pool) for _ in range(10)]
            print(
                f'The longest wait behind abandoned work: {max(waits):.2f} s'
            )
            list(pool.map(request, range(-200, 0)))
            print(f'After 200 mixed requests: {megabytes():.0f} MB')
            start = time.perf_counter()
            outcomes = Counter(pool.map(request, range(args.requests)))
        print(f'{time.perf_counter() - start:.0f} s: {dict(outcomes)}')
        print(
            f'At the end: {megabytes():.0f} MB, running: '
            f'{server.poll() is None}'
        )
    finally:
        server.kill()
