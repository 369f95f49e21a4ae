from contextlib import nullcontext

import torch

from unlens.datasets import Pairs
from unlens.imaging.pixels import AS_STORED
from unlens.progress import ignore_progress
from unlens_models.job import run_type
from unlens_models.papers.reduced import reduced
from unlens_models.recipe import changed, load_recipe, setting

SHAPE = 33, 60


class HeldPairs(Pairs):
    checksum = 0

    def __init__(self, pairs):
        self.pairs, self.reads = pairs, []

    def __len__(self):
        return len(self.pairs)

    def __getitem__(self, index):
        self.reads.append(index)
        return self.pairs[index]

    def pixel_settings(self):
        return AS_STORED


def small(name, *settings):
    return changed(reduced(load_recipe(name)), *map(setting, ("training.batch=2", *settings)))


def make_run(recipe, pairs, psf, folder, progress=ignore_progress):
    def phase(name):
        return nullcontext(progress if name == "Training" else ignore_progress)

    return run_type(recipe)(recipe, pairs, psf, None, folder, phase, device=torch.device("cpu"))


def shake(model):
    """Give every weight and statistic a say: fresh ones hide mistakes behind zeros and ones."""
    generator = torch.Generator().manual_seed(0)
    for name, tensor in model.state_dict().items():
        if tensor.is_floating_point() and not name.endswith("psf"):
            tensor += 0.05 * torch.randn(tensor.shape, generator=generator)
    return model.eval()


def same_weights(one, other):
    return one.keys() == other.keys() and all(torch.equal(one[key], other[key]) for key in one)
