"""Write DataHub's file format from a compact description.

    catalog = CatalogFile(platform="duckdb")
    catalog.table("shop.raw.customers", "id, email #pii, address.city, address.street @PII")
    catalog.table(
        "shop.raw.orders",
        ["id", "customer_id", column("total", type="DECIMAL", deprecated="Use amount")],
        foreign_keys={"customer_id": "shop.raw.customers.id"},
    )
    path = catalog.write(tmp_path / "catalog.json")

In a column's text, `#name` is a tag and `@name` a term. A tag's or term's name is also its id.
"""

import json
from pathlib import Path

STAMP = {"time": 0, "actor": "urn:li:corpuser:unknown"}


def column(path, *, type="VARCHAR", description="", tags=(), terms=(), properties=None, deprecated=None):
    """`deprecated` is the note. `properties` maps a structured property's name to one value."""
    return {
        "path": path,
        "type": type,
        "description": description,
        "tags": tags,
        "terms": terms,
        "properties": properties,
        "deprecated": deprecated,
    }


def tag_urn(name):
    return f"urn:li:tag:{name}"


def term_urn(name):
    return f"urn:li:glossaryTerm:{name}"


def field_urn(dataset_urn, path):
    path = path.replace("(", "%28").replace(")", "%29").replace(",", "%2C")
    return f"urn:li:schemaField:({dataset_urn},{path})"


def label_aspects(tags=(), terms=(), properties=None):
    aspects = {}
    if tags:
        aspects["globalTags"] = {"tags": [{"tag": tag_urn(name)} for name in tags]}
    if terms:
        aspects["glossaryTerms"] = {"terms": [{"urn": term_urn(name)} for name in terms], "auditStamp": STAMP}
    if properties:
        aspects["structuredProperties"] = {
            "properties": [
                {
                    "propertyUrn": f"urn:li:structuredProperty:{name}",
                    "values": [{"string" if isinstance(value, str) else "double": value}],
                }
                for name, value in properties.items()
            ]
        }
    return aspects


class CatalogFile:
    def __init__(self, platform="duckdb", instance="", env="PROD"):
        self.platform, self.instance, self.env = platform, instance, env
        self.entities = {}

    def urn(self, name, platform=None):
        prefix = f"{self.instance}." if self.instance else ""
        return f"urn:li:dataset:(urn:li:dataPlatform:{platform or self.platform},{prefix}{name},{self.env})"

    def add(self, urn, **aspects):
        """Set any aspects on any entity."""
        self.entities.setdefault(urn, {}).update(aspects)
        return urn

    def table(
        self,
        name,
        columns=(),
        *,
        platform=None,
        edited=(),
        description="",
        tags=(),
        terms=(),
        properties=None,
        deprecated=None,
        replacement=None,
        removed=False,
        unique_id=None,
        owners=(),
        foreign_keys=None,
        upstreams=(),
        lineage=None,
    ):
        """Add a dataset and return its URN.

        `edited` lists columns as labelled in the UI. `foreign_keys` maps a column to `table.column`,
        and `lineage` maps a column to a list of those. `upstreams` and `replacement` are table names.
        """
        urn = self.urn(name, platform)
        custom = {"dbt_unique_id": unique_id} if unique_id else {}
        self.add(
            urn,
            status={"removed": removed},
            datasetProperties={"description": description, "customProperties": custom},
            **label_aspects(tags, terms, properties),
        )
        if columns:
            self.add(urn, schemaMetadata=self._schema(urn, name, platform, columns, foreign_keys or {}))
        if edited:
            rows = [_row(each) for each in _columns(edited)]
            self.add(urn, editableSchemaMetadata={"editableSchemaFieldInfo": rows})
        if deprecated is not None:
            replaced = {"replacement": self.urn(replacement)} if replacement else {}
            self.add(urn, deprecation=_deprecation(deprecated) | replaced)
        if owners:
            listed = [{"owner": f"urn:li:corpGroup:{owner}", "type": "TECHNICAL_OWNER"} for owner in owners]
            self.add(urn, ownership={"owners": listed})
        if upstreams or lineage:
            self.add(urn, upstreamLineage=self._lineage(urn, upstreams, lineage or {}))
        return urn

    def twin(self, name, columns=(), **options):
        """Add the dbt sibling of a table."""
        urn = self.table(name, columns, platform="dbt", **options)
        self.add(urn, siblings={"primary": True, "siblings": [self.urn(name)]})
        if self.urn(name) in self.entities:
            self.add(self.urn(name), siblings={"primary": False, "siblings": [urn]})
        return urn

    def tag(self, id, name=None):
        return self.add(tag_urn(id), tagProperties={"name": name or id})

    def term(self, id, name=None, *, is_a=(), has_a=(), node=None):
        info = {"name": name or id, "definition": "", "termSource": "INTERNAL"} | _parent(node)
        related = {"isRelatedTerms": list(map(term_urn, is_a)), "hasRelatedTerms": list(map(term_urn, has_a))}
        return self.add(term_urn(id), glossaryTermInfo=info, glossaryRelatedTerms=related)

    def node(self, id, name=None, *, node=None):
        info = {"name": name or id, "definition": ""} | _parent(node)
        return self.add(f"urn:li:glossaryNode:{id}", glossaryNodeInfo=info)

    def dashboard(self, title, reads, *, owners=(), tags=(), terms=(), properties=None):
        """Add a dashboard over the named tables."""
        info = {
            "title": title,
            "description": "",
            "datasets": [self.urn(name) for name in reads],
            "lastModified": {"created": STAMP, "lastModified": STAMP},
        }
        listed = [{"owner": f"urn:li:corpGroup:{owner}", "type": "BUSINESS_OWNER"} for owner in owners]
        return self.add(
            f"urn:li:dashboard:(looker,{title})",
            dashboardInfo=info,
            ownership={"owners": listed},
            **label_aspects(tags, terms, properties),
        )

    def proposals(self):
        return [
            {
                "entityType": urn.split(":")[2],
                "entityUrn": urn,
                "changeType": "UPSERT",
                "aspectName": name,
                "aspect": {"json": aspect},
            }
            for urn, aspects in self.entities.items()
            for name, aspect in aspects.items()
        ]

    def write(self, path):
        path = Path(path)
        path.write_text("[\n" + ",\n".join(map(json.dumps, self.proposals())) + "\n]\n", encoding="utf-8")
        return path

    def _schema(self, urn, name, platform, columns, foreign_keys):
        fields = []
        for each in _columns(columns):
            kind = {"type": {"com.linkedin.schema.StringType": {}}}
            fields.append(_row(each) | {"type": kind, "nativeDataType": each["type"]})
            if each["properties"]:
                self.add(field_urn(urn, each["path"]), **label_aspects(properties=each["properties"]))
            if each["deprecated"] is not None:
                self.add(field_urn(urn, each["path"]), deprecation=_deprecation(each["deprecated"]))
        return {
            "schemaName": name,
            "platform": f"urn:li:dataPlatform:{platform or self.platform}",
            "version": 0,
            "hash": "",
            "platformSchema": {"com.linkedin.schema.OtherSchema": {"rawSchema": ""}},
            "fields": fields,
            "foreignKeys": [
                {
                    "name": f"{source}_key",
                    "sourceFields": [field_urn(urn, source)],
                    "foreignDataset": self.urn(target.rpartition(".")[0]),
                    "foreignFields": [self._column_urn(target)],
                }
                for source, target in foreign_keys.items()
            ],
        }

    def _lineage(self, urn, upstreams, lineage):
        tables = [*upstreams, *(each.rpartition(".")[0] for sources in lineage.values() for each in sources)]
        return {
            "upstreams": [
                {"dataset": self.urn(name), "type": "TRANSFORMED"} for name in dict.fromkeys(tables)
            ],
            "fineGrainedLineages": [
                {
                    "upstreamType": "FIELD_SET",
                    "upstreams": [self._column_urn(each) for each in sources],
                    "downstreamType": "FIELD",
                    "downstreams": [field_urn(urn, name)],
                }
                for name, sources in lineage.items()
            ],
        }

    def _column_urn(self, name):
        table, _, path = name.rpartition(".")
        return field_urn(self.urn(table), path)


def _columns(columns):
    for each in columns.split(",") if isinstance(columns, str) else columns:
        if isinstance(each, str):
            path, *labels = each.split()
            tags = [label[1:] for label in labels if label[0] == "#"]
            each = column(path, tags=tags, terms=[label[1:] for label in labels if label[0] == "@"])
        yield each


def _row(each):
    described = {"description": each["description"]} if each["description"] else {}
    return {"fieldPath": each["path"], **described, **label_aspects(each["tags"], each["terms"])}


def _deprecation(note):
    return {"deprecated": True, "note": note, "actor": STAMP["actor"]}


def _parent(node):
    return {"parentNode": f"urn:li:glossaryNode:{node}"} if node else {}
