"""The commented plans that `unlens rig init` writes."""

from importlib.resources import files

PRESETS = {
    "paper": "three Basler cameras: RML, diffuser and a lens",
    "hobby": "one Pi camera that faces a screen",
    "sim": "the three-camera rig, simulated",
}


def preset_text(name: str) -> str:
    return (files("unlens_host") / "plans" / f"{name}.yaml").read_text(encoding="utf-8")
