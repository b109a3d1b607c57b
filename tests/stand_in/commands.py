"""Runs commands and scripts on the stand-in: python commands.py LIBRARY JSON.

Prints a line of JSON for each, with what it printed and what the device did.
"""

import contextlib
import ctypes
import io
import json
import runpy
import sys


def main():
    ctypes.CDLL(sys.argv[1])  # Before torch, which looks for a backend once.
    import device

    from torch_geometric_scone import cli

    def run(arguments):
        if not arguments[0].endswith('.py'):
            return cli.main([*arguments, '--device', 'cuda'])
        sys.argv = arguments  # A script must find the GPU by itself.
        runpy.run_path(arguments[0])
        return 0

    device.install()
    for arguments in json.loads(sys.argv[2]):
        device.counts.clear()
        with contextlib.redirect_stdout(io.StringIO()) as out:
            status = run(arguments)
        result = {'status': status, 'out': out.getvalue(), **device.counts}
        print(json.dumps(result))


if __name__ == '__main__':
    main()
