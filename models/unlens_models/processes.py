"""Training in several processes, as `torchrun` and `accelerate launch` start them.

Each takes its own batches and they average their gradients. Only the leader writes files.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, distributed, nn


def rank() -> int:
    return distributed.get_rank() if _joined() else 0


def count() -> int:
    return distributed.get_world_size() if _joined() else 1


def is_leader() -> bool:
    return rank() == 0


def _joined() -> bool:
    return distributed.is_available() and distributed.is_initialized()


@contextmanager
def together() -> Iterator[None]:
    """Join the other processes, if a launcher started any."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield
        return
    if on_gpus := torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("cpu:gloo,cuda:nccl" if on_gpus else "gloo")
    try:
        yield
    finally:
        distributed.destroy_process_group()


def leaders(*numbers: float) -> list[float]:
    """The leader's values, for whatever follows its clock or its files."""
    shared = torch.tensor(numbers, dtype=torch.float64)
    follow_leader([shared])
    return shared.tolist()


def follow_leader(tensors: Iterable[Tensor]) -> None:
    for tensor in tensors if count() > 1 else ():
        packed = tensor.contiguous()
        distributed.broadcast(packed, 0)
        tensor.copy_(packed)


def average_gradients(model: nn.Module) -> None:
    """One process's NaN reaches all, so they all skip the same steps."""
    if count() > 1:
        gradients = [each.grad for each in model.parameters() if each.grad is not None]
        total = torch.cat([each.flatten() for each in gradients]) / count()
        distributed.all_reduce(total)
        for each, mean in zip(gradients, total.split([g.numel() for g in gradients]), strict=True):
            each.copy_(mean.view(each.shape))
