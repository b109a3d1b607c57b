r"""Inductive benchmarks, which hold a graph to train on and an *inference*
graph of other entities."""

from pathlib import Path

# The inference graph's facts, and its valid and test facts.
_LAYOUTS = (
    ('inference_graph.txt', 'inf_valid.txt', 'inf_test.txt'),  # ULTRA
    ('inference_graph.txt', 'inference_valid.txt', 'inference_test.txt'),
    ('train_ind.txt', 'valid_ind.txt', 'test_ind.txt'),  # ULTRA's GraIL
    (
        'inference.txt',
        'inference_validation.txt',
        'inference_test.txt',
    ),  # ILPC
    ('msg.txt', 'valid.txt', 'test.txt'),  # InGram
)
_TRAINING = {
    'train': ('transductive_train.txt', 'train.txt'),
    'val': ('transductive_valid.txt', 'valid.txt'),
    'test': ('transductive_test.txt', 'test.txt'),
}

Files = dict[str, Path]


def inductive_files(folder: Path) -> tuple[Files, Files] | None:
    r"""The files of each split, for the two graphs, if the folder has both."""
    for names in _LAYOUTS:
        paths = zip(_TRAINING, (folder / name for name in names), strict=True)
        inference = {split: path for split, path in paths if path.is_file()}
        training = {
            split: folder / name
            for split, choices in _TRAINING.items()
            for name in reversed(choices)
            if name not in names and (folder / name).is_file()
        }
        if 'train' in training and inference.keys() >= {'train', 'test'}:
            return training, inference
    return None
