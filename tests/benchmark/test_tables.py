def test_render_tables_markdown_in_type_names_is_escaped(results_directory):
    table = (results_directory / "per_type.md").read_text(encoding="utf-8")
    for expected_name in (r"a \| b", r"\<b\>x\</b\>", r"\$y\$"):
        assert expected_name in table
