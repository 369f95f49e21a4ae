"""Any recipe at a size that trains on a laptop in a minute: the same design, with less of it."""

from unlens_models.papers.spec import DRUNetSpec, ModularNetwork
from unlens_models.recipe import Recipe, Settings, changed

MAX_PIXELS = 4096
_STEPS, _UNROLLED_STEPS = 200, 5
_MODULAR = {"batch": 2, "learning_rate": 2e-3}
_WITH_NO_PSF = {"steps": 400, "learning_rate": 1e-2}
_DECODED = {"widths": (8, 16, 32, 64), "depths": (1, 1, 1, 1), "decoder": (32, 16, 8, 8)}
_NETWORKS: dict[str, Settings] = {
    "convnext": _DECODED | {"imagenet": False},
    "swin": _DECODED | {"depths": (2, 1, 1, 1), "patch": 4},
    "lit": _DECODED,
    "vit": {"width": 64, "depth": 2, "patch": 5},
    "unet": {"widths": (8, 16, 32, 64)},
    "wiener-unet": {"coarse_cosines": 200},
    "any-psf": {"cameras": 8, "pairs_per_camera": 8},
}


def reduced(recipe: Recipe) -> Recipe:
    network, training = recipe.network, {"steps": _STEPS, "batch": 4}
    smaller = _smaller(network) if isinstance(network, ModularNetwork) else _NETWORKS[network.kind]
    change: Settings = {"network": smaller | {"max_pixels": MAX_PIXELS}, "training": training}
    if recipe.is_live:
        change["training"] = training | {"minutes": 2}  # for the work before the steps
    else:
        pace = _MODULAR if isinstance(network, ModularNetwork) else _WITH_NO_PSF
        change["training"] = training | {"warmup": 0.05, "final_rate": 0} | pace
        change["loss"] = {"lpips": 0, "mse": recipe.loss.mse or 1}  # VGG would dwarf the model
    return changed(recipe, change)


def _smaller(network: ModularNetwork) -> Settings:
    smaller: Settings = {}
    for name, processor in (("pre", network.pre), ("post", network.post)):
        if isinstance(processor, DRUNetSpec):
            blocks = 2 if processor.kind == "drunet" else 1
            smaller[name] = {"widths": (8, 12, 24, 48), "blocks": blocks, "weights": None}
    if network.inversion.kind in ("admm", "fista") and network.inversion.learning_rate:
        smaller["inversion"] = {"steps": _UNROLLED_STEPS, "learning_rate": 0.05}
    return smaller
