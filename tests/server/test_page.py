"""The page's jobs, in a real browser."""

import csv
import json
import re
import shutil

import pytest
from helpers import named_facts
from playwright.sync_api import expect, sync_playwright
from serving import serving

from torch_geometric_scone.training import load_run

HOMES = 'SELECT ?x { ?x :lives_in :city0 }'
BROWSER = next(
    filter(None, map(shutil.which, ['chromium', 'google-chrome'])), None
)
pytestmark = pytest.mark.skipif(not BROWSER, reason='needs Chromium')
expect.set_options(timeout=60_000)


@pytest.fixture(scope='module')
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER)


@pytest.fixture
def page(browser):
    page, faults = browser.new_page(), []
    page.on('pageerror', lambda error: faults.append(error))
    page.on('console', lambda m: 'Policy' in m.text and faults.append(m.text))
    page.on('dialog', lambda dialog: faults.append(dialog))
    page.on('request', lambda r: '//127.0.0.1:' in r.url or faults.append(r))
    yield page
    page.close()
    assert faults == []


def editor(page):
    return page.get_by_role('textbox', name='Query')


def press(page, name):
    page.get_by_role('button', name=name).first.click()


def visit(page, url):
    page.goto(url)
    expect(page.get_by_role('navigation')).to_contain_text('knows')


def run_query(page, text):
    page.get_by_label('SPARQL').check()
    editor(page).fill(text)
    page.keyboard.press('Control+Enter')


def ask(page, text):
    editor(page).fill(text)
    page.keyboard.press('Enter')


def saved(page, name, folder):
    with page.expect_download() as download:
        press(page, f'Download {name}')
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def downloaded(page, folder, name='CSV'):
    path = saved(page, name, folder)
    with open(path, encoding='utf-8-sig', newline='') as file:
        return list(csv.reader(file))


def drawn_edges(page):
    """Each edge's ends, and whether it is dashed."""
    expect(page.locator('.drawing canvas').first).to_be_visible()
    return page.locator('.drawing').evaluate(
        """box => box._cyreg.cy.edges().map(edge => [
            edge.source().data('name'), edge.target().data('name'),
            edge.style('line-style') === 'dashed'])"""
    )


def members(run):
    facts = named_facts(run.graph)
    return {h for h, r, t in facts if (r, t) == ('is_a', 'person')}


def test_from_an_example_to_reasons_and_an_entity_by_keyboard(page, url):
    visit(page, url)
    page.get_by_role('navigation').get_by_role('button', name='knows').press(
        'Enter'
    )
    expect(page.locator('tr.known').first).to_contain_text('known')
    predicted = page.locator('tr.predicted').first
    expect(predicted).to_contain_text('%')
    predicted.get_by_role('button', name='Why?').press('Enter')
    expect(page.locator('tr.reasons')).to_contain_text('The rule')
    assert [edge[2] for edge in drawn_edges(page)].count(True) == 1

    page.get_by_role('searchbox').fill('ada')
    page.keyboard.press('Enter')
    found = page.locator('#result .card').get_by_role('button', name='Ada')
    expect(found).to_be_focused()
    page.keyboard.press('Enter')
    for text in ('Ada', 'Likely missing', 'age36', 'knows →'):
        expect(page.get_by_role('dialog')).to_contain_text(text)
    edges = drawn_edges(page)
    assert all('p0' in edge for edge in edges)
    assert {edge[2] for edge in edges} == {True, False}
    page.keyboard.press('Escape')
    expect(found).to_be_focused()


def test_a_view_survives_reloading_sharing_and_back(page, url, browser):
    visit(page, url)
    run_query(page, 'SELECT ?x { ?x :age 36 }')
    press(page, 'Ada')
    other = browser.new_page()
    other.goto(page.url)
    page.reload()
    for each in (page, other):
        expect(each.get_by_role('dialog')).to_contain_text('age36')
        expect(each.locator('#text')).to_have_value('SELECT ?x { ?x :age 36 }')
    other.close()
    page.go_back()
    expect(page.get_by_role('dialog')).to_be_hidden()
    run_query(page, HOMES)
    expect(page.locator('tr.known')).to_have_count(25)
    page.go_back()
    expect(page.locator('tr.known')).to_have_count(1)
    expect(editor(page)).to_have_value('SELECT ?x { ?x :age 36 }')


@pytest.mark.parametrize(
    ('text', 'label'),
    [
        ('Heathrow Airport', 'London Heathrow'),
        ('Heathr', 'London Heathrow'),
        ('heatrow', 'London Heathrow'),
        ('Zurich', 'Zürich-Kloten Airport'),
    ],
)
def test_search_goes_by_words_and_prefixes(page, url, text, label):
    visit(page, url)
    page.get_by_role('searchbox').fill(text)
    page.keyboard.press('Enter')
    expect(page.locator('#result .card button').first).to_have_text(label)


def test_an_entity_lists_all_its_facts(page, url, served_run):
    page.goto(f'{url}/#entity=person')
    press(page, 'Show the other')
    links = page.locator('dd .link')
    expect(links).to_have_count(len(members(served_run)))
    names = links.evaluate_all('links => links.map(link => link.title)')
    assert set(names) == members(served_run)


def test_rows_page_sort_and_download_whole(page, url, served_run, tmp_path):
    visit(page, url)
    run_query(page, 'SELECT ?x { ?x :is_a :person }')
    press(page, re.compile('^x$'))
    first = page.locator('tr.known .link').first
    expect(first).to_contain_text('<img')
    press(page, 'Next')
    expect(page.locator('.pager')).to_contain_text('26 to 50 of')
    press(page, re.compile('^x$'))
    last = max(members(served_run), key=lambda name: int(name[1:]))
    expect(first).to_have_text(last)
    rows = downloaded(page, tmp_path)[1:]
    assert {r[0] for r in rows if r[3] == 'true'} == members(served_run)
    assert rows[0][0] == last and ['p0', 'Ada'] in [row[:2] for row in rows]


def test_an_ask_and_a_count_download_with_their_types(page, url, tmp_path):
    def row():
        return json.loads(saved(page, 'JSON', tmp_path).read_text())['rows'][0]

    visit(page, url)
    run_query(page, 'ASK { :p0 :knows :p1 }')
    assert row()['answer'] is False and 0 < row()['probability'] < 0.1
    assert downloaded(page, tmp_path)[1][0] == 'false'
    run_query(page, 'SELECT (COUNT(*) AS ?n) { ?s ?p ?o }')
    assert row()['n'] > 1000
    assert downloaded(page, tmp_path)[1][0] == str(row()['n'])


def test_names_stay_text_in_the_page_and_in_a_download(page, url, tmp_path):
    visit(page, url)
    run_query(
        page,
        'SELECT ?x ?label { ?x rdfs:label ?label '
        'FILTER(STR(?x) > "urn:graph:p") } ORDER BY ?x',
    )
    expect(page.locator('tr.known').nth(1)).to_contain_text('<img src=x')
    expect(page.locator('main img')).to_have_count(0)
    rows = downloaded(page, tmp_path)
    added = ['probability', 'known', 'predicted_facts']
    assert rows[0] == ['x', 'label', 'x_label', *added]
    assert rows[3] == ['p60', '\t=1+1', '\t=1+1', '1', 'true', '[]']


def test_counts_and_thresholds(page, url):
    visit(page, url)
    run_query(page, 'SELECT (COUNT(*) AS ?n) { ?x :lives_in :city0 }')
    expect(page.get_by_role('columnheader', name='expected')).to_be_visible()
    mode = page.get_by_label('Rows to show')
    mode.select_option('threshold')
    page.get_by_label('Least probability').fill('50')
    press(page, 'Run')
    expect(page.locator('#result')).to_contain_text('of at least 0.5')
    page.get_by_label('Least probability').fill('500')
    press(page, 'Run')
    expect(page.get_by_role('alert')).to_contain_text('percentage')
    expect(page.locator('#result')).to_be_empty()
    mode.select_option('stated')
    press(page, 'Run')
    expect(page.locator('tr.known')).to_have_count(1)


def test_the_editor_completes_names_and_points_at_faults(page, url):
    visit(page, url)
    run_query(page, 'ASK { # 😀\n :Adda ?r ?x }')
    expect(page.get_by_role('alert')).to_contain_text("Nearest: 'p0'")
    expect(page.locator('mark')).to_have_text(':Adda')
    run_query(page, 'SELECT ?x {\n ?x :knows ?y .\n ?y :likes }\nLIMIT 5')
    expect(page.locator('mark')).to_contain_text(':likes }')
    editor(page).fill('')
    for typed, offer in (('ASK { ?x :liv', ':lives_in'), (':heath', ':city0')):
        page.keyboard.type(typed)
        expect(page.locator('#names li').first).to_contain_text(offer)
        page.keyboard.press('Tab')
    expect(editor(page)).to_have_value('ASK { ?x :lives_in :city0 ')


def test_a_late_reply_does_not_replace_a_newer_entity(page, url):
    held = []
    page.route('**/api/entity?name=p0', lambda route: held.append(route))
    visit(page, url)
    with page.expect_request('**/api/entity?name=p0'):
        page.evaluate("location.hash = 'entity=p0'")
    page.evaluate("location.hash = 'entity=city0'")
    title = page.get_by_role('dialog').get_by_role('heading', level=2)
    expect(title).to_have_text('London Heathrow')
    held[0].continue_()
    page.wait_for_timeout(1000)
    assert title.inner_text() == 'London Heathrow'


def test_a_typed_query_outlives_an_example(page, url):
    visit(page, url)
    page.get_by_label('SPARQL').check()
    editor(page).fill('SELECT ?mine')
    page.get_by_label('English').check()
    examples = page.get_by_role('navigation')
    press(examples, 'knows')
    page.go_back()
    page.get_by_label('SPARQL').check()
    expect(editor(page)).to_have_value('SELECT ?mine')
    for name in ('knows', 'likes'):
        press(examples, name)
    press(page, 'Back to what you typed')
    page.get_by_role('link', name='Ask').click()
    page.reload()
    expect(editor(page)).to_have_value('SELECT ?mine')


def test_a_phone_shows_the_probability_and_why(page, url):
    page.set_viewport_size({'width': 360, 'height': 640})
    visit(page, url)
    run_query(page, 'SELECT * { :p0 :knows ?x . ?x :lives_in ?y ; :likes ?z }')
    for control in (page.locator('td .badge'), page.get_by_text('Why?')):
        expect(control.first).to_be_in_viewport(ratio=1)
    for box in ('html', '.rows'):
        assert page.locator(box).evaluate(
            'e => e.scrollWidth <= e.clientWidth'
        )
    press(page, 'likes')
    expect(page.locator('tr.known').first).to_be_in_viewport()


def test_plain_messages(page, served_run, tmp_path):
    shutil.copytree(
        served_run.folder, tmp_path / 'run', ignore=lambda *_: ['qa']
    )
    with serving(tmp_path / 'run') as url:
        visit(page, url)
        expect(page.get_by_label('SPARQL')).to_be_checked()
        page.get_by_label('English').check()
        ask(page, 'Who knows Ada?')
        expect(page.get_by_role('alert')).to_have_text(
            'This run has not been set up for questions in English. Ask in '
            'SPARQL.'
        )
    run_query(page, HOMES)
    expect(page.get_by_role('alert')).to_contain_text('cannot be reached')


def test_it_opens_in_english_with_examples(page, url):
    visit(page, url)
    page.locator('.examples button').first.click()
    expect(page.locator('tr.known').first).to_be_visible()
    ask(page, 'Who knows Ada?')
    page.locator('#result summary').click()
    press(page, 'Edit as SPARQL')
    expect(editor(page)).to_have_value(re.compile(':p0'))


def test_a_declined_question_offers_its_readings(page, url):
    visit(page, url)
    ask(page, 'Who secretly knows Ada?')
    expect(page.get_by_text("nothing like 'secretly'")).to_be_visible()
    expect(page.locator('tr.known')).to_have_count(0)
    page.locator('#result ul button').first.click()
    expect(page.locator('tr.known').first).to_be_visible()


def test_a_review_ends_in_files_for_an_update(page, url, served_run, tmp_path):
    def judge(*keys):
        facts = []
        for key in keys:
            expect(card.locator('.because')).to_be_in_viewport()
            head, tail = card.locator('h2 .link').all()
            relation = card.locator('h2 .relation').inner_text().split()[0]
            names = (end.get_attribute('title') for end in (head, tail))
            facts.append((next(names), relation, next(names)))
            page.keyboard.press(key)
        return facts

    visit(page, url)
    page.get_by_role('link', name='Review').click()
    card = page.locator('.review')
    added, false, _ = judge('a', 'r', 'a')
    page.keyboard.press('k')
    expect(card).to_contain_text('accepted')
    page.keyboard.press('u')
    page.reload()
    expect(card).to_contain_text('3 of 100')
    page.get_by_label('Facts to review').select_option('audit')
    expect(card).to_contain_text('likely to be right', timeout=300_000)
    expect(card).to_be_focused()
    kept, wrong = judge('a', 'r')

    run = load_run(shutil.copytree(served_run.folder, tmp_path / 'run'))
    before = set(named_facts(run.graph))
    add, reject = (saved(page, name, tmp_path) for name in ('add', 'reject'))
    run.update(add, reject=reject)
    assert kept in before
    assert set(named_facts(run.graph)) == before - {wrong} | {added}
    assert list(run.score([false, wrong])['probability']) == [0, 0]


def test_undo_takes_back_the_latest_verdicts(page, url):
    visit(page, url)
    page.get_by_role('link', name='Review').click()
    expect(page.locator('.review')).to_be_focused()
    for key in 'aaruu':
        page.keyboard.press(key)
    expect(page.locator('.review')).to_contain_text('2 of 100')
    for text in ('add.csv (1)', 'reject.csv (0)'):
        expect(page.locator('#result')).to_contain_text(text)
    for key in 'kru':  # That replaces the first verdict, and restores it.
        page.keyboard.press(key)
    expect(page.locator('.review')).to_contain_text('1 of 100 accepted')


def test_a_verdict_is_forgotten_once_an_update_changes_its_fact(
    page, served_run, tmp_path
):
    run = load_run(shutil.copytree(served_run.folder, tmp_path / 'run'))
    with serving(run.folder) as url:
        visit(page, url)
        page.get_by_role('link', name='Review').click()
        expect(page.locator('.review')).to_be_focused()
        for key in 'aaar':
            page.keyboard.press(key)
        with page.expect_response('**/api/status'):
            _, applied, corrected, waiting = downloaded(page, tmp_path, 'add')
        run.update([applied], reject=[corrected])
        page.evaluate("dispatchEvent(new Event('focus'))")
        expect(page.locator('#result')).to_contain_text('add.csv (1)')
        assert downloaded(page, tmp_path, 'add')[1:] == [waiting]

        run.update(reject=saved(page, 'reject', tmp_path))
        page.reload()
        for text in ('add.csv (1)', 'reject.csv (0)'):
            expect(page.locator('#result')).to_contain_text(text)
    assert run.score([corrected])['reason'][0] == 'It was rejected as false.'


def test_another_kind_of_rows_runs_the_query_again(page, url):
    visit(page, url)
    page.get_by_role('navigation').get_by_role('button', name='knows').click()
    expect(page.locator('tr.predicted').first).to_be_visible()
    page.get_by_label('Rows to show').select_option('stated')
    expect(page.get_by_role('status')).to_contain_text(', 0 predicted')


def test_the_page_asks_for_the_token(page, guarded_url):
    page.goto(guarded_url)
    page.get_by_label('This server needs its token').fill('sesame')
    page.keyboard.press('Enter')
    expect(page.get_by_role('navigation')).to_contain_text('works_in')
