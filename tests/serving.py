"""A real server on loopback, and requests to it."""

import http.client
import json
import re
import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import urlencode


@contextmanager
def serving(*arguments):
    command = [sys.executable, '-m', 'torch_geometric_scone', 'serve']
    command += [*map(str, arguments), '--port', '0']
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            line = next(line for line in server.stderr if 'Serving' in line)
            yield re.search(r'http://127.0.0.1:\d+', line)[0]
        finally:
            server.kill()


def call(url, path, body=None, headers=None, method=None, **parameters):
    headers = {'Content-Type': 'application/json'} | (headers or {})
    connection = http.client.HTTPConnection(url.removeprefix('http://'))
    data = json.dumps(body) if isinstance(body, dict) else body
    method = method or ('GET' if body is None else 'POST')
    connection.request(
        method, f'{path}?{urlencode(parameters)}', data, headers
    )
    reply = connection.getresponse()
    content = reply.read()
    connection.close()
    is_json = content and 'json' in reply.headers['Content-Type']
    return (
        reply.status,
        json.loads(content) if is_json else content,
        reply.headers,
    )
