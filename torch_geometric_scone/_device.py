import os

import torch


def choose_device(name: torch.device | str | None) -> torch.device:
    r"""Returns the named device, or else this process's GPU if it has one."""
    if name is None:
        name = 'cuda' if torch.cuda.is_available() else 'cpu'
    try:
        device = torch.device(name)
    except RuntimeError as error:
        raise ValueError(
            f"{name!r} is not a device: try 'cpu', 'cuda' or 'cuda:1'"
        ) from error
    if device.type == 'cpu':
        return device

    if device.type == 'cuda' and device.index is None:
        device = torch.device('cuda', int(os.environ.get('LOCAL_RANK', 0)))
    present = torch.accelerator.current_accelerator(check_available=True)
    count = 0
    if present is not None and present.type == device.type:
        count = torch.accelerator.device_count()
    if (device.index or 0) >= count:
        raise ValueError(
            f"The device '{name}' is not available: torch {torch.__version__} "
            f'sees {count} of that kind here'
        )
    return device


def fastest_precision(device: torch.device) -> str:
    r"""Without units for it, bf16 is several times slower than fp32. Intel's
    AVX-512 instructions for it are slower too, and AMD's are faster."""
    if device.type == 'cuda':
        has_units = torch.cuda.get_device_capability(device) >= (8, 0)
    elif device.type == 'cpu':
        features = torch.cpu.get_capabilities()
        is_amd = features.get('sse4a')
        has_units = bool(features.get('avx512_bf16' if is_amd else 'amx_bf16'))
    else:
        has_units = False
    return 'bf16' if has_units else 'fp32'
