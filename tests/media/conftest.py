import pytest


@pytest.fixture
def short_video(real_data):
    return real_data / "clips/Sqr0AcuoNnk_12.mp4"
