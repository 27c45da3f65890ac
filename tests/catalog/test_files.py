"""DataHub's file format, as its tools and as people save it."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from dbt_grounded.errors import CatalogError
from tests.catalog.helpers import CUSTOMERS, connect, labels, relation

SNAPSHOT = Path(__file__).with_name("snapshot_v1.json")


@pytest.fixture
def records(files):
    files.table("shop.raw.customers", "id, émail #pii")
    return files.proposals()


@pytest.fixture
def read(tmp_path):
    def read(content, encoding="utf-8"):
        path = tmp_path / "catalog.json"
        text = content if isinstance(content, str) else json.dumps(content, indent=1, ensure_ascii=False)
        path.write_text(text, encoding=encoding, newline="\r\n")
        return connect(file=path).dataset(CUSTOMERS)

    return read


def change(records, change_type, name, aspect=None):
    return records[0] | {"changeType": change_type, "aspectName": name, "aspect": aspect and {"json": aspect}}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_encodings(read, records, encoding):
    assert labels(read(records, encoding)) == {"émail": ["pii"]}


def test_an_aspect_as_a_string(read, records):
    spelt = [
        each | {"aspect": {"value": json.dumps(each["aspect"]["json"]), "contentType": "application/json"}}
        for each in records
    ]
    assert read(spelt) == read(records)


def test_snapshot_events(read, records):
    fields = [
        {"fieldPath": "email", "description": None, "globalTags": {"tags": [{"tag": "urn:li:tag:pii"}]}},
        {"fieldPath": "id", "globalTags": None, "glossaryTerms": None},
    ]
    aspects = [{"com.linkedin.pegasus2avro.schema.SchemaMetadata": {"fields": fields, "foreignKeys": None}}]
    snapshot = {"urn": records[0]["entityUrn"], "aspects": aspects}
    event = {"proposedSnapshot": {"com.linkedin.pegasus2avro.metadata.snapshot.DatasetSnapshot": snapshot}}
    assert labels(read([event, {"bucket": 1, "resource": "usage"}])) == {"email": ["pii"]}


def test_patches_and_deletions_apply_in_order(read, records):
    path = "/editableSchemaFieldInfo/id/globalTags/tags/urn:li:tag:a~1b"
    add = {"op": "add", "path": path, "value": {"tag": "urn:li:tag:a/b"}}
    added = [*records, change(records, "PATCH", "editableSchemaMetadata", [add])]
    assert labels(read(added))["id"] == ["a/b"]
    removed = change(records, "PATCH", "editableSchemaMetadata", [{"op": "remove", "path": path}])
    assert "id" not in labels(read([*added, removed]))
    assert read([*records, change(records, "DELETE", "schemaMetadata")]).fields == ()
    assert read([*records, change(records, "DELETE", "datasetKey")]) is None


def test_patches_of_the_ingested_schema_and_of_lists_that_we_do_not_read(read, records):
    tag = {
        "op": "add",
        "path": "/schemaFieldInfo/id/globalTags/tags/urn:li:tag:a",
        "value": {"tag": "urn:li:tag:a"},
    }
    domain = {"op": "add", "path": "/domains/urn:li:domain:b", "value": "urn:li:domain:b"}
    changes = [
        change(records, "PATCH", "schemaMetadata", [tag]),
        change(records, "UPSERT", "domains", {"domains": ["urn:li:domain:a"]}),
        change(records, "PATCH", "domains", [domain]),
    ]
    assert labels(read(records + changes))["id"] == ["a"]


def test_a_patch_with_its_own_keys(read, records):
    add = {"op": "add", "path": "/tags//urn:li:tag:gold", "value": {"tag": "urn:li:tag:gold"}}
    patch = {"arrayPrimaryKeys": {"tags": ["attribution\u241fsource", "tag"]}, "patch": [add, add]}
    assert [
        label.name for label in read([*records, change(records, "PATCH", "globalTags", patch)]).labels
    ] == ["gold"]


def test_a_folder_is_read_in_the_order_of_its_index_or_of_its_names(tmp_path, records):
    (tmp_path / "a.json").write_text(json.dumps(records))
    (tmp_path / "b.JSON").write_text(json.dumps([change(records, "UPSERT", "status", {"removed": True})]))
    assert connect(file=tmp_path).dataset(CUSTOMERS) is None
    (tmp_path / "index.json").write_text(json.dumps({"files": [{"path": "b.JSON"}, {"path": "a.json"}]}))
    assert connect(file=tmp_path).dataset(CUSTOMERS)


def test_a_file_is_matched_without_regard_to_case(tmp_path, files):
    urn = files.table("Shop.RAW.Customers", "id")
    assert connect(file=files.write(tmp_path / "catalog.json")).dataset(CUSTOMERS).urn == urn


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "truncated"),
        ('[{"entityUrn": "urn:li:tag:a"', "truncated"),
        ("name,type", "not in DataHub's file format"),
        ([1], "Expected `object`"),
        ({"metadata": {}, "nodes": {}}, "not dbt's own catalog.json"),
        ([{"entityUrn": "urn:li:tag:a", "aspectName": "status"}], "Record 1 .* needs `aspectName`"),
    ],
)
def test_a_bad_file_names_itself_and_the_cause(read, content, cause):
    with pytest.raises(CatalogError, match=cause) as raised:
        read(content)
    assert "catalog.json" in str(raised.value)


def test_a_malformed_label_is_an_error_and_not_silence(read, records):
    rows = {"editableSchemaFieldInfo": [{"fieldPath": "id", "globalTags": {"tags": ["pii"]}}]}
    with pytest.raises(CatalogError, match=r"editableSchemaMetadata of urn:.* is malformed"):
        read([*records, change(records, "UPSERT", "editableSchemaMetadata", rows)])


def test_a_missing_file_or_an_empty_folder(tmp_path):
    catalog = connect(file=tmp_path / "absent.json")
    catalog.fetch([CUSTOMERS])
    assert (catalog.similar(CUSTOMERS), catalog.notices()) == ([], [])
    with pytest.raises(CatalogError, match=r"absent\.json cannot be read"):
        catalog.dataset(CUSTOMERS)
    with pytest.raises(CatalogError, match=r"holds no \.json file"):
        connect(file=tmp_path).dataset(CUSTOMERS)


def test_a_file_needs_no_heavy_import(tmp_path, files):
    files.table("shop.raw.customers", "id")
    program = (
        "import sys, pathlib; from dbt_grounded.catalog.catalog import *;"
        "catalog = open_catalog(CatalogSource(platform='duckdb', file=pathlib.Path(sys.argv[1])));"
        "assert catalog.dataset(Relation('shop', 'raw', 'customers'));"
        "import dbt_grounded.catalog.writeback;"
        "assert not {'datahub', 'requests', 'yaml', 'rapidfuzz'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, files.write(tmp_path / "catalog.json")], check=True)


def test_a_snapshot_gives_the_same_answers(opened, files, tmp_path):
    files.term("PII", has_a=["Email"])
    files.table("shop.raw.customers", "id, email @Email")
    files.twin("shop.raw.customers", "id #key", unique_id="source.shop.customers")
    files.table("shop.raw.unread", "id #only_used")

    def answers(catalog):
        return (
            catalog.dataset(CUSTOMERS),
            catalog.production_dataset("source.shop.customers"),
            catalog.vocabulary(),
        )

    catalog = opened(files)
    expected = answers(catalog)
    (tmp_path / "snapshot.json").write_bytes(catalog.snapshot())
    replay = connect(file=tmp_path / "snapshot.json")
    assert answers(replay) == expected
    assert replay.dataset(relation("shop.raw.unread")) is None
    assert "under an hour old" in replay.notices()[0]
    assert catalog.notices() == []


def test_what_could_not_be_read_stays_an_error_in_a_snapshot(datahub, files, tmp_path):
    files.table("shop.raw.customers", "email")
    twin = files.twin("shop.raw.customers", "email #pii", unique_id="model.shop.customers")
    datahub.load(files).unreadable.add(twin)
    catalog = connect()
    catalog.fetch([], {"model.shop.customers": CUSTOMERS})
    (tmp_path / "snapshot.json").write_bytes(catalog.snapshot())
    replay = connect(file=tmp_path / "snapshot.json")
    with pytest.raises(CatalogError, match="403"):
        replay.dataset(CUSTOMERS)
    with pytest.raises(CatalogError, match="403"):
        replay.production_dataset("model.shop.customers")


def test_a_stored_snapshot_of_version_1_opens_and_says_its_age():
    catalog = connect(file=SNAPSHOT)
    assert labels(catalog.dataset(CUSTOMERS)) == {"email": ["pii"]}
    assert "days old (taken 2026-01-01 00:00 UTC)" in catalog.notices()[0]


def test_a_snapshot_from_a_later_release_is_refused(read):
    with pytest.raises(CatalogError, match="has version 2"):
        read(SNAPSHOT.read_text().replace('"version": "1"', '"version": "2"'))
