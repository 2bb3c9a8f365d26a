import pytest
from expressions.evaluating import NAMES, library

from playhead.expressions.splitting import Expression, ExpressionError, split
from playhead.expressions.values import compile_arguments, compile_value
from playhead.values.errors import Fault
from playhead.values.json import identical
from playhead.values.secrets import SecretSlot


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("${{ n }}", 3),
        (" ${{n}}\n", 3),
        ("${{ nothing }}", None),
        ("${{ n }}${{ n }}", "33"),
        ("${{ n }} ${{ n }}", "3 3"),
        ("a ${{ 'é' }} ${{ true }} ${{ 1.0 }} ${{ [1, {'a': null}] }}", 'a é true 1.0 [1,{"a":null}]'),
        ("${{ '}}' }}", "}}"),
        (r'${{ "\"}}" }}', '"}}'),
        ("${{ {'a': {'b': 1}} }}", {"a": {"b": 1}}),
        ("${{{'a': 1}}}", {"a": 1}),
        ("${{ n\n  + 1 }}", 4),
        ("{{.Id}} ${#a[@]} {% x %} $n }}", "{{.Id}} ${#a[@]} {% x %} $n }}"),
        ("$${{ n }} ${{ n }}", "${{ n }} 3"),
        ("$${{ never closed", "${{ never closed"),
        ("${{ '${{ n }}' }}", "${{ n }}"),
        ("${{ '$' }}{{ n }}", "${{ n }}"),
        ({"${{ n }}": ["${{ n }}", 1, None]}, {"${{ n }}": [3, 1, None]}),
    ],
)
def test_a_string_gives_a_value_or_text(source, expected):
    assert identical(compile_value(source, library())(NAMES), expected)


def test_null_is_not_joined_into_text():
    with pytest.raises(Fault, match=r"order\.note: null cannot become text") as caught:
        compile_value("${{ n }} ${{ order.note }}", library())(NAMES)
    assert caught.value.expression == "order.note"


def test_text_keys_give_text():
    source = {"env": {"N": "${{ n }}"}, "with": {"n": "${{ n }}"}}
    assert compile_value(source, library(), ("env",))(NAMES) == {"env": {"N": "3"}, "with": {"n": 3}}


def test_parts_know_their_offsets():
    assert split("a${{  x }}b${{y}}") == ("a", Expression("x", 6), "b", Expression("y", 14))


@pytest.mark.parametrize(
    ("text", "message", "offset", "line"),
    [
        ("a\n${{ x", "has no }}", 2, 2),
        ("${{ }}", "no expression", 0, 1),
        ("${{ 'x }}", "never closed", 4, 1),
        ("${{ f(x }}", r'"\(" has no "\)"', 5, 1),
    ],
)
def test_a_broken_wrapper_is_located(text, message, offset, line):
    with pytest.raises(ExpressionError, match=message) as caught:
        split(text)
    assert (caught.value.offset, caught.value.line) == (offset, line)


@pytest.mark.parametrize(
    "expression",
    [
        "a.big",
        "a['big']",
        "both[0]",
        "a[key]",
        "a.big | default([])",
        "a.no | default(a.big)",
        "both | first",
    ],
)
def test_a_value_that_is_passed_along_is_the_same_object(expression):
    big = list(range(2000))
    names = {"a": {"big": big}, "both": [big, 1], "key": "big"}
    source = "${{ " + expression + " }}"
    assert compile_value(source, library())(names) is big
    assert compile_value({"in": [source]}, library())(names)["in"][0] is big


def test_secrets_become_masks_and_slots():
    source = {"a": ["${{ secrets.A }}"], "b": "${{ name }}:${{ secrets['B'] }}@${{ secrets.A }}"}
    arguments = compile_arguments(source, library())
    for name in ("é", "longer"):
        assert arguments({"name": name}) == (
            {"a": ["***"], "b": f"{name}:***@***"},
            [
                SecretSlot(["a", 0], 0, "A"),
                SecretSlot(["b"], len(name) + 1, "B"),
                SecretSlot(["b"], len(name) + 5, "A"),
            ],
        )


@pytest.mark.parametrize("data", ["${{ secrets.A }}", "***", {"secrets": "A"}, [["a"], 0, "A"]])
def test_data_never_refers_to_a_secret(data):
    arguments = compile_arguments(["${{ data }}", "$${{ secrets.A }}"], library())
    assert arguments({"data": data}) == ([data, "${{ secrets.A }}"], [])


@pytest.mark.parametrize("expression", ["secrets[name]", "secrets.A | upper", "secrets", "secrets.A.b"])
def test_a_secret_cannot_be_computed_with(expression):
    with pytest.raises(Fault, match='"secrets" is not defined'):
        compile_arguments("${{ " + expression + " }}", library())({"name": "A"})


def test_only_arguments_take_secrets():
    with pytest.raises(Fault, match='"secrets" is not defined'):
        compile_value("${{ secrets.A }}", library())({})
