r"""Pretrained text encoders, which sentence-transformers loads."""

import re
from typing import Any

import torch

from ._extras import import_extra
from ._log import logger

ENCODER = 'sentence-transformers/all-MiniLM-L6-v2'
# The models of E5 need a prefix, which their files do not record.
_E5 = re.compile(r'(^|[/-])e5-(small|base|large)(?!.*instruct)')


def load_encoder(name: str) -> tuple[Any, str]:
    r"""Takes a model's name on the hub, or a folder. Returns the encoder on
    the CPU, and the prompt that each text must start with."""
    library = import_extra(
        'sentence_transformers', 'qa', 'sentence-transformers'
    )
    logger.info(f'Loading the text encoder {name}.')
    try:
        encoder = library.SentenceTransformer(
            name,
            device='cpu',
            trust_remote_code=False,
            # With kernels on, a GPU would fetch and run code from the hub.
            model_kwargs={'use_kernels': False, 'dtype': torch.float32},
        )
        encoder.encode(['Does it encode?'], show_progress_bar=False)
    except Exception as error:  # Its type depends on the HTTP library.
        reason = ' '.join(str(error).split())[:200]
        raise OSError(
            f'The text encoder {name!r} could not be loaded. Check its name '
            f'and the connection, or give a folder that holds it (--encoder). '
            f'The cause: {reason}'
        ) from error
    # The queries' prompt is also the one for comparing like with like.
    prompt = encoder.prompts.get(encoder.default_prompt_name or 'query')
    return encoder, prompt or ('query: ' if _E5.search(name) else '')
