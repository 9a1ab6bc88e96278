from tandem.reports.text import table


def test_columns_that_do_not_fit_move_to_a_further_table():
    header = ["strategy", *(f"[bold]class-{number}" for number in range(12))]
    text = table([header, ["exit1", *(f"0.{number:03}" for number in range(12))]])
    assert max(map(len, text.splitlines())) <= 80
    blocks = [[line.split() for line in block.splitlines()] for block in text.split("\n\n")]
    assert [name for names, _ in blocks for name in names[1:]] == header[1:]
    assert [(names[0], values[0], len(names) - len(values)) for names, values in blocks] == [
        ("strategy", "exit1", 0)
    ] * 3
