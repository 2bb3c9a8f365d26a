"""The modules beside a local connector or filter are pinned with it."""

import shutil

import pytest
from msgspec.structs import replace

from playhead.connectors.packages import pinned_filter
from playhead.definition.pinned import Pinned
from playhead.resolve.changes import changes
from playhead.values.errors import InvalidFile

SHOP = """
    import playhead, yaml
    import prices
    import tax.rates as rates
    from parts.words import word

    @playhead.action
    def act():
        from late import VALUE
        return [prices.Price().cents, rates.RATE, word(), VALUE, hasattr(yaml, "safe_load")]

    @playhead.filter
    def priced(text):
        return f"{text}{prices.Price().cents}"
"""
TOP = {"connectors": {"shop": "./code/shop.py"}, "filters": {"shop": "./code/shop.py"}}


def write_project(bench, n):
    price = "import dataclasses, base\n@dataclasses.dataclass\nclass Price:\n cents: 'int' = base.N"
    for name, text in {
        "code/shop.py": SHOP,
        "code/prices.py": price,
        "code/base.py": f"import prices\nN = {n}",
        "code/late.py": f"VALUE = {n}",
        "code/yaml.py": "raise SystemExit('an installed package comes first')",
        "tax/__init__.py": f"BASE = {n}",
        "tax/rates.py": "from . import BASE\nfrom .deep.er import TIMES\nRATE = BASE * TIMES",
        "tax/deep/er.py": f"TIMES = {n}",
        "parts/words.py": f"def word(): return 'w{n}'",
    }.items():
        bench.write(name, text)
    return bench.attempt({"action": "shop.act"}, **TOP)


def test_versions_run_side_by_side_with_their_files_gone(bench):
    two, three = write_project(bench, 2), write_project(bench, 3)
    for folder in "code", "tax", "parts":
        shutil.rmtree(bench.folder / folder)
    two.folder = three.folder = str(bench.folder / "elsewhere")  # so that nothing has been loaded yet
    assert bench.perform(two).result == [2, 4, "w2", 2, True]
    assert bench.perform(three).result == [3, 9, "w3", 3, True]
    assert [pinned_filter(one.workfile, "shop", "priced", one.folder)("€") for one in (two, three)] == [
        "€2",
        "€3",
    ]


def test_the_copies_are_stored_and_an_edit_is_named(bench):
    before = write_project(bench, 2).workfile.pinned
    bench.write("code/late.py", "VALUE = 'edited'")
    resolved = bench.resolve({"action": "shop.act"}, **TOP)
    assert b"VALUE = 'edited'" in dict(resolved.pinned.contents()).values()
    assert (resolved.warnings, changes(before, resolved.pinned)) == (
        [],
        [f"{noun} shop changed: in code/late.py" for noun in ("connector", "filter package")],
    )


def test_two_connectors_share_a_module_and_it_finds_its_data(bench):
    bench.write("pool/__init__.py", "import importlib.resources as r\nSEEN = [r.files(__name__) / 'a.txt']")
    bench.write("pool/a.txt", "data")
    head = "import playhead, pool\n@playhead.action\n"
    bench.write("a.py", head + "def act(): pool.SEEN.append(pool.SEEN.pop().read_text())")
    bench.write("b.py", head + "def act(): return pool.SEEN")
    connectors = {"a": "./a.py", "b": "./b.py"}
    bench.action("a.act", connectors=connectors)
    assert bench.action("b.act", connectors=connectors).result == ["data"]


def test_a_resolution_that_pinned_no_imports_reads_them_from_disk(bench):
    attempt = write_project(bench, 2)
    pinned = attempt.workfile.pinned
    connectors = {"shop": replace(pinned.resolution.connectors["shop"], imports={})}
    old = Pinned.of(replace(pinned.resolution, connectors=connectors), dict(pinned.contents()))
    write_project(bench, 5)
    assert bench.perform(replace(attempt, workfile=old.root)).result == [5, 25, "w5", 5, True]


def test_a_mistake_in_an_import_is_named_as_its_author_knows_it(bench):
    bench.write("prices.py", "CENTS = 1")
    bench.write("shop.py", "import playhead\nfrom prices import CENT")
    with pytest.raises(InvalidFile, match=r"shop.py:2:.* cannot import name 'CENT' from 'prices'"):
        bench.resolve({"action": "shop.act"}, connectors={"shop": "./shop.py"})


def test_equal_files_in_two_folders_each_find_their_own_data(bench):
    for name in "one", "two":
        bench.write(f"{name}/data.txt", name)
        bench.write(
            f"{name}/a.py",
            """
            import pathlib, playhead

            @playhead.action
            def act():
                return pathlib.Path(__file__).with_name("data.txt").read_text()
            """,
        )
        assert bench.action("a.act", connectors={"a": f"./{name}/a.py"}).result == name
