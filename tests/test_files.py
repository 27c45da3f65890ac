"""Reading people's files."""

import pytest

from dbt_grounded.common.files import as_text
from dbt_grounded.errors import GroundedError


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", ["", "€", "§", "select ° →", "select Ω✓ from t", "-- coding: cp1252\ngröße"])
def test_unicode_is_never_taken_for_ansi(text, encoding):
    assert as_text(text.encode(encoding), "file") == text


@pytest.mark.parametrize("text", ["€", "größe", "5 °C"])
def test_ansi_is_read_with_its_line_endings(text):
    assert as_text(f"{text}\r\n".encode("cp1252"), "file") == f"{text}\n"


def test_other_bytes_are_refused():
    with pytest.raises(GroundedError, match="picture is not text"):
        as_text(bytes(range(256)), "picture")
