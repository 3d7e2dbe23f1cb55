"""The Python examples in the README and the docs run as they stand, and the links between pages lead somewhere."""

import re
import shutil
from pathlib import Path

import pytest

import layouts
from recordings import samples_of, write_recording
from support import SPEECH

ROOT = Path(__file__).parents[1]
PAGES = {page: page.read_text(encoding="utf-8") for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
EXAMPLES = {
    f"{page.name}, {number}": code
    for page, text in PAGES.items()
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", text, re.DOTALL), 1)
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_runs(name, bundle, sample, tmp_path, monkeypatch, request):
    """In a folder as `make export` leaves it, with the files that the pages speak of."""
    if name.startswith("README"):
        bundle = request.getfixturevalue("starter_home") / "bundles/latest"
    monkeypatch.chdir(tmp_path)
    shutil.copytree(bundle, "bundles/latest")
    shutil.copy(bundle / "example.npz", "features.npz")
    layouts.mag(sample, tmp_path)
    for recording in set(re.findall(r'"([\w/]+\.wav)"', EXAMPLES[name])):
        request.getfixturevalue("front_end")
        write_recording(tmp_path / recording, samples_of(SPEECH), codec="pcm_s16le")
    exec(EXAMPLES[name], {"__name__": "example"})


def test_every_link_leads_to_a_page_and_a_heading():
    for page, whole in PAGES.items():
        text = re.sub(r"```.*?```", "", whole, flags=re.DOTALL)
        for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
            path = (page.parent / target).resolve() if target else page
            assert path.exists(), f"{page.name}: {target}"
            headings = re.findall(r"^#+ (.*)", PAGES.get(path, ""), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            assert not anchor or anchor in anchors, f"{page.name}: {target}#{anchor}"
