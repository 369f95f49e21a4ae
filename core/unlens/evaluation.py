"""Scoring a reconstructor on a dataset."""

from collections.abc import Callable, Iterable, Iterator
from statistics import fmean
from typing import NamedTuple

from unlens.arrays import Image, Picture8
from unlens.datasets import Pair
from unlens.errors import naming
from unlens.imaging.metrics import psnr, ssim
from unlens.imaging.sheet import contact_sheet
from unlens.imaging.view import View
from unlens.protocols import Protocol
from unlens.recon.base import Reconstructor


class Scored(NamedTuple):
    """One pair's scores, with the picture and the target as they were compared."""

    pair: Pair
    picture: Image
    target: Image
    scores: dict[str, float]

    def with_lpips(self, lpips: Callable[[Image, Image], float] | None) -> "Scored":
        more = {"lpips": lpips(self.picture, self.target)} if lpips else {}
        return self._replace(scores=self.scores | more)


def score(
    reconstruct: Reconstructor,
    pairs: Iterable[Pair],
    protocol: Protocol,
    lpips: Callable[[Image, Image], float] | None = None,
) -> Iterator[Scored]:
    return (score_pair(reconstruct, pair, protocol).with_lpips(lpips) for pair in pairs)


def score_pair(reconstruct: Reconstructor, pair: Pair, protocol: Protocol) -> Scored:
    with naming(pair.id):
        picture, target = protocol.prepare(reconstruct(pair.measurement), pair.target)
    scores = {"psnr": psnr(picture, target), "ssim": ssim(picture, target)}
    return Scored(pair, picture, target, scores)


def mean_scores(scores: list[dict[str, float]]) -> dict[str, float]:
    return {name: fmean(each[name] for each in scores) for name in scores[0]}


def score_sheet(results: list[Scored], view: View) -> Picture8:
    """A row for each pair: measurement, reconstruction and target."""
    capture_view = view.model_copy(update={"auto_brightness": True})
    rows = [
        [capture_view.render(pair.measurement), view.render(picture), view.render(target)]
        for pair, picture, target, _ in results
    ]
    titles = [
        [pair.id, "{psnr:.1f} dB, SSIM {ssim:.2f}".format(**scores), "target"]
        for pair, _, _, scores in results
    ]
    return contact_sheet(rows, titles)
