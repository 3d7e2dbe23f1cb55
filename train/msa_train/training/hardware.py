"""Where training runs, and at what precision."""

from collections.abc import Sequence
from pathlib import Path

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.state import AcceleratorState

from msa_runtime.errors import MsaError
from msa_train.training.tracking import LOGS, check_trackers


def torch_device(device: str) -> str:
    if device == "cuda" and not torch.cuda.is_available():
        cause = "finds no usable GPU" if torch.version.cuda else "was built without CUDA"
        raise MsaError(f"CUDA was asked for, but PyTorch {torch.__version__} {cause}. Use --device cpu.")
    return "cuda" if device != "cpu" and torch.cuda.is_available() else "cpu"


def new_accelerator(device: str, mixed_precision: str, trackers: Sequence[str] = (), out: Path = Path()) -> Accelerator:
    check_trackers(trackers)
    on_cpu = torch_device(device) == "cpu"
    if mixed_precision == "auto":
        mixed_precision = fastest_precision(on_cpu)
    # Accelerate keeps the first precision and device that a process asks for, and a study trains many runs.
    AcceleratorState._reset_state()
    # Without cpu=True, every process that torchrun starts on CPUs takes itself for the main one.
    ddp = DistributedDataParallelKwargs(find_unused_parameters=True, broadcast_buffers=False)
    return Accelerator(
        cpu=on_cpu,
        mixed_precision=mixed_precision,
        kwargs_handlers=[ddp],
        log_with=list(trackers) or None,
        project_dir=out / LOGS,
    )


def fastest_precision(on_cpu: bool) -> str:
    """Emulated bf16 is several times slower than fp32, so it is used only where the hardware has it."""
    if on_cpu:
        return "bf16" if torch.cpu._is_avx512_bf16_supported() else "no"
    return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
