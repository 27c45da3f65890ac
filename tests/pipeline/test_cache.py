"""A cached report equals a fresh one, whatever changed in between."""

import random
import shutil
import time

import pytest

from dbt_grounded.loading import ProjectOptions, open_project
from dbt_grounded.pipeline import Verifier
from dbt_grounded.sql import analyse

NAMES = ("a", "b", "c", "d")


def random_source(shop, chance):
    names = chance.sample(NAMES, chance.randint(2, 4))
    shop.source("t", [name + chance.choice(("", " #pii")) for name in names])


def random_model(shop, chance, number):
    parent = chance.choice(["source('raw', 't')", *(f"ref('m{above}')" for above in range(number))])
    forms = ("*", "{0}", "{0} as {1}", "mask({0}) as {1}", "count({0}) over () as {1}", "{0} || {1} as {1}")
    items = (chance.choice(forms).format(*chance.sample(NAMES, 2)) for _ in range(chance.randint(1, 3)))
    shop.model(f"m{number}", f"select {', '.join(items)} from {{{{ {parent} }}}}")


def random_settings(shop, chance):
    shop.settings["masking_functions"] = chance.choice(([], ["mask"]))
    shop.settings["dialect"] = chance.choice(("duckdb", "postgres"))
    shop.settings["allow"] = [{"classification": "pii", "models": [f"m{chance.randrange(6)}"]}]


def damage(shop, chance):
    file = shop.directory / "target" / "grounded" / "analyses.cache"
    content = bytearray(file.read_bytes())
    content[chance.randrange(len(content))] ^= 1 << chance.randrange(8)
    file.write_bytes(chance.choice((content, content[: len(content) // 2])))


def fresh(shop):
    project, catalog, settings = open_project(ProjectOptions(project_dir=shop.directory))
    project.cache_file = None
    return Verifier(project, catalog, settings).verify()


@pytest.mark.parametrize("seed", range(5))
def test_cached_and_fresh_reports_are_equal_after_random_edits(shop, seed):
    chance = random.Random(seed)
    random_source(shop, chance)
    for number in range(6):
        random_model(shop, chance, number)
    edits = (random_source, random_settings, damage, lambda *both: random_model(*both, chance.randrange(6)))
    for _ in range(30):
        assert shop.verify() == fresh(shop)
        chance.choice(edits)(shop, chance)


def test_only_what_changed_is_analysed_again(shop, monkeypatch):
    shop.model("mart", "select id from {{ ref('stg') }}")
    shop.verify()
    analysed, real = [], analyse.analyse
    monkeypatch.setattr(analyse, "analyse", lambda sql, *rest: analysed.append(sql) or real(sql, *rest))
    shop.model("mart", "select tier from {{ ref('stg') }}")
    shop.verify()
    assert analysed == ['select tier from "shop"."main"."stg"']


def test_what_other_processes_guess_from_the_catalog_changes_no_verdict(shop):
    for number in range(150):
        parent = f"m{number - 1}" if number else "stg"
        shop.model(f"m{number}", f"select * from {{{{ ref('{parent}') }}}}")
        # The catalog is right about a third of them.
        shop.catalog.table(
            f"shop.main.m{number}",
            "id, tier" if number % 3 else "id, email, tier, address.street, address.city",
        )

    def slowly(nodes):
        time.sleep(0.5)
        return nodes

    verifier = shop.verifier()
    helped = verifier.verify(slowly, may_fork=True)
    shutil.rmtree(shop.directory / "target/grounded")
    assert helped == shop.verify()
    assert all("email" in model.columns for model in helped.models)
