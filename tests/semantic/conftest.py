import pytest

from tests.manifests import Shop


class SemanticShop(Shop):
    """Definitions are given as manifest.json has them. An element is `name` or `name=expr`."""

    def define(self, section, kind, name, parents=(), **fields):
        id_ = f"{kind}.shop.{name}"
        entry = {"unique_id": id_, "name": name, "package_name": "shop", "original_file_path": "models/s.yml"}
        entry |= {"resource_type": kind, "depends_on": {"nodes": list(parents)}}
        self.semantic_layer.setdefault(section, {})[id_] = entry | fields

    def semantic_model(self, name, entity, dimensions=(), measures=(), foreign=()):
        def element(text, type_=None):
            name, _, expr = text.partition("=")
            return {"name": name, "expr": expr or None, "type": type_}

        self.define(
            "semantic_models",
            "semantic_model",
            name,
            [f"model.shop.{name}"],
            node_relation={"relation_name": f'"shop"."main"."{name}"'},
            defaults={"agg_time_dimension": "day"},
            entities=[element(entity, "primary"), *(element(each, "foreign") for each in foreign)],
            dimensions=[element("day", "time"), *(element(each, "categorical") for each in dimensions)],
            measures=[element(text) | {"agg": agg} for agg, text in measures],
        )

    def metric(self, name, where=None, type_="simple", **parameters):
        self.define("metrics", "metric", name, type=type_, type_params=parameters, filter=filters(where))

    def saved_query(self, name, *group_by, metrics=("revenue",), where=None, schema=None):
        export = {"name": name, "config": {"database": "shop", "schema_name": schema}}
        self.define(
            "saved_queries",
            "saved_query",
            name,
            query_params={"metrics": list(metrics), "group_by": group_by, "where": filters(where)},
            exports=[export | {"unrendered_config": {"schema": schema}}] if schema else [],
        )


def filters(where):
    return where and {"where_filters": [{"where_sql_template": where}]}


@pytest.fixture
def shop(tmp_path):
    """The tables and the semantic layer may hold pii."""
    shop = SemanticShop(tmp_path, allow=[{"classification": "pii", "models": ["*"]}])
    shop.source("customers", "id, email #pii, country, day")
    shop.source("orders", "id, customer_id, total, email, day")
    shop.settings["rules"] = {"suspected-pii": "off"}
    for name in ("customers", "orders"):
        shop.model(name, f"select * from {{{{ source('raw', '{name}') }}}}")
    shop.semantic_model("customers", "customer=id", ["email", "country"])
    shop.semantic_model("orders", "sale=id", ["email"], [("sum", "total")], ["customer=customer_id"])
    shop.metric("revenue", measure={"name": "total"})
    return shop
