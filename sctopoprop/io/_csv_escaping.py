"""Escape CSV fields that a spreadsheet would evaluate or convert, with a leading apostrophe."""

import re

MONTH_PATTERN = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    "|nov(?:ember)?|dec(?:ember)?)"
)
# Both patterns accept leading apostrophes. Such text gets one more, so that unescaping is lossless.
FORMULA_PATTERN = re.compile(r"'*\s*[=+\-@]")
FORMULA_OR_CONVERTIBLE_PATTERN = re.compile(
    rf"""{FORMULA_PATTERN.pattern}
    | '*(?: {MONTH_PATTERN}[-/ ]?\d+ | \d+[-/ ]?{MONTH_PATTERN} | \d+(?:[-/:]\d+)+  # dates, such as SEPT2 or 1-2
          | \d+e\d+ | 0\d+ | \d{{12,}} | \d+\.\d*0                                  # numbers that get reformatted
        )$""",
    re.IGNORECASE | re.VERBOSE,
)


def escape_csv_field(value: object, pattern: re.Pattern[str] = FORMULA_OR_CONVERTIBLE_PATTERN) -> object:
    """Prefix an apostrophe to a string that matches `pattern`. Other values are returned unchanged."""
    if isinstance(value, str) and pattern.match(value):
        return f"'{value}"
    return value


def unescape_csv_field(field: str) -> str:
    """Strip surrounding whitespace, and the apostrophe that `escape_csv_field` adds."""
    field = field.strip()
    if field.startswith("'") and FORMULA_OR_CONVERTIBLE_PATTERN.match(field):
        return field[1:]
    return field
