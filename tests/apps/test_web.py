"""Runs runtime/web's own tests, in headless Chromium, on freshly exported bundles."""

import os
import subprocess
from pathlib import Path

from web_cases import write_feature_files, write_tokens

WEB = Path(__file__).parents[2] / "runtime/web"


def passes(name, **given):
    environment = os.environ | {f"MSA_{key.upper()}": str(value) for key, value in given.items()}
    command = ["node", "--test", "--test-reporter=spec", f"test/{name}.test.mjs"]
    done = subprocess.run(command, cwd=WEB, env=environment, capture_output=True, text=True, timeout=900)
    print(done.stdout)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_module_on_words_and_features(app_bundles, tmp_path):
    bundles = [bundle.resolve() for bundle in app_bundles.values()]
    write_tokens(bundles, tmp_path / "tokens.json")
    passes("module", bundles=os.pathsep.join(map(str, bundles)), cases=tmp_path)


def test_the_module_on_sound_and_faces(app_bundles, device_bundles, listening_bundle):
    passes("media", web=device_bundles["web"], listening=listening_bundle, foreign=app_bundles["mobile"])


def test_the_page_on_text_and_files(app_bundles, tmp_path):
    write_feature_files(app_bundles["gfmam"], tmp_path)
    passes("page", plain=app_bundles["gfmam"], cases=tmp_path)


def test_the_page_on_sound(device_bundles, listening_bundle):
    passes("page-sound", web=device_bundles["web"], listening=listening_bundle)


def test_the_package_in_a_fresh_vite_app(device_bundles):
    passes("package", web=device_bundles["web"])
