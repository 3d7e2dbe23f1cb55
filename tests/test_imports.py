"""Imports point one way, so that each folder can be read and changed knowing only the ones beneath it."""

import ast
from collections import Counter, defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGES = [ROOT / "runtime/msa_runtime", ROOT / "train/msa_train", ROOT / "msa_export"]
MODULES = {
    ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for package in PACKAGES
    for path in package.rglob("*.py")
}
# A module may import from its own part, and from the tiers below it.
TIERS = [
    ["msa_runtime.errors", "msa_runtime.collector"],
    ["msa_runtime.backlog", "msa_runtime.files", "msa_runtime.hub", "msa_runtime.spec"],
    ["msa_runtime.bundle"],
    ["msa_runtime.data"],
    ["msa_runtime.engines"],
    ["msa_runtime.media"],
    ["msa_runtime.scoring", "msa_runtime.load"],
    ["msa_runtime.file_scoring"],
    ["msa_runtime.stream_scoring"],
    ["msa_runtime.predictor"],
    ["msa_runtime.present"],
    ["msa_runtime.serving", "msa_runtime.cluster"],
    ["msa_runtime.cli"],
    ["msa_train"],
    ["msa_export"],
]


def imports_of(path):
    """Those inside functions too."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                submodule = f"{node.module}.{alias.name}"
                yield submodule if submodule in MODULES else node.module


def own_imports():
    """The runtime's __init__ only gathers the public names."""
    for module, path in MODULES.items():
        if module != "msa_runtime":
            imports = MODULES.keys() & imports_of(path)
            if not module.startswith("msa_runtime"):
                imports.discard("msa_runtime")
            yield from ((module, imported) for imported in imports)


def place_of(module):
    (place,) = [
        (tier, part) for tier, parts in enumerate(TIERS) for part in parts if f"{module}.".startswith(f"{part}.")
    ]
    return place


def folder_of(module):
    """A module that lies directly in a package stands for itself."""
    path = MODULES[module]
    return path if path.parent in PACKAGES else path.parent


def test_imports_point_down_the_tiers():
    for module, imported in own_imports():
        (tier, part), (imported_tier, imported_part) = place_of(module), place_of(imported)
        assert part == imported_part or imported_tier < tier, f"{module} imports {imported}"


def test_no_folders_import_each_other():
    needs = defaultdict(set)
    for module, imported in own_imports():
        if folder_of(module) != folder_of(imported):
            needs[folder_of(module)].add(folder_of(imported))
    assert len(list(TopologicalSorter(needs).static_order())) > 20  # a cycle raises


def test_the_runtime_names_neither_torch_nor_transformers():
    for module, path in MODULES.items():
        if module.startswith("msa_runtime"):
            assert not {name.partition(".")[0] for name in imports_of(path)} & {"torch", "transformers"}, module


def test_no_folder_is_crowded():
    counts = Counter(path.parent for path in MODULES.values() if path.name != "__init__.py")
    assert max(counts.values()) <= 13, counts.most_common(1)
