import os
from pathlib import Path

import pytest

from msa_export.cli import main as msa_export
from support import succeeds


@pytest.fixture(scope="session")
def prepared_front_end(tmp_path_factory):
    """Preparing takes minutes, so MSA_TEST_FRONT_END may name a folder that is prepared already."""
    if prepared := os.environ.get("MSA_TEST_FRONT_END"):
        return Path(prepared)
    folder = tmp_path_factory.mktemp("front-end")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MSA_FRONT_END", str(folder))
        succeeds(msa_export, "--front-end")
    return folder


@pytest.fixture
def front_end(prepared_front_end, tmp_path_factory, monkeypatch):
    """The default front end, and an empty cache."""
    monkeypatch.setenv("MSA_FRONT_END", str(prepared_front_end))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    return prepared_front_end


@pytest.fixture
def short_video(real_data):
    return real_data / "clips/Sqr0AcuoNnk_12.mp4"
