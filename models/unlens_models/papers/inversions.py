"""Camera inversions that learn.

Whatever must stay positive is learned as its logarithm, so no step can take it through zero.
A PSF here is three planes with an L2 norm of 1 in all, which published settings assume.
"""

import zipfile
from abc import abstractmethod
from math import prod, sqrt
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from unlens.arrays import Floats, Shape, describe
from unlens.bundle import solvers
from unlens.bundle.manifest import AdmmSpec, FilterSpec, FistaSpec, StageSpec
from unlens.errors import InputError, naming
from unlens.imaging.fourier import padded_shape
from unlens.imaging.write import encode_npy
from unlens.recon.extension import Extension
from unlens_models.graphs import to_onnx
from unlens_models.papers.processors import Processor
from unlens_models.papers.spec import (
    AdmmInversion,
    FistaInversion,
    SeparableInversion,
    WienerInversion,
)
from unlens_models.pipeline import Stage, Store, Values
from unlens_models.tensors import size_of


class Inversion(Stage):
    inputs, outputs, role, exact = ("prepared",), ("inverted",), "inversion", True

    def forward(self, measurement: Tensor) -> tuple[Tensor]:
        with torch.autocast(measurement.device.type, enabled=False):
            return (self.invert(measurement.float()),)

    @abstractmethod
    def invert(self, measurement: Tensor) -> Tensor: ...


def _logarithms(values: object) -> nn.Parameter:
    return nn.Parameter(torch.tensor(np.log(np.asarray(values)), dtype=torch.float32))


class Unrolled(Inversion):
    kernel: Tensor

    def __init__(self, psf: Floats, origin: Shape) -> None:
        super().__init__()
        self._psf, self._origin = psf, origin
        kernel = torch.from_numpy(solvers.kernel_of(psf, origin))
        self.register_buffer("kernel", kernel, persistent=False)

    def _entry(self, store: Store) -> dict[str, object]:
        names = {"input": self.inputs[0], "output": self.outputs[0]}
        return names | {"file": store(encode_npy(self._psf), ".npy"), "origin": self._origin}


class Admm(Unrolled):
    def __init__(self, spec: AdmmInversion, psf: Floats, origin: Shape) -> None:
        super().__init__(psf, origin)
        self.log_penalties = _logarithms([spec.penalties] * spec.steps)
        self.denoiser = None
        if spec.denoiser:
            self.denoiser = Processor(spec.denoiser, spec.noise_level).requires_grad_(False)

    def penalties(self) -> Tensor:
        return self.log_penalties.clamp(-30, 10).exp()

    def invert(self, measurement: Tensor) -> Tensor:
        scene: Tensor = solvers.admm(
            torch, self.kernel, measurement, self.penalties(), self.denoiser
        )
        return scene

    def export(self, example: Values, store: Store) -> StageSpec:
        entry = self._entry(store) | {"penalties": self.penalties().tolist()}
        if self.denoiser:
            entry["denoiser"] = store(
                to_onnx(self.denoiser, [self.kernel[None]], exact=True), ".onnx"
            )
        return AdmmSpec.model_validate(entry)


class Fista(Unrolled):
    def __init__(self, spec: FistaInversion, psf: Floats, origin: Shape) -> None:
        super().__init__(psf, origin)
        peak_power = np.square(psf.sum((1, 2))) / prod(size_of(self.kernel))
        paces = [1.0]
        for _ in range(spec.steps):
            paces.append((1 + sqrt(1 + 4 * paces[-1] ** 2)) / 2)
        self.log_step_sizes = _logarithms([spec.step_size / peak_power] * spec.steps)
        self.log_paces = _logarithms(paces)

    def invert(self, measurement: Tensor) -> Tensor:
        scene: Tensor = solvers.fista(
            torch, self.kernel, measurement, self.log_step_sizes.exp(), self.log_paces.exp()
        )
        return scene

    def export(self, example: Values, store: Store) -> StageSpec:
        sizes, paces = self.log_step_sizes.exp().tolist(), self.log_paces.exp().tolist()
        return FistaSpec.model_validate(self._entry(store) | {"step_sizes": sizes, "paces": paces})


class Filtering(Inversion):
    """One Fourier filter. A bundle holds only its kernels, so there is no second definition."""

    fade: Tensor

    def __init__(self, shape: Shape, origin: Shape, extension: Extension | None) -> None:
        super().__init__()
        self._shape, self._origin, self._extension = shape, origin, extension
        self._grid = extension.grid if extension else padded_shape(shape)
        if extension:
            self.register_buffer("fade", torch.from_numpy(extension.fade), persistent=False)

    @abstractmethod
    def response(self) -> Tensor: ...

    def transfer(self, psf: Tensor) -> Tensor:
        """To where the measurement lies on the grid, from a scene in the grid's corner."""
        top, _, left, _ = self._extension.margins if self._extension else (0, 0, 0, 0)
        (height, width), (rows, columns) = self._shape, self._grid
        kernel = functional.pad(psf, (0, columns - width, 0, rows - height))
        spectrum: Tensor = torch.fft.rfft2(
            kernel.roll((top - self._origin[0], left - self._origin[1]), (1, 2))
        )
        return spectrum

    def invert(self, measurement: Tensor) -> Tensor:
        if self._extension:
            top, bottom, left, right = self._extension.margins
            measurement = functional.pad(measurement, (left, right, top, bottom), "replicate")
            measurement = measurement * self.fade
        spectrum = torch.fft.rfft2(measurement, self._grid) * self.response()
        scene: Tensor = torch.fft.irfft2(spectrum, self._grid)
        return scene[..., : self._shape[0], : self._shape[1]]

    def export(self, example: Values, store: Store) -> StageSpec:
        return FilterSpec(
            input=self.inputs[0],
            output=self.outputs[0],
            file=store(encode_npy(torch.fft.irfft2(self.response(), self._grid).numpy()), ".npy"),
            taps=((0, 0), (1, 1), (2, 2)),
            extend=self._extension is not None,
            output_shape=self._shape,
        )


class TrainInv(Filtering):
    """As published: its divisor is one number, so it is a correlation and not a Wiener filter."""

    def __init__(self, psf: Floats, origin: Shape) -> None:
        super().__init__((psf.shape[1], psf.shape[2]), origin, None)
        self.psf = nn.Parameter(torch.tensor(psf))

    def response(self) -> Tensor:
        self.psf.data.clamp_(0, 1)
        transfer = self.transfer(self.psf) / sqrt(prod(self._grid))
        return transfer.conj() / (transfer.abs().square().sum() + 1e-4)


class Wiener(Filtering):
    """conj(H) / (|H|² + K), with K relative to the power at zero frequency."""

    psf: Tensor

    def __init__(self, spec: WienerInversion, psf: Floats, origin: Shape) -> None:
        shape = psf.shape[1], psf.shape[2]
        super().__init__(shape, origin, Extension(shape))
        self.register_buffer("psf", torch.from_numpy(psf), persistent=False)
        self.log_regularization = _logarithms(np.full((3, 1, 1), spec.regularization))
        self.psf_change = nn.Parameter(torch.zeros(psf.shape)) if spec.kind == "wiener" else None

    def response(self) -> Tensor:
        psf = self.psf
        if self.psf_change is not None:  # bright spots take large steps, and dark parts fine ones
            psf = psf + (psf + psf.mean()) * self.psf_change
        transfer = self.transfer(psf)
        damping = self.log_regularization.exp() * self.psf.sum((1, 2), keepdim=True).square()
        return transfer.conj() / (transfer.real.square() + transfer.imag.square() + damping)


class Separable(Inversion):
    """FlatCam's Tikhonov solution (Asif et al., 2017), through the SVD of each side's matrix."""

    left_in: Tensor
    left_out: Tensor
    right_in: Tensor
    right_out: Tensor
    gains: Tensor

    def __init__(self, spec: SeparableInversion, psf: Floats | None, shape: Shape) -> None:
        super().__init__()
        if spec.matrices:
            matrices = _read_matrices(spec.matrices, shape)
        else:
            assert psf is not None
            matrices = _matrices_of(psf)
        gains = []
        for side, matrix in zip(("left", "right"), matrices, strict=True):
            seen, values, scene = map(torch.from_numpy, np.linalg.svd(matrix, full_matrices=False))
            self.register_buffer(f"{side}_in", seen.mT.contiguous(), persistent=False)
            self.register_buffer(f"{side}_out", scene.mT.contiguous(), persistent=False)
            gains.append(values)
        self.register_buffer(
            "gains", gains[0][..., None] * gains[1][..., None, :], persistent=False
        )
        self._peak_power = float(self.gains.max()) ** 2
        self.log_regularization = _logarithms([spec.regularization])

    def invert(self, measurement: Tensor) -> Tensor:
        damping = self.log_regularization.exp() * self._peak_power
        modes = self.left_in @ measurement @ self.right_in.mT
        modes = modes * (self.gains / (self.gains.square() + damping))
        scene = self.left_out @ modes @ self.right_out.mT
        resized: Tensor = functional.interpolate(scene, size_of(measurement), mode="bilinear")
        return resized


def _matrices_of(psf: Floats) -> list[Floats]:
    """Each channel's nearest separable PSF, as two convolution matrices."""
    down, values, across = np.linalg.svd(psf, full_matrices=False)
    matrices = []
    for profiles in (down[:, :, 0] * values[:, :1], across[:, 0]):
        side = profiles.shape[1]
        lags = np.subtract.outer(np.arange(side), np.arange(side)) + side // 2
        matrices.append(np.pad(np.abs(profiles), ((0, 0), (0, side)))[:, lags])
    return matrices


def _read_matrices(path: Path, shape: Shape) -> list[Floats]:
    with naming(path):
        try:
            with np.load(path, allow_pickle=False) as arrays:
                matrices = [arrays[name].astype(np.float32) for name in ("left", "right")]
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise InputError("This is not an .npz with the arrays `left` and `right`.") from error
        for matrix, side in zip(matrices, shape, strict=True):
            if matrix.shape[:-1] not in [(side,), (3, side)] or not np.isfinite(matrix).all():
                raise InputError(
                    f"A matrix is {describe(matrix.shape)}. For measurements of {describe(shape)} "
                    f"it must be finite and {side}×N, or 3×{side}×N.",
                    hint="If the measurements were shrunk, raise the recipe's max_pixels.",
                )
    return matrices
