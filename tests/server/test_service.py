"""The clock of a request, and the run behind it, without a socket."""

import asyncio
import json
import shutil
import threading
from contextlib import closing
from types import SimpleNamespace

import pytest

from torch_geometric_scone import _jobs
from torch_geometric_scone._jobs import current_job
from torch_geometric_scone.cli import main
from torch_geometric_scone.models import ComplEx
from torch_geometric_scone.runs import _run
from torch_geometric_scone.server import _service
from torch_geometric_scone.server._bounds import bounded, bounded_table
from torch_geometric_scone.server._guard import checked_origin
from torch_geometric_scone.server._service import Service, Unavailable


def load(folder, fact):
    (facts := folder.with_suffix('.tsv')).write_text(fact.replace(' ', '\t'))
    assert main(['load', str(facts), '--out', str(folder)]) == 0


@pytest.fixture
def service(tmp_path):
    load(tmp_path / 'run', 'moon orbits earth')
    service = Service(tmp_path / 'run', 'cpu', 0.5, 1000, 1)
    yield service
    service.close()


def subjects(run):
    result = run.sparql('SELECT ?x { ?x :orbits ?y }')
    return [row['x'] for row in result.to_dict()['rows']]


def test_a_run_that_is_made_anew_in_place_is_served_anew(service, tmp_path):
    assert asyncio.run(service(subjects)) == ['moon']
    shutil.rmtree(tmp_path / 'run')
    with pytest.raises(Unavailable) as refusal:
        asyncio.run(service(subjects))
    assert str(tmp_path) not in str(refusal.value)
    load(tmp_path / 'run', 'io orbits jupiter')
    assert asyncio.run(service(subjects)) == ['io']


def test_the_limit_holds_for_any_work_but_loading(service, monkeypatch):
    monkeypatch.setattr(_service, '_GRACE_SECONDS', 0)
    released = threading.Event()

    def loads(_):
        with current_job().loading():
            return released.wait(0.8)

    assert asyncio.run(service(loads)) is False
    with pytest.raises(TimeoutError, match='limit of 0.5'):
        asyncio.run(service(lambda _: released.wait(60)))
    released.set()


def test_a_killed_engine_is_not_the_querys_fault(service):
    run = service.latest()
    (worker,) = run.engine._store._idle
    run.timeout = 60
    threading.Timer(0.3, worker.process.kill).start()
    values = [f'VALUES ?{v} {{ {"1 " * 200} }}' for v in 'abcdef']
    with pytest.raises(ChildProcessError):
        run.sparql(f'SELECT (SUM(?a) AS ?n) {{ {" ".join(values)} }}')
    assert subjects(run) == ['moon']


@pytest.mark.parametrize(
    'work',
    [
        lambda run: run.complete(None, None, 1, None),
        lambda run: run.score([('moon', 'orbits', 'moon')]),
        lambda run: run.sparql('ASK {}', predicted=1),
        lambda run: run.sparql('ASK {}', min_probability=0.5),
    ],
)
def test_a_run_without_probabilities_names_no_folder(service, work):
    with pytest.raises(ValueError, match='^This run has not been trained'):
        work(service.latest())


def test_a_term_names_its_entity(tmp_path):
    load(tmp_path / 'run', 'AC/DC plays rock|roll')
    service = Service(tmp_path / 'run', 'cpu', 1, 1000, 1)
    (found,) = service.latest().names('rock', 5)
    assert '%' in found['term']
    assert service.latest().entity(found['term'])['name'] == 'rock|roll'
    service.close()


def test_any_reply_is_bounded_and_says_what_it_lacks():
    reply = bounded({'few': [1, 2], 'many': [{'a': 'x' * 9000}] * 500})
    assert len(json.dumps(reply)) < 25_000 and reply['few'] == [1, 2]
    assert reply['omitted'].startswith(str(500 - len(reply['many'])))
    assert reply['many'][0]['a'].endswith('[cut from 9,000 characters]')
    rows = [{'known': 'x' * 500, 'known_': n < 100} for n in range(200)]
    about = {'variables': ['known'], 'mode': 'ranked', 'hints': []}
    table = bounded_table(about | {'rows': rows}, 0)
    assert {row['known_'] for row in table['rows']} == {True, False}
    assert len(json.dumps(table)) < 25_000 and len(table['hints']) == 2


@pytest.mark.parametrize('text', ['*', 'example.org', 'https://*.example.org'])
def test_an_origin_is_one_site(text):
    with pytest.raises(ValueError, match='one site'):
        checked_origin(text)
    assert checked_origin('HTTPS://A.test:443/x') == 'https://a.test'


def test_a_limit_counts_no_loading_however_it_nests(monkeypatch):
    now = [0.0]
    clock = SimpleNamespace(monotonic=lambda: now[0])
    monkeypatch.setattr(_jobs, 'time', clock)
    limits = _jobs.Limits(10)
    now[0] += 1
    with limits.job.loading():
        with limits.job.loading():
            now[0] += 20
        now[0] += 20
    now[0] += 2
    assert limits.left() == 7


def test_an_audit_stops_when_its_revision_is_closed(tmp_path, monkeypatch):
    facts = '\n'.join(f'a{n} likes b{n % 7}' for n in range(120))
    load(tmp_path / 'run', facts)
    service, folds = Service(tmp_path / 'run', 'cpu', 10, 1000, 1), []

    def train_and_close(graph, **_):
        folds.append(graph)
        service.close()
        return ComplEx(graph.num_nodes, graph.num_relations, 4)

    monkeypatch.setattr(_run, 'quick_complex', train_and_close)
    revision = service.latest()
    with pytest.raises(TimeoutError, match='stopped'):
        while revision.audit(None, 1) is None:
            pass
    assert len(folds) == 1


def test_the_schema_has_a_query_for_each_property_of_edges(tmp_path):
    (facts := tmp_path / 'facts.csv').write_text(
        'head,relation,tail,days\nio,orbits,jupiter,2\nmoon,orbits,earth,27\n'
    )
    assert main(['load', str(facts), '--out', str(tmp_path / 'run')]) == 0
    with closing(Service(tmp_path / 'run', 'cpu', 10, 1000, 1)) as service:
        (days,) = service.latest().schema()['attributes']
        rows = service.latest().sparql(days['query']).to_dict()['rows']
    assert (days['label'], days['count']) == ('days of orbits', 2)
    assert [(r['x'], r['value']) for r in rows] == [('moon', 27), ('io', 2)]


def test_a_fact_with_an_unknown_name_is_unstated(service):
    run = service.latest()
    facts = ['moon orbits earth', 'earth orbits moon', 'io orbits earth']
    found = run.statuses([fact.split() for fact in facts])
    assert found == ['stated', 'unstated', 'unstated']
    assert run.statuses([('moon', 'likes', 'earth')]) == ['unstated']
    assert run.statuses([]) == []


def test_a_search_reads_an_accent_in_either_encoding(tmp_path):
    load(tmp_path / 'run', 'Zürich near Richmond')
    with closing(Service(tmp_path / 'run', 'cpu', 10, 1000, 1)) as service:
        found = service.latest().names('Zu\u0308rich', 5)
    assert [entity['name'] for entity in found] == ['Zürich']
