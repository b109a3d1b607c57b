"""Other people's clients against a real server."""

import asyncio
import http.client
import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pytest
import rdflib
import SPARQLWrapper
from helpers import named_facts
from mcp import Client, StdioServerParameters
from rdflib.graph import DATASET_DEFAULT_GRAPH_ID
from rdflib.plugins.stores.sparqlstore import SPARQLStore
from serving import call, serving

FRIENDS = 'SELECT ?x { :p0 :knows ?x }'
RUNAWAY = (
    'SELECT (COUNT(*) AS ?n) { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i . ?j ?k ?l }'
)
TOKEN = {'Authorization': 'Bearer sesame'}


@pytest.fixture
def friends(served_run):
    facts = named_facts(served_run.graph)
    return {f'urn:graph:{t}' for h, r, t in facts if (h, r) == ('p0', 'knows')}


@pytest.mark.parametrize('method', ['GET', 'POST', 'postdirectly'])
def test_sparqlwrapper(url, friends, method):
    client = SPARQLWrapper.SPARQLWrapper(f'{url}/sparql', returnFormat='json')
    client.setMethod('GET' if method == 'GET' else 'POST')
    if method == 'postdirectly':
        client.setRequestMethod(method)
    client.setQuery(FRIENDS)
    rows = client.queryAndConvert()['results']['bindings']
    assert {row['x']['value'] for row in rows} == friends
    client.setReturnFormat('xml')
    assert len(client.queryAndConvert().getElementsByTagName('uri')) == len(
        friends
    )
    client.setQuery('CONSTRUCT WHERE { :p0 :knows ?x }')
    assert set(map(str, client.queryAndConvert().objects())) == friends
    client.setQuery('SELECT {')
    with pytest.raises(SPARQLWrapper.SPARQLExceptions.QueryBadFormed):
        client.query()


def test_rdflibs_store(guarded_url, friends, served_run):
    store = SPARQLStore(f'{guarded_url}/sparql', auth=('me', 'sesame'))
    graph, own = (
        rdflib.Graph(store, DATASET_DEFAULT_GRAPH_ID),
        rdflib.Namespace('urn:graph:'),
    )
    assert set(map(str, graph.objects(own.p0, own.knows))) == friends
    assert graph.value(own.p0, own.age).toPython() == 36
    assert (own.p0, rdflib.RDFS.label, rdflib.Literal('Ada')) in graph
    assert (own.p0, own.knows, own.nobody) not in graph
    literals = len(served_run.graph.labels) + len(served_run.graph.values)
    assert len(graph) == len(named_facts(served_run.graph)) + literals


@pytest.mark.skipif(not shutil.which('curl'), reason='needs curl')
def test_curl(url, friends):
    def curl(*options):
        command = [
            'curl',
            '-sS',
            '--noproxy',
            '*',
            f'{url}/sparql',
            '-H',
            'Accept: text/csv',
        ]
        command += ['--data-urlencode', f'query={FRIENDS}', *options]
        return subprocess.check_output(command, text=True).split()

    assert set(curl()) == {'x', *friends}
    header, *rows = curl('-G', '-d', 'predicted=2')
    assert header == 'x,probability' and len(rows) == len(friends) + 2


def test_the_protocol(url):
    def kind(accept, query=FRIENDS):
        status, _, headers = call(
            url, '/sparql', None, {'Accept': accept}, query=query
        )
        return (
            headers['Content-Type'].partition(';')[0]
            if status == 200
            else status
        )

    assert kind('text/html, */*;q=0.8') == 'application/sparql-results+json'
    assert (
        kind('text/csv;q=0.5, text/tab-separated-values')
        == 'text/tab-separated-values'
    )
    assert kind('*/*', 'DESCRIBE :p0') == 'text/turtle'
    assert kind('image/png') == 406
    _, reply, headers = call(
        url, '/sparql', query='ASK { :p0 :knows :p1 }', predicted=1
    )
    assert (
        reply['boolean'] is False
        and 0 < float(headers['Scone-Probability']) < 0.1
    )
    assert (
        call(url, '/sparql', **{'query': FRIENDS, 'min-probability': 0.5})[2][
            'Scone-Mode'
        ]
        == 'threshold'
    )
    assert call(url, '/sparql', predicted=1)[0] == 400
    assert call(url, '/sparql', query=FRIENDS, predicted='many')[0] == 400
    assert (
        call(
            url,
            '/sparql',
            'CLEAR ALL',
            {'Content-Type': 'application/sparql-update'},
        )[0]
        == 403
    )
    assert (
        call(url, '/sparql', FRIENDS, {'Content-Type': 'text/plain'})[0] == 415
    )


def test_the_json_routes(url, served_run):
    assert '/api/complete' in call(url, '/openapi.json')[1]['paths']
    schema = call(url, '/api/schema')[1]
    assert [own['name'] for own in schema['classes']] == ['person', 'team']
    for own in schema['classes'] + schema['relations'] + schema['attributes']:
        assert call(url, '/api/query', {'query': own['query']})[1]['rows'][0][
            'known'
        ]
    assert call(url, '/api/names', text='ada')[1][0]['name'] == 'p0'
    assert (
        call(url, '/api/entity', name='Ada')[1]['values'][0]['value'] == '36'
    )
    assert (
        "Nearest: 'p0'" in call(url, '/api/entity', name='Adda')[1]['detail']
    )

    best = call(url, '/api/complete', relation='lives_in', top=1)[1]['facts'][
        0
    ]
    fact = [best[end] for end in ('head', 'relation', 'tail')]
    scored = call(url, '/api/score', {'facts': [fact]})[1]['facts'][0]
    explained = call(
        url, '/api/explain', {'query': 'ASK {{ :{} :{} :{} }}'.format(*fact)}
    )[1]
    (step,) = explained['rows'][0]['explanation']
    own = served_run.score([fact]).iloc[0]
    for probability in (
        best['probability'],
        scored['probability'],
        step['score'],
    ):
        assert probability == pytest.approx(own['probability'], rel=1e-3)
    assert step['rule'] == own['rule']
    assert (
        ':p0'
        in call(url, '/api/ask', {'question': 'Who knows Ada?'})[1]['sparql']
    )


def test_the_guards(guarded_url):
    def status(headers, path='/api/schema', body=None, **parameters):
        return call(guarded_url, path, body, headers, **parameters)[0]

    assert (
        status(TOKEN)
        == status(TOKEN | {'Host': 'kg.test:80'})
        == status({}, '/')
        == 200
    )
    for path in ('/api/schema', '/sparql', '/mcp', '/openapi.json'):
        assert (
            status({}, path)
            == status({'Authorization': 'Bearer sesam'}, path)
            == 401
        )
    assert (
        status(TOKEN | {'Host': 'other.test'})
        == status({'Host': 'other.test'}, '/')
        == 421
    )
    assert status(TOKEN | {'Origin': 'http://other.test'}) == 403
    assert status(TOKEN, '/api/query', b' ' * (2**21 + 1)) == 413
    assert status(TOKEN, '/sparql', query='SELECT * { ?s ?p ?o }') == 400


def test_too_much_work_is_turned_away(guarded_url):
    def status(query):
        return call(guarded_url, '/sparql', None, TOKEN, query=query)[0]

    with ThreadPoolExecutor(40) as pool:
        statuses = list(pool.map(status, [RUNAWAY] * 2 + [FRIENDS] * 38))
    assert set(statuses) == {200, 503, 504} and status(FRIENDS) == 200


def test_an_update_is_picked_up(url, served_run):
    query = 'ASK { :newcomer :likes :hobby1 }'
    assert call(url, '/sparql', query=query)[0] == 400
    served_run.update([('newcomer', 'likes', 'hobby1')])
    assert call(url, '/sparql', query=query)[1]['boolean'] is True


def test_the_service_describes_itself_and_has_one_graph(url):
    text = call(url, '/sparql')[1]
    service = rdflib.Namespace(
        'http://www.w3.org/ns/sparql-service-description#'
    )
    endpoints = rdflib.Graph().parse(data=text).objects(None, service.endpoint)
    assert list(map(str, endpoints)) == [f'{url}/sparql']
    status, body, headers = call(url, '/sparql', method='HEAD', query=FRIENDS)
    assert (status, body, headers['Scone-Mode']) == (200, b'', 'stated')
    for name in ('default-graph-uri', 'named-graph-uri'):
        assert call(url, '/sparql', query=FRIENDS, **{name: 'a:b'})[0] == 400
    assert call(url, '/sparql', query='ASK FROM <a:b> {}')[0] == 400


def test_triple_terms_and_well_formed_xml(url):
    term = 'SELECT (TRIPLE(:p0, :knows, :p1) AS ?t) {}'
    (row,) = call(url, '/sparql', query=term)[1]['results']['bindings']
    assert row['t']['value']['object']['value'] == 'urn:graph:p1'
    for form, query in {
        'sparql-xml': 'SELECT ?x { BIND("a\\u0001\\rb" AS ?x) }',
        'rdf-xml': 'CONSTRUCT { :p0 :says "a\\u0001\\rb" } {}',
    }.items():
        _, xml, headers = call(url, '/sparql', query=query, format=form)
        assert 'a\ufffd\rb' in ElementTree.fromstring(xml).itertext()
        assert 'U+FFFD' in headers['Scone-Hints']
    nameless = 'CONSTRUCT { :p0 <urn:graph:12> 1 } {}'
    status, reply, _ = call(url, '/sparql', query=nameless, format='rdf-xml')
    assert status == 400 and 'Turtle' in reply['detail']


def test_an_unknown_name_within_optional_gets_a_hint(url, friends):
    optional = '{ :p0 :knows ?x OPTIONAL { { ?x :agee ?y } } %s }'
    table = call(url, '/api/query', {'query': 'SELECT *' + optional % ''})[1]
    assert table['num_known'] == len(friends)
    assert "Nearest: 'age'" in table['hints'][0]
    query = 'SELECT *' + optional % '?x :likez ?z'
    status, reply, _ = call(url, '/api/query', {'query': query})
    assert status == 400 and query[slice(*reply['place'])] == ':likez'


def test_only_an_allowed_origin_may_ask(url, guarded_url):
    origin = {'Origin': 'https://editor.test'}
    asking = origin | {
        'Access-Control-Request-Method': 'POST',
        'Access-Control-Request-Headers': 'authorization',
    }
    for status, _, headers in (
        call(guarded_url, '/sparql', None, asking, 'OPTIONS'),
        call(guarded_url, '/sparql', None, origin | TOKEN, query=FRIENDS),
    ):
        assert status == 200
        assert headers['Access-Control-Allow-Origin'] == 'https://editor.test'
    assert call(guarded_url, '/sparql', None, origin, query=FRIENDS)[0] == 401
    assert call(url, '/sparql', None, origin, query=FRIENDS)[0] == 403


@pytest.mark.parametrize('path', ['/api/query', '/mcp'])
def test_work_stops_when_its_client_leaves(served_run, path):
    """Otherwise the only worker would be taken for a day."""
    body = {'query': RUNAWAY}
    if path == '/mcp':
        body = {
            'jsonrpc': '2.0',
            'id': 1,
            'method': 'tools/call',
            'params': {'name': 'sparql', 'arguments': body},
        }
    options = '--mcp', '--workers', 1, '--timeout', 86400
    with serving(served_run.folder, *options) as url:
        address = url.removeprefix('http://')
        leaver = http.client.HTTPConnection(address, timeout=1)
        headers = {'Content-Type': 'application/json', 'Accept': '*/*'}
        leaver.request('POST', path, json.dumps(body), headers)
        with pytest.raises(TimeoutError):
            leaver.getresponse()
        leaver.close()
        patient = http.client.HTTPConnection(address, timeout=60)
        patient.request('GET', '/api/schema')
        assert patient.getresponse().status == 200


@pytest.mark.parametrize('transport', ['http', 'stdio'])
def test_the_mcp_sdks_client(url, served_run, friends, transport):
    async def talk(server):
        async with Client(server) as client:

            async def tool(name, /, **arguments):
                reply = await client.call_tool(name, arguments)
                content = reply.structured_content
                assert len(json.dumps(content)) < 25_000
                return content or reply.content[0].text

            tools = (await client.list_tools()).tools
            assert all(own.annotations.read_only_hint for own in tools)
            knows = (await tool('schema'))['relations'][0]
            assert knows.startswith(':knows') and 'from :person' in knows
            (ada, *_) = (await tool('find_name', text='Ada'))['entities']
            assert ada['term'] == ':p0'
            (age,) = (await tool('find_name', text='36'))['values']
            assert age == {'attribute': ':age', 'value': '36', 'count': 1}
            assert (await tool('describe_entity', name=':p0'))['name'] == 'p0'
            stated = await tool('sparql', query=FRIENDS, predicted=0)
            assert len(stated['rows']) == len(friends)
            explained = await tool('explain', query=FRIENDS, predicted=1)
            last = explained['rows'][-1]
            assert not last['known'] and last['explanation'][0]['reason']
            refusal = await tool('sparql', query='ASK { :Adda ?r ?x }')
            assert 'Nearest' in refusal

            asked = await tool('ask', question='Who knows Ada?')
            assert asked['rows'][0]['known'] and ':p0' in asked['sparql']
            (best,) = (await tool('complete', relation=':knows', top=1))[
                'facts'
            ]
            fact = [f':{best[end]}' for end in ('head', 'relation', 'tail')]
            (scored,) = (await tool('score', facts=[fact]))['facts']
            assert scored['probability'] == pytest.approx(
                best['probability'], rel=1e-3
            )

            pairs, query = [], 'SELECT * { ?s :knows ?o }'
            facts = named_facts(served_run.graph)
            expected = sorted((h, t) for h, r, t in facts if r == 'knows')
            while len(pairs) < len(expected):
                page = await tool('sparql', query=query, skip=len(pairs))
                known = [row for row in page['rows'] if row['known']]
                assert 0 < len(known) < page['num_known'] == len(expected)
                assert len(page['rows']) == len(known) + 10
                pairs += [(row['s'], row['o']) for row in known]
                advice = f'skip={len(pairs)}' in ' '.join(page['hints'])
                assert advice == (len(pairs) < len(expected))
            assert sorted(pairs) == expected

    folder = str(served_run.folder)
    arguments = ['-m', 'torch_geometric_scone', 'serve', folder, '--stdio']
    program = StdioServerParameters(command=sys.executable, args=arguments)
    asyncio.run(talk(f'{url}/mcp' if transport == 'http' else program))


def test_an_agent_is_greeted_without_torch(served_run):
    script = (
        'import sys; from mcp.server import MCPServer\n'
        'from torch_geometric_scone.cli import main\n'
        'MCPServer.run = lambda *_: print("torch" in sys.modules)\n'
        'main(["serve", sys.argv[1], "--stdio"])'
    )
    command = [sys.executable, '-c', script, served_run.folder]
    assert subprocess.check_output(command, text=True) == 'False\n'
