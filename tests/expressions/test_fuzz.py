"""Whatever is written gives a plain value, a Fault, or an ExpressionError."""

from collections import Counter
from random import Random

from expressions.evaluating import NAMES, library

from playhead.expressions.filters import BUILTIN_FILTERS, TESTS
from playhead.expressions.splitting import ExpressionError, split
from playhead.expressions.values import compile_value
from playhead.values.errors import Fault
from playhead.values.json import decode, encode, identical

CASES = 2500
ATOMS = [
    *(
        "null",
        "true",
        "false",
        "0",
        "1",
        "-1",
        "2",
        "1.5",
        "1e308",
        "9" * 30,
        "9" * 400,
        "[]",
        "{}",
        "[[1, 2]]",
    ),
    *("''", "'a'", "'é 1'", "'12'", "'name'", "'city.zip'", "'%s'", "'%F'", "'%Y'", "'1h'", "'(.)'", "'eq'"),
    *("[1, 'a', null]", "[2, 1]", "order.no", "order.items", "rows[0]", "'int'", "'defined'", *NAMES),
]
OPERATORS = ["+", "-", "*", "/", "//", "%", "~", "==", "<", ">=", "in", "not in", "and", "or"]
FRAGMENTS = [
    *"()[]{}'\"\\|.,:=*-#$ \n\r\0²",
    *(
        "${{ ",
        "$${{",
        " }}",
        "{{ ",
        "{% ",
        " %}",
        "{# ",
        " if ",
        " else ",
        " is ",
        "not ",
        "n",
        "1",
        "0x",
        "e9",
    ),
    *(
        "{% for a in ",
        "{% endfor %}",
        "{% set ",
        "{% endset %}",
        "{% if ",
        "{% endif %}",
        "{% include ",
        "'t'",
    ),
]


def expression(random, depth=2):
    if not depth or random.random() < 0.2:
        return random.choice(ATOMS)
    a, b, c = (expression(random, depth - 1) for _ in range(3))
    name = random.choice(sorted(BUILTIN_FILTERS))
    parameters = list(BUILTIN_FILTERS[name].parameters)
    arguments = random.choices(ATOMS, k=random.randint(0, len(parameters)))
    keyword = f"{random.choice(parameters)}={b}" if parameters else ""
    return random.choice(
        [
            *[f"({a} | {name}({', '.join(arguments)}))"] * 4,
            f"({a} | {name}({keyword}))",
            f"({a} | map({', '.join([repr(name), *arguments])}))",
            f"({a} {random.choice(OPERATORS)} {b})",
            f"({a} is {random.choice(sorted(TESTS))})",
            f"({a} | default({b}))",
            random.choice([f"({a})[{b}]", f"({a})[{b}:{c}]", f"({a} if {b} else {c})", f"{{{a}: [{b}]}}"]),
        ]
    )


def outcome(source, **options):
    try:
        result = compile_value(source, library(**options))(NAMES)
    except (Fault, ExpressionError) as error:
        return type(error)
    assert identical(decode(encode(result)), result), source
    return "value"


def test_expressions():
    random = Random(1)
    before = encode(NAMES)
    outcomes = Counter(outcome("${{ " + expression(random) + " }}") for _ in range(CASES))
    assert min(outcomes["value"], outcomes[Fault]) > CASES / 10
    assert encode(NAMES) == before


def test_noise():
    random = Random(2)
    outcomes = Counter()
    for _ in range(CASES):
        noise = "".join(random.choices(FRAGMENTS, k=random.randint(1, 8)))
        outcomes[outcome("${{ " + noise + " }}")] += 1
        outcomes[outcome("${{ template('t', n=n) }}", templates={"t": noise})] += 1
        assert split(noise.replace("${{", "$${{")) == (noise,)
    assert outcomes.keys() == {"value", Fault, ExpressionError}
