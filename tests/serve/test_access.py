import pytest
from prometheus_client.parser import text_string_to_metric_families

from dbt_grounded.answers.server.contract import BASE_PATH
from tests.serve.harness import Server, eventually
from tests.serve.samples import RIGHT, body

OPERATOR, SALES, SUPPORT = "operator-0123456789", "sales-0123456789==", "support-0123456789"
GUARDED = [
    (f"{BASE_PATH}/verify", {}),
    (f"{BASE_PATH}/checks", None),
    (f"{BASE_PATH}/status", None),
    ("/openai/models", None),
]


@pytest.fixture(scope="module")
def keyed(tmp_path_factory, upstream):
    options = [f"--openai={upstream.url}", "--check=sales"]
    keys = f"sales={SALES}, support={SUPPORT}"
    with Server(tmp_path_factory.mktemp("keyed"), *options, key=OPERATOR, CLIENT_KEYS=keys) as server:
        yield server


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "localhost.rebound.example:8750"},
        {"Origin": "https://page.example"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_web_pages_cannot_use_a_keyless_server(gateway, headers):
    assert {gateway.call(path, sent, headers).start for path, sent in GUARDED} == {403}


@pytest.mark.parametrize("host", ["localhost:8750", "[::1]:8750", "127.0.0.1"])
def test_local_programs_can(gateway, host):
    assert gateway.call(f"{BASE_PATH}/status", headers={"Host": host, "Sec-Fetch-Mode": "cors"}).start == 200


@pytest.mark.parametrize("key", ["", "wrong", OPERATOR[:-1], "\xe9"])
def test_a_wrong_key_is_refused(keyed, key):
    assert {keyed.call(path, sent, {"X-Grounded-Key": key}).start for path, sent in GUARDED} == {401}
    assert keyed.call("/healthz", headers={"X-Grounded-Key": key}).start == 200


def test_a_bearer_key_opens_the_api_but_is_never_sent_upstream(keyed, monkeypatch):
    monkeypatch.setattr(keyed, "headers", {"Authorization": f"Bearer {OPERATOR}"})
    assert keyed.call(f"{BASE_PATH}/status").start == 200
    assert keyed.call("/openai/models").start == 401


def test_a_key_names_its_client_who_is_checked_if_switched_on_and_reads_only_its_own(keyed, upstream):
    upstream.answer(body("chat-completions", RIGHT))
    assert keyed.ask("sales", headers={"X-Grounded-Key": SUPPORT}).start == 200
    assert keyed.ask("support", headers={"X-Grounded-Key": SALES}).start == 200
    assert SALES not in str(upstream.received[-1])
    keyed.checks("sales")

    def read(key, path="checks"):
        return keyed.call(f"{BASE_PATH}/{path}", headers={"X-Grounded-Key": key})

    assert [check["client"] for check in read(OPERATOR).json()["checks"]] == ["sales"]
    assert len(read(SALES).json()["checks"]) == 1
    assert read(SUPPORT).json()["checks"] == []
    assert read(SUPPORT, "checks?client=sales").start == read(SUPPORT, "status").start == 403


def test_a_client_name_is_a_plain_word(gateway):
    assert gateway.ask("../sales").start == 400


def test_replies_to_an_unknown_client_are_counted_and_logged(keyed, upstream):
    def counted():
        text = keyed.call("/metrics").body.decode()
        samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
        return next(sample.value for sample in samples if sample.labels.get("reason") == "unknown-client")

    upstream.answer(body("chat-completions", RIGHT))
    before = counted()
    keyed.ask("saels")
    assert counted() == keyed.status()["unknown_client"] == before + 1
    eventually(lambda: "Replies to `saels` go unchecked" in keyed.log)
    assert keyed.call("/metrics", headers={"X-Grounded-Key": SALES}).start == 403
