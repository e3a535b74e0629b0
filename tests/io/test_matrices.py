import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from roi_viz.errors import InputError
from roi_viz.io.matrices import format_cell_value, format_matrix, parse_cell_value, parse_matrix

MATRICES = arrays.arrays(
    np.float32,
    st.tuples(st.integers(1, 3), st.integers(1, 16), st.integers(1, 16)),
    elements=st.integers(-999, 999).map(lambda n: n / 4),
)


@pytest.mark.parametrize(
    "text",
    [
        "1.5 -2\n3 4",
        "1.5,-2\r\n3,4\r\n",
        "\ufeff1,5\t−2\n3\t4\n\n",
        "1,5;-2\n3;4",
        "1,5 -2\n3 4",
        "[1.5 -2; 3 4]",
        "A = [1.5 -2\n     3 4];",
        "[\n1.5, -2;\n3, 4;\n]",
        "[[1.5 -2]; [3 4]]",
        "[1.5 -2]\n[3 4]",
        "[[1.5, -2,],\n [3, 4],]",
        "[[1.5\n -2]\n [3\n 4]]",
        "[[1.5 -2]\n [3 4",
        "Out[7]: array([[1.5, -2.],\n [3., 4.]], shape=(2, 2))",
        "\t1.5\t-2\t\n\t3\t4\t",
        ",1.5,-2,\n,3,4",
        "１．５，－２\n３，\xa0４",
        "tensor([[ 1.5000, -2.0000],\n        [ 3.0000,  4.0000]], dtype=torch.float64)",
        "[[1.5e+00 -2.e+00]\n [3.e+00 4.e+00]]",
    ],
)
def test_pasted_formats_give_the_same_matrix(text):
    assert parse_matrix(text).tolist() == [[[1.5, -2], [3, 4]]]


@settings(max_examples=25, derandomize=True, deadline=None)
@given(MATRICES)
def test_printouts_and_links_round_trip(matrix):
    for text in (str(matrix), repr(matrix), str(matrix.tolist()), format_matrix(matrix), str(matrix[None])):
        np.testing.assert_array_equal(parse_matrix(text), matrix)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no numbers"),
        ("1 2\n3", "Row 2 has 1"),
        ("1 x", "Row 1 has 'x'"),
        ("1\t\t3\n4\t5\t6", "Row 1 has an empty cell"),
        ("\t1\t2\n3\t4\t", "Row 1 has an empty cell"),
        ("1;2;\n;3;4", "Row 2 has an empty cell"),
        (",1,2\n3,4,", "Row 1 has an empty cell"),
        ("[[1,,2],[3,,4]]", "Row 1 has an empty cell"),
        ("[[1,2],[,3,4]]", "Row 2 has an empty cell"),
        ("[[1,2],[],[3,4]]", "Row 2 has 0"),
        ("[]", "no numbers"),
        ("[1 2 3\n4 5]", "Row 2 has 2"),
        ("[[1,2],5,[3,4]]", "between the rows"),
        ("1 2\n[3 4]", "outside the brackets"),
        ("[1 2; 3 4]'", "outside the brackets"),
        ("np.array([1, 2, 3, 4]).reshape(2, 2)", "outside the brackets"),
        ("[1,5 2,5; 3,5 4,5]", "ambiguous"),
        ("[1 2;;; 3 4]", "ambiguous"),
        (str(np.arange(12) / 7), "one wrapped row"),
        ("1 nan", "'nan'"),
        ("1 2²", "'2²'"),
        ("1 2\n\n3 4\n5 6", "differ in their number of rows"),
        ("1 " * 30_000, "too much text"),
        ("1 " * 17, "limit is 3 of 16×16"),
        ("1\n\n2\n\n3\n\n4", "limit is 3"),
        ("[[1 2 ... 9]]", "shortened"),
        ("1,234\t5", "thousands"),
        ("1,5\t3.000", "thousands"),
    ],
    ids=lambda value: value[:20],
)
def test_invalid_text_names_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        parse_matrix(text)


@pytest.mark.parametrize("text", ["10.25", "1234567", "0.1", "123456789", "-0.30000000000000004", "1e-9"])
def test_typed_digits_survive_a_link(text):
    matrix = parse_matrix(format_matrix(parse_matrix(f"{text} 0.1")))
    assert [format_cell_value(value) for value in matrix.flat] == [text, "0.1"]


def test_float64_is_used_only_where_float32_loses_digits():
    assert parse_matrix("0.1 16777216").dtype == np.float32
    assert parse_matrix("0.1 16777217").dtype == np.float64


@pytest.mark.parametrize(("text", "expected"), [(" 10.25", 10.25), ("10,25", 10.25), ("−３", -3), ("1e3", 1000)])
def test_cell_value_formats(text, expected):
    assert parse_cell_value(text) == expected


@pytest.mark.parametrize("text", ["", "abc", "1 2", "1,234", "1,234.5", "inf", "1e10"])
def test_invalid_cell_values_are_rejected(text):
    with pytest.raises(InputError):
        parse_cell_value(text)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.text('0123456789.,;-e []\t\n"x−，', max_size=40))
def test_any_text_gives_a_matrix_or_an_input_error(text):
    with contextlib.suppress(InputError):
        assert parse_matrix(text).ndim == 3


@pytest.mark.parametrize("text", ["[1 2; 3 4]\n[5 6\n7 8]", "[1 2]\n[3 4]\n\n[5 6]\n[7 8]"])
def test_each_bracketed_matrix_is_a_channel(text):
    assert parse_matrix(text).tolist() == [[[1, 2], [3, 4]], [[5, 6], [7, 8]]]


@pytest.mark.parametrize("format_row", [str, repr])
def test_a_row_that_numpy_wraps_stays_one_row(format_row):
    row = np.arange(16) / 7
    np.testing.assert_allclose(parse_matrix(format_row(row)), [[row]], atol=1e-8)
