"""Reading spec files as people write them, and saying what is wrong with them."""

import codecs
import json

import jsonschema
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

import opgauge
from conftest import ROOT
from opgauge.cases.document import Problems
from opgauge.cases.loader import load_cases
from opgauge.cases.model import json_schema
from opgauge.core import plugins
from opgauge.core.formats import FORMATS
from opgauge.ops.registry import all_ops

CLEAN = """\
op: mse_loss
cases:
  - name: 均方误差  # 注释
    dtypes: [float32]
    params: {reduction: sum}
    inputs: {input: [0.00001, .inf, -.inf, .nan], target: [1.0, 1.0, 1.0, 1.0]}
"""


def contents(path):
    return [
        (
            case.op.name,
            case.name,
            case.dtypes,
            case.params,
            str(case.unrounded(0, FORMATS["float64"])),
        )
        for case in load_cases([path])
    ]


def problems(path):
    with pytest.raises(Problems) as caught:
        load_cases([path])
    return [line.removeprefix(str(path)) for line in caught.value.lines]


def case(body, op="relu"):
    return f"op: {op}\ncases:\n  - name: a\n    " + body.replace("\n", "\n    ") + "\n"


@pytest.mark.parametrize(
    "variant",
    [
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("0.00001, .inf, -.inf, .nan", "1e-5, inf, -inf, nan").encode(),
        CLEAN.replace("0.00001, .inf, -.inf, .nan", "'1E-5', Infinity, -Inf, NaN").encode(),
        CLEAN.replace("mse_loss", "MSE_Loss")
        .replace("[float32]", "Float32")
        .replace("sum", "Sum")
        .encode(),
        CLEAN.replace("[1.0, 1.0, 1.0, 1.0]", "[&one 1, *one, *one, *one]").encode(),
        CLEAN.replace("[1.0, 1.0, 1.0, 1.0]", "{shape: [4], fill: 1}").encode(),
        (
            "---\nanchors: &base {dtypes: [fp32]}\n"
            + CLEAN.replace("dtypes: [float32]", "<<: *base")
        ).encode(),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(write, tmp_path, variant):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/spec.YML").write_bytes(variant)
    assert contents(tmp_path / "folder") == contents(write("clean.yaml", CLEAN))


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (case("inputs: {input: [1]}", "rellu"), ":1: unknown op 'rellu'; did you mean 'relu'?"),
        (
            case("inputs: {input: [1]}\ndtype: [float32]"),
            ":5: unknown key 'dtype'; did you mean 'dtypes'?",
        ),
        (
            case("inputs: {input: [1]}\ndtypes: [flaot32]"),
            ":5: dtypes: unknown dtype 'flaot32'; did you mean 'float32'?",
        ),
        (case("inputs: {inptu: [1]}"), ":4: unknown relu input 'inptu'; did you mean 'input'?"),
        (
            case("inputs: {input: {shape: [2], fil: 1}}"),
            ":4: unknown key 'fil'; did you mean 'fill'?",
        ),
        (
            case("inputs: {input: [1]}\nexpect: {valeu: 1}"),
            ":5: unknown key 'valeu'; did you mean 'value'?",
        ),
        (case("inputs: {input: [[1, 2], [3]]}"), ":4: values: ragged array"),
        (case("inputs: {input: [1, two]}"), ":4: values: 'two' is not a number"),
        (
            case("inputs: {input: [1]}\ninputs: {input: [2]}"),
            ":5: duplicate key 'inputs', first given on line 4",
        ),
        (
            case("inputs: {input: [1]}") + "  - {name: a, inputs: {input: [2]}}",
            ":5: duplicate case name 'a'",
        ),
        ("op: relu\ncases:\n\t- name: a\n", ":3: a tab"),
        (
            case("inputs: {input: [1, 2], target: [1]}", "mse_loss"),
            ":3: mismatched shapes: target has shape [1], not [2]",
        ),
        (
            case("inputs: {input: [1]}", "mse_loss"),
            ":3: mse_loss needs a family, or inputs with target",
        ),
        (case("inputs: {input: [1]}\nparams: {dim: 1}", "softmax"), ":3: dim 1 is out of range"),
        (
            case("family: normal\nshape: [2]\nparams: {reduction: men}", "l1_loss"),
            ":6: unknown reduction 'men'; did you mean 'mean'?",
        ),
        (
            case("family: normal\nshape: [2]\nparams: {beta: -1}", "smooth_l1_loss"),
            ":6: beta: should be greater than or equal to 0",
        ),
        (
            case("family: gap\nshape: [2]", "softmax"),
            ":4: unknown softmax family 'gap'; did you mean 'gaps'?",
        ),
        (
            case("inputs: {input: [2]}\nexpect: {value: 2.5}"),
            ":5: a: expect: the value at [0] is given as 2.5, but the exact answer is 2",
        ),
        (
            case("inputs: {input: [2]}\nexpect: {grad: {input: 0}}"),
            ":5: a: expect: the grad:input at [0] is given as 0, but the exact answer is 1",
        ),
        (case("inputs: {input: [2]}\nexpect: undefined"), ":5: a: expect: says undefined"),
        (case("inputs: {input: [2, 1]}\nexpect: {rising: true}"), ":5: a: expect: says rising"),
        (case("inputs: {input: [2]}\nexpect: {within: [0, 1]}"), ":5: a: expect: says within"),
        (case("inputs: {input: [2]}\nexpect: {sum: 1}"), ":5: a: expect: the sum is given as 1"),
        (
            case("inputs: {input: [2]}\nprinted: {value: 2, erratum: why}"),
            ":5: a: printed: is marked as an erratum, but agrees",
        ),
        (
            case("inputs: {input: !!python/object/apply:os.getcwd []}"),
            ":4: the tag 'python/object/apply:os.getcwd' is not allowed",
        ),
        (
            case("inputs: {input: {shape: [100000, 100000], fill: 0}}"),
            ":4: [100000, 100000] has more elements than the limit",
        ),
        (
            case("inputs: {input: " + "[" * 5000 + "]" * 5000 + "}"),
            ":4: nested deeper than the limit",
        ),
        (case("inputs: {input: &x [*x]}"), ":4: an alias refers to itself"),
        (
            "a0: &a0 [1, 1]\n"
            + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40)),
            ":20: aliases expand past the limit",
        ),
        (
            case(f"grid: {{family: {['normal'] * 400}, shape: {[[1]] * 400}}}"),
            ":2: 160,000 cases pass the limit",
        ),
        ("#" * 5_000_000, ": larger than the limit"),
        ("", ":1: the file is empty"),
        ("op:\u00a0relu\ncases: []", ":2: a non-breaking space"),
        ("```yaml\nop: relu", ":1: a Markdown fence"),
        ("- 1", ":1: expected keys and values"),
    ],
    ids=lambda value: value[-40:],
)
def test_a_problem_has_its_line_and_its_cause(write, text, problem):
    (found,) = problems(write("spec.yaml", text))
    assert found.startswith(problem), found


def test_all_problems_come_at_once_and_before_any_framework(write, cli):
    write(
        "one.yaml",
        case("inputs: {input: [[1], []]}\nlayuot: sliced")
        + "  - {name: b, family: nrmal, shape: [2]}",
    )
    write("two.yaml", "op: softmx\ncases: [{name: a, dtypes: [half, int8]}]")
    lines = cli("run", ".", "--backend", "torch@no/such/python", status=2).text.splitlines()
    assert [line.split(": ")[0] for line in lines] == [
        "one.yaml:4",
        "one.yaml:5",
        "one.yaml:6",
        "two.yaml:1",
        "two.yaml:2",
    ]


def test_other_encodings_and_missing_files_are_named(tmp_path):
    (tmp_path / "wide.yaml").write_text(CLEAN, encoding="utf-16")
    assert problems(tmp_path / "wide.yaml") == [": this is not UTF-8 text; save it as UTF-8"]
    assert problems(tmp_path / "absent.yaml") == [": No such file or directory"]


def test_npy_files_load_without_pickle(write, tmp_path):
    np.save(tmp_path / "x.npy", np.array([[-1, 2]], ">f4"))
    np.save(tmp_path / "objects.npy", np.array([{}], object), allow_pickle=True)
    (loaded,) = load_cases([write("good.yaml", case("inputs: {input: {file: x.npy}}"))])
    assert loaded.tensors(0, FORMATS["float16"])["input"].tolist() == [[-1, 2]]
    (problem,) = problems(write("bad.yaml", case("inputs: {input: {file: objects.npy}}")))
    assert "is not a .npy file of plain numbers" in problem


def test_expect_is_for_the_decimals_as_written(write):
    text = case(
        "inputs: {input: [1.000000002], target: [1]}\nexpect: {value: 4e-18, rtol: 1e-14}",
        "mse_loss",
    )
    assert len(load_cases([write("spec.yaml", text)])) == 1


def test_inputs_depend_on_the_seed_and_the_case_alone(write):
    entries = [f"  - {{name: {name}, family: normal, shape: [9]}}\n" for name in "abc"]
    both = [
        write(f"{i}.yaml", "op: tanh\ncases:\n" + "".join(e))
        for i, e in enumerate((entries, entries[:0:-1]))
    ]

    def value(spec, seed):
        frame = opgauge.run(spec, backends="numpy", dtypes="float64", seed=seed).frame
        return frame.query("case == 'b' and quantity == 'value'")["expected"].item()

    assert value(both[0], 3) == value(both[1], 3) != value(both[0], 4)


def test_the_shipped_specs_are_valid_and_their_figures_hold():
    cases = load_cases(plugins.shipped_files("ops"))
    assert {case.op.name for case in cases} == set(all_ops())
    assert len({case.spec.name for case in cases if case.spec.report}) >= 50
    errata = [
        case.spec.printed.value for case in cases if case.spec.printed and case.spec.printed.erratum
    ]
    assert sorted(float(x) for x in errata if x is not None and x.ndim == 0) == [
        0.25,
        0.4625,
        0.5947,
        0.5947,
        2.613,
    ]


def test_the_shipped_suites_have_answers():
    suites = load_cases(plugins.shipped_files("suites"), timed=True)
    assert {case.op.name for case in suites} == set(all_ops())


def test_the_published_schema_is_current_and_agrees_with_the_loader():
    schema = json.loads((ROOT / "docs/spec.schema.json").read_text())
    assert schema == json_schema(), "run: opgauge schema > docs/spec.schema.json"
    validator = jsonschema.Draft202012Validator(schema)
    for path in [*plugins.shipped_files("ops"), *plugins.shipped_files("suites")]:
        validator.validate(YAML(typ="safe").load(path))
    assert not validator.is_valid(YAML().load(case("inputs: {input: {shape: [2], fil: 1}}")))


KEYS = "name dtypes params inputs input target weight family shape layout grid via expect printed"
KEYS += " value grad at fill tile op of file reduction dim labels normal linspace"
WORDS = st.sampled_from(
    [*KEYS.split(), "relu", "softmax", "float16", "sum", "uneven", "undefined", "sliced"]
)
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers(-3, 5) | st.floats() | WORDS | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=8,
)
SOUND = [
    {"inputs": {"input": [[1, 2]], "target": [0]}},
    {"family": "normal", "shape": [2, 3]},
    {"inputs": {"input": [1, 2]}},
]
shares_tmp_path = settings(
    suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=300
)


@shares_tmp_path
@given(
    st.sampled_from(list(all_ops())),
    st.sampled_from(SOUND),
    st.dictionaries(WORDS, JUNK, max_size=2),
)
def test_any_data_gives_cases_or_problems(write, op, sound, changes):
    path = write("spec.yaml", json.dumps({"op": op, "cases": [{"name": "a", **sound, **changes}]}))
    try:
        assert load_cases([path])
    except Problems as error:
        assert all(line.startswith(f"{path}:") for line in error.lines)


@shares_tmp_path
@given(
    st.integers(0, len(CLEAN)), st.integers(0, 3), st.text(":-[]{}&*!|>'\"#\n\t ?%<=1", max_size=3)
)
def test_any_typo_gives_cases_or_problems(write, position, removed, typed):
    path = write("spec.yaml", CLEAN[:position] + typed + CLEAN[position + removed :])
    try:
        assert load_cases([path])
    except Problems as error:
        assert all(line.startswith(f"{path}:") for line in error.lines)


@shares_tmp_path
@given(st.lists(st.floats(), min_size=1, max_size=5))
def test_numbers_survive_as_python_prints_them(write, values):
    (loaded,) = load_cases([write("spec.yaml", case(f"inputs: {{input: {values}}}"))])
    np.testing.assert_array_equal(loaded.unrounded(0, FORMATS["float64"])["input"], values)
