"""A run's saved state. Files are replaced whole, and hold tensors and JSON: never a pickle."""

import json
import shutil
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from unlens.errors import InputError
from unlens.files import write_atomically
from unlens_models import processes


class Checkpoints:
    """`fingerprint` names the run's inputs, so that only the same run resumes from these files."""

    def __init__(self, folder: Path, fingerprint: str) -> None:
        self.folder = folder / fingerprint

    def save(self, name: str, state: dict[str, Any]) -> None:
        if not processes.is_leader():
            return
        tensors: dict[str, Tensor] = {}

        def detach(value: Any) -> Any:
            if isinstance(value, Tensor):
                key = str(len(tensors))
                tensors[key] = value.detach().cpu().clone(memory_format=torch.contiguous_format)
                return {"tensor": key}
            if isinstance(value, dict):  # as pairs, because an optimiser's keys are numbers
                return {"items": [[key, detach(item)] for key, item in value.items()]}
            return [detach(item) for item in value] if isinstance(value, list | tuple) else value

        outline = json.dumps(detach(state))
        for left_by_a_kill in self.folder.glob(".*.partial"):
            left_by_a_kill.unlink()
        write_atomically(self._path(name), safetensors.torch.save(tensors, {"outline": outline}))

    def load(self, name: str) -> dict[str, Any] | None:
        path = self._path(name)
        if not path.exists():
            return None
        try:
            with safe_open(path, "pt") as file:
                state: dict[str, Any] = json.loads(
                    file.metadata()["outline"],
                    object_hook=lambda node: (
                        file.get_tensor(node["tensor"]).clone()
                        if "tensor" in node
                        else dict(node["items"])
                    ),
                )
        except SafetensorError as error:
            raise InputError(f"{path}: The checkpoint is damaged.", hint="Delete it.") from error
        return state

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        if self.folder.parent.exists() and not any(self.folder.parent.iterdir()):
            self.folder.parent.rmdir()

    def _path(self, name: str) -> Path:
        return self.folder / f"{name}.safetensors"
