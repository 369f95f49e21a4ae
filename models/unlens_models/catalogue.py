"""The built-in recipes, with the size of each one's model."""

import numpy as np
import torch

from unlens.arrays import Shape
from unlens.datasets.listing import DLMD_SHAPE
from unlens.imaging.resize import fit_within
from unlens_models.camera.photos import PhotoPool
from unlens_models.camera.simulator import IdealSimulator
from unlens_models.live.any_psf_network import Restorer
from unlens_models.live.network import build_live_model
from unlens_models.live.spec import AnyPsfNetwork, LiveNetwork
from unlens_models.papers.models import build_model
from unlens_models.papers.spec import ConvNeXtNetwork
from unlens_models.pipeline import Pipeline
from unlens_models.recipe import Recipe
from unlens_models.tensors import Dice, from_image

_SMALL_CAMERA = 32, 32


def parameter_count(recipe: Recipe, shape: Shape = DLMD_SHAPE) -> int:
    """How many numbers the recipe trains, for measurements of `shape`."""
    network = recipe.network
    if isinstance(network, LiveNetwork):
        return _small_live_model(network).parameter_count()
    if isinstance(network, ConvNeXtNetwork):
        network = network.model_copy(update={"imagenet": False})
    shape = fit_within(shape, network.max_pixels)
    with torch.device("meta"):  # shapes without memory
        if isinstance(network, AnyPsfNetwork):
            return Pipeline(shape, [Restorer(network.unet)]).parameter_count()
        return build_model(network, shape, np.ones((*shape, 3), np.float32)).parameter_count()


def _small_live_model(network: LiveNetwork) -> Pipeline:
    """Its filters are designed from a camera, but what it trains is the same for any."""
    cpu = torch.device("cpu")
    psf = np.random.default_rng(0).random((*_SMALL_CAMERA, 3), np.float32)
    simulator = IdealSimulator(from_image(psf / psf.sum((0, 1))), PhotoPool.load(None, 1, cpu))
    network = network.model_copy(update={"coarse_cosines": 16})
    return build_live_model(network, simulator, [simulator.sample(32, Dice(0, cpu))])
