"""The Chinese catalog against the source. After a change of a message, run `python -m scripts.update_translations`."""

import ast
import re
from string import Formatter

import pytest
from babel.messages.catalog import Catalog

from roi_viz.errors import InputError
from roi_viz.i18n import gettext, ngettext, use_language
from scripts import update_translations as script

# These subclasses of InputError supply their own template.
ERRORS_WITHOUT_TEMPLATE = {"AmbiguousInputError", "ImplausibleBoxesError", "RejectedValue"}
# The number of the argument that is a message, for the functions that only pass it on and are not extracted.
FORWARDING_FUNCTIONS = {"add_note": 1, "open_source": 3}


@pytest.fixture(scope="module")
def catalog():
    return script.merge_source_messages(script.read_catalog())


@pytest.fixture(scope="module")
def source_nodes():
    paths = script.PACKAGE_DIRECTORY.rglob("*.py")
    return [node for path in paths for node in ast.walk(ast.parse(path.read_text("utf-8")))]


def list_message_arguments(nodes):
    """Return the argument expressions that must be messages, found with Python's parser and not with Babel's."""
    positions = script.KEYWORDS | {name: (position,) for name, position in FORWARDING_FUNCTIONS.items()}
    return [
        node.args[position - 1]
        for node in nodes
        if isinstance(node, ast.Call)
        for position in positions.get(getattr(node.func, "id", None) or getattr(node.func, "attr", None), ())
    ]


def list_defective_arguments(nodes, catalog):
    """Return the message arguments that are built at run time, or are literals that the catalog lacks."""

    def is_defective(node):
        match node:
            case ast.Constant(value=text):
                return bool(text) and text not in message_ids
            case ast.IfExp(body=body, orelse=orelse):
                return is_defective(body) or is_defective(orelse)
            case ast.JoinedStr() | ast.BinOp() | ast.Call(func=ast.Attribute(attr="format" | "format_map" | "join")):
                return True
        return False

    message_ids = {text for message in catalog for text in (message.id if message.pluralizable else [message.id])}
    return [ast.unparse(node) for node in list_message_arguments(nodes) if is_defective(node)]


def parse_markup(template):
    """Return the placeholders with their format specifications, and the tags that are closed and do not nest."""
    placeholders = {tuple(field) for _, *field in Formatter().parse(template) if field[0] is not None}
    tags = re.findall(r"<(\w+)>[^<]*</\1>", template)
    # Chinese has no italics, so a term that English sets in italics is bold.
    return placeholders, sorted("b" if tag == "i" else tag for tag in tags), len(re.findall(r"</?\w+>", template))


def test_every_message_is_translated(catalog):
    assert [message.id for message in script.list_untranslated_messages(catalog)] == []


def test_the_files_are_up_to_date(catalog):
    # The comparisons are named, because pytest takes minutes to print the difference of two large files.
    is_po_current = script.PO_PATH.read_bytes() == script.format_po(catalog)
    is_mo_current = script.MO_PATH.read_bytes() == script.compile_mo(catalog)
    assert is_po_current and is_mo_current, "Run: python -m scripts.update_translations"
    assert script.find_missing_glyphs(catalog) == set()


def test_translations_keep_placeholders_tags_and_options(catalog):
    def list_options(text):
        return set(re.findall(r"--[a-z][a-z-]+", text))

    pairs = [
        (each.id[1] if each.pluralizable else each.id, script.get_translation(each)) for each in catalog if each.id
    ]
    pairs = [(source, target) for source, target in pairs if target]
    assert [source for source, target in pairs if parse_markup(source) != parse_markup(target)] == []
    assert [source for source, target in pairs if list_options(source) != list_options(target)] == []


@pytest.mark.parametrize(
    "translation",
    ["<b>{value}</b>", "<b>{total:.1f}</b>", "{value:.1f}", "<b>{value:.1f}<b>", "<box>{value:.1f}</box>"],
)
def test_a_mismatch_is_detected(translation):
    assert parse_markup(translation) != parse_markup("<b>{value:.1f}</b>")


def test_every_message_argument_is_a_template_of_the_catalog(source_nodes, catalog):
    assert list_defective_arguments(source_nodes, catalog) == []


@pytest.mark.parametrize(
    "code",
    [
        'InputError(f"{name} is empty.")',
        'InputError(name + " is empty.")',
        'gettext("{} is empty.".format(name))',
        'context.add_note("Not marked.")',
    ],
)
def test_a_message_that_cannot_be_translated_is_detected(code):
    assert list_defective_arguments(ast.walk(ast.parse(code)), Catalog())


def test_every_subclass_of_input_error_is_extracted(source_nodes):
    known_names = script.KEYWORDS.keys() | ERRORS_WITHOUT_TEMPLATE
    classes = [node for node in source_nodes if isinstance(node, ast.ClassDef)]
    assert {node.name for node in classes if known_names & set(map(ast.unparse, node.bases))} <= known_names


def test_a_message_is_translated_when_it_is_displayed():
    error = InputError("Give a whole number from {low} to {high:,}.", low=1, high=2000)
    with use_language("zh"):
        assert str(error) == "请输入 1 到 2,000 的整数。"
        assert gettext("Receptive field") == "感受野"
        assert ngettext("{count:,} box read", "{count:,} boxes read", 1) == "已读取 {count:,} 个框"
    assert str(error) == "Give a whole number from 1 to 2,000."
