r"""The files of the page."""

from pathlib import Path

from starlette.requests import Request
from starlette.responses import Response

_FOLDER = Path(__file__).with_name('page')
_MEDIA_TYPES = {
    '.html': 'text/html',
    '.css': 'text/css',
    '.js': 'text/javascript',
    '.svg': 'image/svg+xml',
    '.txt': 'text/plain',
}
PAGE_FILES = {'/': _FOLDER / 'index.html'} | {
    f'/{file.relative_to(_FOLDER).as_posix()}': file
    for file in _FOLDER.rglob('*')
    if file.suffix in _MEDIA_TYPES
}


async def page_file(request: Request) -> Response:
    root = request.scope.get('root_path', '')
    file = PAGE_FILES[request.scope['path'].removeprefix(root)]
    return Response(file.read_bytes(), media_type=_MEDIA_TYPES[file.suffix])
