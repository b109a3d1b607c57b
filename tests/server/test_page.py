"""The page's jobs, in a real browser."""

import csv
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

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
    page.on('dialog', lambda dialog: faults.append(dialog))
    page.on('request', lambda r: '//127.0.0.1:' in r.url or faults.append(r))
    yield page
    page.close()
    assert faults == []


def run_query(page, text):
    page.get_by_role('textbox', name='Query').fill(text)
    page.keyboard.press('Control+Enter')


def test_from_an_example_to_reasons_and_an_entity_by_keyboard(page, url):
    page.goto(url)
    page.get_by_role('navigation').get_by_role('button', name='knows').press(
        'Enter'
    )
    expect(page.locator('tr.known').first).to_contain_text('known')
    predicted = page.locator('tr.predicted').first
    expect(predicted).to_contain_text('%')
    predicted.get_by_role('button', name='Why?').press('Enter')
    expect(page.locator('tr.reasons')).to_contain_text('The rule')

    page.get_by_role('searchbox').fill('ada')
    page.keyboard.press('Enter')
    found = page.locator('#result .card').get_by_role('button', name='Ada')
    expect(found).to_be_focused()
    page.keyboard.press('Enter')
    for text in ('Ada', 'Likely missing', 'age36', 'knows →'):
        expect(page.get_by_role('dialog')).to_contain_text(text)
    page.keyboard.press('Escape')
    expect(found).to_be_focused()


def test_names_stay_text_in_the_page_and_in_a_download(page, url):
    page.goto(url)
    run_query(page, 'SELECT ?x ?label { ?x rdfs:label ?label } ORDER BY ?x')
    expect(page.locator('tr.known').nth(1)).to_contain_text('<img src=x')
    expect(page.locator('main img')).to_have_count(0)
    with page.expect_download() as download:
        page.get_by_role('button', name='Download CSV').click()
    with open(download.value.path(), encoding='utf-8-sig', newline='') as file:
        rows = list(csv.reader(file))
    assert rows[0] == [
        'x',
        'label',
        'x_label',
        'probability',
        'known',
        'predicted_facts',
    ]
    assert rows[3] == ['p60', '\t=1+1', '\t=1+1', '1', 'true', '[]']


def test_counts_thresholds_and_errors(page, url):
    page.goto(url)
    run_query(page, 'SELECT (COUNT(*) AS ?n) { ?x :lives_in :city0 }')
    expect(page.get_by_role('columnheader', name='expected')).to_be_visible()
    page.get_by_role('combobox').select_option('threshold')
    page.get_by_role('button', name='Run').click()
    expect(page.locator('#result')).to_contain_text('of at least 0.5')
    run_query(page, 'ASK { :Adda ?r ?x }')
    expect(page.get_by_role('alert')).to_contain_text("Nearest: 'p0'")


def test_a_question_in_english(page, url):
    page.goto(url)
    page.get_by_label('English').check()
    page.get_by_role('textbox', name='Query').fill('Who knows Ada?')
    page.keyboard.press('Enter')
    expect(page.locator('tr.known').first).to_be_visible()
    page.get_by_role('button', name='Edit as SPARQL').click()
    assert ':p0' in page.get_by_role('textbox', name='Query').input_value()


def test_a_declined_question_offers_its_readings(page, url):
    page.goto(url)
    page.get_by_label('English').check()
    page.get_by_role('textbox', name='Query').fill('Who secretly knows Ada?')
    page.keyboard.press('Enter')
    expect(page.get_by_text("nothing like 'secretly'")).to_be_visible()
    expect(page.locator('tr.known')).to_have_count(0)
    page.locator('#result ol button').first.click()
    expect(page.locator('tr.known').first).to_be_visible()


def test_the_page_asks_for_the_token(page, guarded_url):
    page.goto(guarded_url)
    page.get_by_label('This server needs its token').fill('sesame')
    page.keyboard.press('Enter')
    expect(page.get_by_role('navigation')).to_contain_text('works_in')
