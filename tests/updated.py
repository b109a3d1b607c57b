"""A company before and after an update."""

from company import company_triples

from torch_geometric_scone.training import load_run

NEWCOMERS = {f'p{i}' for i in range(288, 300)}
OLD = [t for t in company_triples() if not NEWCOMERS & set(t)]
NEW = [t for t in company_triples() if NEWCOMERS & set(t)]
HOMES = [t for t in NEW if t[1] == 'lives_in']
COMPLEX = {'model': 'complex', 'hidden_channels': 16, 'device': 'cpu'}


def update(folder, **arguments):
    run = load_run(folder)
    run.update(**arguments)
    return run


def files(folder):
    return {p: p.read_bytes() for p in folder.rglob('*') if p.is_file()}
