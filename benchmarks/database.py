"""Times scone load on made-up shops in SQLite, and kills updates of one."""

import argparse
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from common import SCONE, report, run_python

from torch_geometric_scone.training import load_run

# By table, its share of the rows in each shape, its columns, and row i of it.
TABLES = {
    'customer': (
        {'links': 0.1, 'things': 0.2},
        'id INTEGER PRIMARY KEY, name TEXT, mail TEXT, city TEXT, born DATE',
        "i, 'Customer ' || i, 'c' || i || '@example.org', "
        "'City ' || i % 5000, date(-i % 20000 * 86400, 'unixepoch')",
    ),
    'product': (
        {'links': 0.01, 'things': 0.01},
        'id INTEGER PRIMARY KEY, title TEXT, price REAL',
        "i, 'Product ' || i, i * 7919 % 10000 / 100.0",
    ),
    'sale': (
        {'links': 0.29, 'things': 0.79},
        'id INTEGER PRIMARY KEY, customer_id INTEGER REFERENCES customer, '
        'at TIMESTAMP, total REAL, status TEXT',
        "i, 1 + i * 7919 % {customer}, datetime(1.5e9 + 37 * i, 'unixepoch'), "
        "i * 104729 % 100000 / 100.0, 'state ' || i % 5",
    ),
    'line': (
        {'links': 0.6, 'things': 0},
        'sale_id INTEGER REFERENCES sale, '
        'product_id INTEGER REFERENCES product, '
        'quantity INTEGER, price REAL, PRIMARY KEY (sale_id, product_id)',
        '1 + i % {sale}, 1 + (i * 7919 + i / {sale}) % {product}, 1 + i % 9, '
        'i * 31 % 10000 / 100.0',
    ),
}


def write_shop(path, shape, size):
    counts = {
        name: round(size * table[0][shape]) for name, table in TABLES.items()
    }
    with closing(sqlite3.connect(path)) as connection, connection:
        for name, (_, columns, row) in TABLES.items():
            connection.execute(f'CREATE TABLE {name} ({columns})')
            connection.execute(
                f'WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 '
                f'FROM n LIMIT {counts[name]}) INSERT INTO {name} SELECT '
                f'{row.format(**counts)} FROM n'
            )
    return str(path)


def time_load(folder, shape, size):
    path, start = (
        write_shop(folder / 'shop.db', shape, size),
        time.perf_counter(),
    )
    peak = run_python(*SCONE, 'load', path, '--out', str(folder / 'run'))
    report(f'{size:,} rows, mostly {shape}', time.perf_counter() - start, 's')
    report('  its peak memory', peak, 'GB')


def kill_updates(folder, count):
    """Each update changes a sale and one of its lines. It is killed later and
    later after it has begun to write."""
    run, edits = folder / 'run', folder / 'edits'
    run_python(
        *SCONE,
        'load',
        write_shop(folder / 'shop.db', 'links', 200_000),
        '--out',
        str(run),
    )
    edits.mkdir()
    sparql = (
        'SELECT * { :sale:1 :total ?t ; :line :product:1 {| :price ?p |} }'
    )
    stated, num_new = 0, 0
    for number in range(count + 1):
        (edits / 'sale.csv').write_text(f'id,total\n1,{number}\n')
        (edits / 'line.csv').write_text(
            f'sale_id,product_id,price\n1,1,{number}\n'
        )
        before = set(run.iterdir())
        update = subprocess.Popen(
            [sys.executable, *SCONE, 'update', run, '--add', edits],
            stderr=subprocess.DEVNULL,
        )
        while update.poll() is None and set(run.iterdir()) <= before:
            time.sleep(0.001)
        start = time.perf_counter()
        if number == 0:  # This one shows how long the writing takes.
            while update.poll() is None and (run / 'names.json').exists():
                time.sleep(0.001)
            writing = time.perf_counter() - start
        else:
            time.sleep(1.3 * writing * number / count)
            update.kill()
        update.wait()
        (found,) = load_run(run).query(sparql)[['t', 'p']].to_numpy().tolist()
        if found not in ([stated] * 2, [number] * 2):
            sys.exit(f'Update {number} left {found}, after {stated}')
        stated, num_new = found[0], num_new + (found[0] == number > 0)
    print(f'{count} killed updates: {count - num_new} old runs, {num_new} new')


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    '--rows', type=int, nargs='*', default=[1_250_000, 2_500_000, 5_000_000]
)
parser.add_argument('--kills', type=int, default=20)
args = parser.parse_args()

for shape in ('links', 'things'):
    for size in args.rows:
        with tempfile.TemporaryDirectory() as folder:
            time_load(Path(folder), shape, size)
if args.kills:
    with tempfile.TemporaryDirectory() as folder:
        kill_updates(Path(folder), args.kills)
