import doctest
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
