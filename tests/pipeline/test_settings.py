import pytest
import yaml

from dbt_grounded.errors import SettingsError
from dbt_grounded.project.config import parse_settings


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("catalog_fle: x", "vars.grounded: unknown key `catalog_fle`. Did you mean `catalog_file`?"),
        ("datahub: {sever: x}", "vars.grounded.datahub: unknown key `sever`. Did you mean `server`?"),
        ("datahub: {token: x}", "only from DATAHUB_GMS_TOKEN"),
        (
            "allow: [{classification: pii, model: [a]}]",
            "allow[0]: unknown key `model`. Did you mean `models`?",
        ),
        ("allow: [{classification: pii, models: }]", "allow[0].models is empty"),
        ("allow: [{models: [a]}]", "allow[0]: An entry needs a `classification` or a `rule`"),
        ("allow: [{classification: phi}]", "`phi`, which is not one of: pii"),
        ("allow: [{classification: pii, expires: 01/02/2027}]", "expires is `01/02/2027`. Write a day as"),
        ("rules: {unknown_column: warn}", "Did you mean `unknown-column`?"),
        ("rules: {unknown-column: warning}", "Did you mean `warn`?"),
        ("write_back: {link: x}", "write_back: unknown key `link`"),
        ("catalog_file: \"{{ env_var('NOT_SET_ANYWHERE') }}\"", "NOT_SET_ANYWHERE is not set"),
        ("catalog_file: \"{{ env_var('DATAHUB_GMS_TOKEN') }}\"", "secret DATAHUB_GMS_TOKEN cannot be used"),
        ("[a]", "Expected `object`, got `array`"),
    ],
)
def test_a_mistake_is_named(text, error):
    with pytest.raises(SettingsError) as raised:
        parse_settings(yaml.safe_load(text))
    assert error in str(raised.value)


def test_env_var_works_in_values(monkeypatch):
    monkeypatch.setenv("REGION", "eu")
    settings = parse_settings(
        {
            "datahub": {"platform_instance": "{{ env_var('REGION') }}"},
            "write_back": "{{ env_var('NOT_SET_ANYWHERE', 'false') | as_bool }}",
        }
    )
    assert (settings.datahub.platform_instance, settings.writes_back()) == ("eu", None)


@pytest.mark.parametrize("raw", [None, {}, {"datahub": None, "allow": None, "write_back": True}])
def test_nothing_is_a_whole_set_up(raw):
    settings = parse_settings(raw)
    assert list(settings.all_classifications()) == ["pii"]
    assert settings.writes_back()
