"""Version 1 of the HTTP API, a module for each resource. The pages use nothing else."""

from flask import Blueprint, current_app

from unlens_device.appliance import Appliance


def resource(name: str) -> Blueprint:
    return Blueprint(name, __name__, url_prefix="/api/v1")


def appliance() -> Appliance:
    found: Appliance = current_app.extensions["appliance"]
    return found
