import pytest


@pytest.fixture(scope="module")
def huggingface(tmp_path_factory):
    """Hugging Face's own library, kept off the network and out of the user's cache."""
    from huggingface_hub import constants  # first, because it reads the environment for good

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(constants, "HF_HUB_OFFLINE", True)
        for name in "HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE", "HF_HUB_DISABLE_TELEMETRY":
            patch.setenv(name, "1")
        patch.setenv("HF_HOME", str(tmp_path_factory.mktemp("huggingface")))
        import datasets

        yield datasets
