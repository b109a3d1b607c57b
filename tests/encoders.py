"""A text encoder that is small enough to store, and quick to train."""

import json
import string

import torch
from transformers import BertConfig, BertModel, BertTokenizerFast


def tiny_encoder(folder, pooling=None):
    """Random weights over single letters. Returns the folder's name."""
    letters = string.ascii_lowercase + string.digits
    tokens = ['[PAD]', '[UNK]', '[CLS]', '[SEP]', '[MASK]', *letters]
    tokens += [f'##{letter}' for letter in letters]
    vocabulary = {token: at for at, token in enumerate(tokens)}
    BertTokenizerFast(vocab=vocabulary).save_pretrained(folder)
    config = BertConfig(
        vocab_size=len(tokens),
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=16,
        max_position_embeddings=256,
    )
    torch.manual_seed(0)
    BertModel(config).save_pretrained(folder)
    if pooling:
        (folder / '1_Pooling').mkdir()
        modes = {f'pooling_mode_{pooling}': True}
        (folder / '1_Pooling/config.json').write_text(json.dumps(modes))
    return str(folder)
