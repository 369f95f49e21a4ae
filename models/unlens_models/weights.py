"""Reading weights without running any code, and loading them whole or not at all."""

import pickle
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from unlens.bundle.archive import SUFFIX
from unlens.errors import InputError, UnlensError, naming
from unlens.files import write_atomically

Weights = dict[str, Tensor]

_LISTED = 6


def read_weights(path: Path) -> Weights:
    """From safetensors or `torch.save`: bare, or under a training checkpoint's usual keys."""
    with naming(path):
        with path.open("rb") as file:
            is_safetensors = file.read(9)[8:] == b"{"
        try:
            if is_safetensors:
                return safetensors.torch.load_file(path)
            saved = torch.load(path, "cpu", weights_only=True)
        except pickle.UnpicklingError as error:
            raise InputError(
                "The file holds more than weights, or is no checkpoint. Opening it could run code.",
                hint="If you trust it, load it yourself and save only its state_dict().",
            ) from error
        except Exception as error:  # a cut or foreign file fails in a dozen ways
            raise InputError("This is not a file of weights, or it is damaged.") from error
        for key in ("model_state_dict", "state_dict"):
            saved = saved.get(key, saved) if isinstance(saved, dict) else saved
        if not (isinstance(saved, dict) and all(map(torch.is_tensor, saved.values()))):
            raise InputError("The file holds no table of weights.")
    # Training on several GPUs wraps a network in a `module`.
    return {f".{name}".replace(".module.", ".")[1:]: tensor for name, tensor in saved.items()}


def hub_weights(repository: str, prefixes: tuple[str, ...]) -> Weights:
    """Downloaded from the Hugging Face Hub once, and from then on read with no request."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    path = try_to_load_from_cache(repository, "model.safetensors")
    if not isinstance(path, str):
        try:
            path = hf_hub_download(repository, "model.safetensors")
        except Exception as error:  # its errors come from several libraries
            raise UnlensError(
                f"The weights of {repository} cannot be downloaded ({error}).",
                hint="Offline, set HF_HOME to a copy of a Hugging Face cache that has them.",
            ) from error
    with safetensors.safe_open(path, "pt") as file:
        names = file.keys()
        return {name: file.get_tensor(name) for name in names if name.startswith(prefixes)}


def check_same_layout(wanted: Weights, given: Weights) -> None:
    shared = [name for name in wanted if name in given]
    problems = {
        "Missing": [name for name in wanted if name not in given],
        "Unexpected": [name for name in given if name not in wanted],
        "Of another shape": [
            f"{name} is {list(given[name].shape)}, not {list(wanted[name].shape)}"
            for name in shared
            if given[name].shape != wanted[name].shape
        ],
        "Not finite": [name for name in shared if not given[name].isfinite().all()],
    }
    listed = [
        f"{kind} ({len(names)}): {'; '.join(names[:_LISTED])}{'; …' * (len(names) > _LISTED)}"
        for kind, names in problems.items()
        if names
    ]
    if listed:
        raise InputError("\n".join(["The weights do not fit the network.", *listed]))


def load_strictly(module: nn.Module, weights: Weights) -> None:
    check_same_layout(module.state_dict(), weights)
    module.load_state_dict(weights)


def running_statistics(model: nn.Module) -> Weights:
    """The buffers that training changes. Others describe the camera, or are constant."""
    suffixes = "running_mean", "running_var", "num_batches_tracked"
    return {name: buffer for name, buffer in model.named_buffers() if name.endswith(suffixes)}


def learned(model: nn.Module) -> Weights:
    return {name: each.data for name, each in model.named_parameters()} | running_statistics(model)


def _reading(model: nn.Module) -> dict[str, str]:
    """How the model's networks scale and turn their input, which their weights cannot show."""
    return {"reading": "; ".join(str(m.reading) for m in model.modules() if hasattr(m, "reading"))}


def weights_beside(bundle: Path) -> Path:
    return bundle.with_name(f"{bundle.name}.safetensors")


def save_learned(model: nn.Module, bundle: Path) -> None:
    weights = {name: each.cpu().contiguous() for name, each in learned(model).items()}
    write_atomically(weights_beside(bundle), safetensors.torch.save(weights, _reading(model)))


def weights_of(path: Path) -> Path:
    """`path` is an earlier run's bundle, or the weights beside that."""
    return weights_beside(path) if path.suffix == SUFFIX or weights_beside(path).exists() else path


def start_from(model: nn.Module, path: Path) -> None:
    """Take over what an earlier run learned."""
    path = weights_of(path)
    weights, own = read_weights(path), learned(model)
    with naming(path):
        for name in filter(lambda name: name.endswith(".change"), own):
            if name in weights and weights[name].shape != own[name].shape:
                weights[name] = own[name]  # another PSF has another grid: its filters start afresh
        check_same_layout(own, weights)
        with safetensors.safe_open(path, "pt") as file:
            if (theirs := file.metadata() or {}) != _reading(model):
                raise InputError(
                    f"These weights were trained with {theirs.get('reading')}.",
                    hint=f"The recipe has {_reading(model)['reading']}. Change it to match.",
                )
    for name, tensor in own.items():
        tensor.copy_(weights[name])
