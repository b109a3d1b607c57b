import doctest
import re
import shutil

import pytest
from helpers import REPOSITORY

PAGES = [
    page
    for page in [
        REPOSITORY / 'README.md',
        *sorted(REPOSITORY.glob('docs/*.md')),
    ]
    if '>>>' in page.read_text(encoding='utf-8')
]


@pytest.mark.parametrize('page', PAGES, ids=lambda page: page.name)
def test_examples_print_what_the_page_shows(page, tmp_path, monkeypatch):
    samples = 'datasets/samples'
    shutil.copytree(REPOSITORY / samples, tmp_path / samples)
    monkeypatch.chdir(tmp_path)
    result = doctest.testfile(str(page), False, encoding='utf-8')
    assert result.attempted > 0 and result.failed == 0


def anchors_of(page):
    text = re.sub(r'```.*?```', '', page.read_text('utf-8'), flags=re.DOTALL)
    return {
        re.sub(r'[^\w -]', '', heading.lower()).replace(' ', '-')
        for heading in re.findall(r'^#+ (.*)', text, re.MULTILINE)
    }


def test_every_link_leads_somewhere():
    patterns = '*.md', 'docs/*.md', 'datasets/README.md'
    pages = [page for each in patterns for page in REPOSITORY.glob(each)]
    links = [
        (page, page.parent / name if name else page, anchor)
        for page in pages
        for name, anchor in re.findall(
            r'\]\(([\w./-]*)(?:#([\w-]+))?\)', page.read_text('utf-8')
        )
    ]
    broken = [
        (page.name, target.name, anchor)
        for page, target, anchor in links
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]
    assert links and broken == []
