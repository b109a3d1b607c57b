"""The packages keep the order that CONTRIBUTING.md gives them."""

import ast
import re
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / 'torch_geometric_scone'
ROWS = re.findall(
    r'^\| (`.*?`) \|', (ROOT / 'CONTRIBUTING.md').read_text(), re.MULTILINE
)
ORDER = re.findall(r'\w+', ' '.join(ROWS))
ALLOWED = {
    ('runs._run', f'training.{n}') for n in ('quick_complex', 'update_folder')
}


def imports_of(module, text):
    """Yields the path of each name that is imported from the library."""
    package = f'{SOURCE.name}.{module}'.rpartition('.')[0]
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            start = ''
            if isinstance(node, ast.ImportFrom):
                name = '.' * node.level + (node.module or '')
                start = resolve_name(name, package) + '.'
            for alias in node.names:
                root, _, rest = (start + alias.name).partition('.')
                if root == SOURCE.name and rest:
                    yield rest


def faults_of(module, text):
    own = module.split('.')[0]
    for target in imports_of(module, text):
        other, *inner = target.split('.')
        if other == own or other not in ORDER or (module, target) in ALLOWED:
            continue
        if any(part.startswith('_') for part in inner) and own != '__main__':
            yield f'{module} imports the private {target}'
        place = ORDER.index(own) if own in ORDER else -1
        if ORDER.index(other) > place and not own.startswith('__'):
            yield f'{module} imports {target} from below'


def test_every_package_has_a_place():
    names = {path.stem for path in SOURCE.iterdir()}
    public = {name for name in names if not name.startswith('_')}
    assert public - {'py'} == set(ORDER)


def test_imports_point_upwards_and_at_what_is_offered():
    faults = []
    for path in SOURCE.rglob('*.py'):
        module = '.'.join(path.relative_to(SOURCE).with_suffix('').parts)
        faults += faults_of(module, path.read_text('utf-8'))
    assert faults == []


@pytest.mark.parametrize(
    ('module', 'text', 'fault'),
    [
        ('models._x', 'from ..query._plan import Plan', 'private'),
        ('models._x', 'from ..query import _plan', 'private'),
        ('models._x', 'import torch_geometric_scone.nn._groups', 'private'),
        ('models._x', 'def f():\n from .. import training', 'from below'),
        ('_files', 'from .graph import KnowledgeGraph', 'from below'),
    ],
)
def test_the_check_finds_faults(module, text, fault):
    (found,) = faults_of(module, text)
    assert fault in found
