import pytest

from sctopoprop.pl._text import MAX_NAME_LENGTH, estimate_text_width, format_names, format_title


@pytest.mark.parametrize("separator", [" ", "_", "/"])
def test_format_names_long_name_omits_whole_middle_words(separator):
    words = [f"pre-B{index}" for index in range(20)]
    (actual,) = format_names([separator.join(words)])
    prefix, suffix = (part.strip(separator).split(separator) for part in actual.split("… "))
    assert len(actual) <= MAX_NAME_LENGTH
    assert prefix == words[: len(prefix)]
    assert suffix == words[-len(suffix) :]


@pytest.mark.parametrize("name", ["a" * 80, "CD4-positive, alpha-beta effector memory T cell of lung"])
def test_format_names_single_word_or_ontology_name_stays_complete(name):
    assert format_names([name]) == [name]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Megakaryocyte-erythroid progenitor", "Megakaryocyte-erythroid\nprogenitor"),
        ("Pulmonary non-classical monocyte", "Pulmonary\nnon-classical\nmonocyte"),
        ("Monocyte/macrophage_precursor", "Monocyte/\nmacrophage_\nprecursor"),
        ("$x$", r"\$x\$"),
        ("", ""),
    ],
)
def test_format_title_wraps_only_between_words(name, expected):
    assert format_title(name) == expected


def test_estimate_text_width_depends_on_glyph_widths():
    assert estimate_text_width(["MMMM"]) > 2 * estimate_text_width(["iiii"])


@pytest.mark.parametrize("prefix", ["", "{}: "])
def test_format_names_equal_after_abbreviation_stay_complete(prefix):
    names = [prefix.format(middle) + "a " * 40 + middle + " z" * 40 for middle in "12"]
    assert format_names(names) == names
