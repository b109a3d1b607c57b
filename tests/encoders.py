"""A text encoder that is small enough to store, and quick to train."""

import string

import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense, Pooling
from transformers import BertConfig, BertModel, BertTokenizerFast


def tiny_encoder(folder, pooling=None):
    """Random weights over single letters. Returns the folder's name. With a
    pooling, it also has a prompt and a dense layer."""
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
        library = SentenceTransformer(str(folder), device='cpu')
        layers = [library[0], Pooling(16, pooling), Dense(16, 8)]
        SentenceTransformer(modules=layers, prompts={'query': 'ask '}).save(
            str(folder)
        )
    return str(folder)
