import hashlib
import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from torch_geometric_scone.datasets import NELL995, FB15k, FB15k_237, _download


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        start = int(self.headers['Range'][6:-1]) if server.has_ranges else 0
        server.starts.append(start)
        if server.error or start >= len(server.archive):
            return self.send_error(server.error or 416)
        body = server.archive[start:]
        self.send_response(206 if server.has_ranges else 200)
        self.send_header('Content-Length', len(body))
        self.end_headers()
        self.wfile.write(body[: server.cuts.pop(0)] if server.cuts else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(benchmark_folder, monkeypatch):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, 'w') as archive:
        for name in ('FB15k-betae', 'FB15k-237-betae', 'NELL-betae'):
            for path in benchmark_folder.iterdir():
                archive.write(path, f'data/{name}/{path.name}')
        archive.writestr('biokg/raw/nested/file', 'content')
    with HTTPServer(('127.0.0.1', 0), Handler) as server:
        server.archive, server.starts, server.cuts = buffer.getvalue(), [], []
        server.has_ranges, server.error = True, None
        monkeypatch.setenv('no_proxy', '127.0.0.1')
        url = f'http://127.0.0.1:{server.server_port}/KG_data.zip'
        md5 = hashlib.md5(server.archive).hexdigest()
        for name, real in _download.DOWNLOADS.items():
            local = real._replace(url=url, md5=real.md5 and md5)
            monkeypatch.setitem(_download.DOWNLOADS, name, local)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_one_download_serves_all_benchmarks(server, tmp_path, graph):
    for benchmark in (FB15k, FB15k_237, NELL995):
        dataset = benchmark(tmp_path, split='test')
        assert dataset.graph.fingerprint == graph.fingerprint
        assert dataset.origin == 'read'
    assert server.starts == [0]


def test_an_interrupted_download_continues(server, tmp_path):
    server.cuts = [1000] * 4
    with pytest.raises(OSError, match='Run again'):
        FB15k(tmp_path)
    assert not (tmp_path / 'KG_data.zip').exists()
    assert len(FB15k(tmp_path)) > 0
    assert server.starts == [0, 1000, 2000, 3000, 4000]


def test_a_server_without_ranges_starts_over(server, tmp_path):
    server.has_ranges, server.cuts = False, [1000]
    assert len(FB15k(tmp_path)) > 0


def test_a_download_killed_at_its_very_end(server, tmp_path):
    (tmp_path / 'KG_data.zip.partial').write_bytes(server.archive)
    assert len(FB15k(tmp_path)) > 0


def test_a_wrong_checksum_is_not_kept(server, tmp_path):
    intact, server.archive = server.archive, server.archive[::-1]
    with pytest.raises(OSError, match='checksum'):
        FB15k(tmp_path)
    server.archive = intact
    assert len(FB15k(tmp_path)) > 0


def test_by_hand(server, tmp_path):
    server.error, archive = 404, tmp_path / 'KG_data.zip'
    with pytest.raises(OSError, match='by hand') as caught:
        NELL995(tmp_path)
    assert str(archive) in str(caught.value)
    archive.write_bytes(server.archive[:-10])
    with pytest.raises(ValueError, match='cut short'):
        NELL995(tmp_path)
    archive.write_bytes(server.archive)
    assert len(NELL995(tmp_path)) > 0


def test_an_archive_without_a_published_checksum(server, tmp_path):
    intact = server.archive
    server.archive = intact.replace(b'content', b'damaged')
    with pytest.raises(OSError, match='checksum'):
        _download.fetch_benchmark('ogbl-biokg', tmp_path)
    server.archive = intact
    _download.fetch_benchmark('ogbl-biokg', tmp_path)
    assert (tmp_path / 'ogbl_biokg/raw/nested/file').read_text() == 'content'
    with pytest.raises(ValueError, match='no folder wikikg-v2'):
        _download.fetch_benchmark('ogbl-wikikg2', tmp_path)
