"""A converted model gives on raw pixels what the old one gave on pixels that NumPy prepared."""

import pickle
import re
import runpy

import numpy as np
import pytest
from onnx import helper

from ms_opt.dialects import kernel, ms
from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.runtime import compile_model, load_module, source
from ms_opt.runtime.random_inputs import random_inputs
from ms_opt.tools import compile, opt
from ms_opt.tools import run as run_tool
from ms_opt.transforms.convert_image_input import ConvertImageInputPass
from tests.support.graphs import assert_close, build, parse, rewritten, run
from tests.support.model_files import floats, onnx_input, onnx_model, save
from tests.support.paths import TESTS

f32 = np.float32
LIT = (TESTS / "filecheck/transforms/convert-image-input.mlir").read_text()
FUNCTIONS = {re.search(r"func @(\w+)", text)[1]: text for text in LIT.split("// -----")}

OPTIONS = {"format": "nhwc", "dtype": "uint8", "scale": 0.5, "mean": [1, 2, 3], "std": 4}
FLAG = "format=nhwc dtype=uint8 scale=1/2 mean=1,2,3 std=4"


def pixels(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


def prepared(image, perm=(0, 3, 1, 2)):
    return ((f32(image) * f32(0.5) - f32([1, 2, 3])) / f32(4)).transpose(perm)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_lit_cases_keep_their_values(name):
    before = parse(FUNCTIONS[name])
    after = rewritten(before, re.search("'(.*)'", LIT)[1])
    shapes = [[2 if n == ms.DYNAMIC else n for n in ms.shape_of(x)] for x in args_of(after)]
    image, others = pixels(*shapes[0]), [floats(*shape) for shape in shapes[1:]]
    is_nhwc = name in ("already_nhwc", "transposes_for_itself")
    old = prepared(image, range(4)) if is_nhwc else prepared(image)
    assert_close(run(after, image, *others), run(before, old, *others), 0)


def args_of(module):
    return ms.entry_function(module).args


def negation(*arrays):
    return build(lambda b, *values: [b(ms.NegOp(x)) for x in values], *arrays)


def converted(module, *arrays, **options):
    return compile_model(module, "numpy", image_input=options)(*arrays)


def test_each_option_works_alone():
    image = pixels(2, 5, 6, 3)
    planes = image.transpose(0, 3, 1, 2)
    model, want = negation(f32(planes)), -f32(planes)
    assert_close(converted(model, f32(image), format="nhwc"), [want], 0)
    assert_close(converted(model, planes, dtype=np.uint8), [want], 0)
    shifted = want + f32([1, 2, 3]).reshape(3, 1, 1)
    assert_close(converted(model, f32(planes), mean=np.arange(1, 4)), [shifted], 0)
    assert_close(converted(negation(f32(image)), f32(planes), format="nchw"), [-f32(image)], 0)


def test_only_the_named_inputs_change():
    image = pixels(1, 5, 6, 3)
    old = prepared(image)
    found = converted(
        negation(*[old] * 3), image, old, image, inputs=["input2", "input0"], **OPTIONS
    )
    assert_close(found, [-old] * 3, 0)


def test_a_model_of_bytes_can_change_its_format():
    planes = (image := pixels(1, 5, 6, 3)).transpose(0, 3, 1, 2)
    model = build(lambda b, x: x, planes)
    assert_close(converted(model, image, format="nhwc", dtype="uint8"), [planes])


IMAGE = floats(1, 3, 8, 6)


@pytest.mark.parametrize(
    ("arrays", "options", "message"),
    [
        ([floats(3, 8, 6)], {}, "no input is an image"),
        ([IMAGE.astype(np.int64)], {}, "no input is an image"),
        ([IMAGE, IMAGE], {}, "several inputs may be images (input0, input1); name them"),
        ([IMAGE], {"inputs": "x"}, 'there is no input "x"; the inputs are input0'),
        ([IMAGE, IMAGE[0]], {"inputs": "input1"}, 'input "input1": an image has 4 axes'),
        ([floats(1, 3, 8, 3)], {"format": "nhwc"}, "cannot tell whether the model takes [1, 3, 8"),
        ([floats(1, 8, 8, 8)], {"format": "nhwc"}, "cannot tell whether"),
        ([IMAGE], {"std": [1, 2]}, "it has 3 channels, but std has 2 values"),
        ([IMAGE.astype(np.int8)], {"dtype": "uint8"}, "it is int8 already"),
        ([IMAGE.astype(np.int8)], {"mean": 3}, "only its format can change"),
        ([IMAGE], {"format": "hwc"}, "format must be nhwc or nchw, not 'hwc'"),
        ([IMAGE], {"dtype": "int8"}, "dtype must be uint8, not 'int8'"),
        ([IMAGE], {"std": [1, 0, 1]}, "neither scale nor std may be 0"),
        ([IMAGE], {"scale": [1, 2]}, "scale must be one number, not 2"),
        ([IMAGE], {"mean": np.nan}, "mean must be finite numbers"),
        ([IMAGE], {"mean": 10**400}, "mean must be finite numbers"),
        ([IMAGE], {"mean": []}, "mean must be finite numbers"),
        ([IMAGE], {"inputs": 0}, "inputs must be names, not 0"),
        ([IMAGE], {"layout": "nhwc"}, "there is no option 'layout'; the options are format, dtype"),
    ],
)
def test_refusal(arrays, options, message):
    with pytest.raises(MsOptError, match=re.escape(message)):
        converted(negation(*arrays), **options)


def test_the_keyword_takes_a_mapping_and_the_passes_do_not_take_the_pass():
    with pytest.raises(MsOptError, match="expected a mapping of options, got 'nhwc'"):
        compile_model(negation(IMAGE), "numpy", image_input="nhwc")
    with pytest.raises(MsOptError, match="use --image-input, or image_input= in Python"):
        compile_model(negation(IMAGE), "numpy", passes=[ConvertImageInputPass("nhwc")])


def network(folder, shape=("batch", 3, "height", "width"), first=None):
    first = first or helper.make_node("Identity", ["x"], ["image"])
    convolution = helper.make_node("Conv", ["image", "w"], ["y"], pads=[1] * 4)
    weights = {"w": floats(4, 12 if first.op_type == "SpaceToDepth" else 3, 3, 3)}
    return save(onnx_model([first, convolution], [onnx_input("x", shape)], weights=weights), folder)


@pytest.mark.parametrize("backend", ["numpy", "c"])
def test_one_build_serves_all_sizes(backend, tmp_path):
    model = compile_model(path := network(tmp_path), backend, image_input=OPTIONS)
    assert (model.inputs[0].dims, model.inputs[0].dtype) == (("batch", "height", "width", 3), "u1")
    for image in (pixels(1, 8, 6, 3), pixels(2, 5, 7, 3)):
        assert_close(model(image), run(path, prepared(image)))
    assert not model.exact_builds
    assert_close(pickle.loads(pickle.dumps(model))(image), model(image), 0)
    with pytest.raises(MsOptError, match="the element type must be uint8, but is float32"):
        model(f32(image))


def test_a_model_that_is_imported_for_each_shape(tmp_path):
    path = network(tmp_path, first=helper.make_node("SpaceToDepth", ["x"], ["image"], blocksize=2))
    model, image = compile_model(path, "numpy", image_input=OPTIONS), pixels(1, 8, 6, 3)
    assert_close(model(image), run(path, prepared(image)))
    assert list(model.exact_builds) == [(image.shape,)]


def test_in_c_one_kernel_comes_before_the_convolution(tmp_path):
    options = ["--image-input", FLAG, "-O", "--pass", "convert-ms-to-kernel,kernel-pack-weights"]
    assert not opt.main(
        [str(network(tmp_path, (1, 3, 8, 6))), *options, "-o", f"{tmp_path}/k.mlir"]
    )
    ops = ms.entry_function(load_module(tmp_path / "k.mlir")).body.block.ops
    kernels = [type(op) for op in ops if isinstance(op, kernel.KernelOp)]
    assert kernels[:2] == [kernel.ElementwiseOp, kernel.Conv2dOp]


def test_the_cache_tells_the_options_apart(tmp_path, monkeypatch):
    path, image = network(tmp_path, (1, 3, 3, 3)), f32(pixels(1, 3, 3, 3))
    choices = [
        (None, image),
        ({"format": "nhwc"}, image.transpose(0, 3, 1, 2)),
        ({"format": "nhwc", "mean": 9}, image.transpose(0, 3, 1, 2) - 9),
    ]
    wanted = [run(path, old) for _, old in choices]
    for _ in ("cold", "warm"):
        for (options, _), want in zip(choices, wanted, strict=True):
            assert_close(compile_model(path, image_input=options)(image), want)
        monkeypatch.setattr(source, "open_file", lambda *_: pytest.fail("it was imported"))


def test_the_three_tools_agree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", image := pixels(1, 8, 6, 3))
    want = run(path := network(tmp_path), prepared(image))
    common = [str(path), "--image-input", FLAG, "--input-shape", "x=1x3x8x6"]
    assert not opt.main([*common, "-O", "--check-each", "--inputs", "x.npy", "-o", "new.onnx"])
    assert_close(run("new.onnx", image), want)
    assert not run_tool.main([*common, "--backend=numpy", "--inputs=x.npy", "-o", "y.npy"])
    assert_close([np.load("y.npy")], want)
    assert not compile.main([*common, "--backend=numpy", "-o", "out"])
    assert_close(runpy.run_path("out/model.py")["run"](image), want)


def test_check_each_starts_anew_after_the_pass(tmp_path, capsys):
    passes = ["--pass", "convert-image-input{format=nhwc dtype=uint8}", "-O", "--check-each"]
    assert not opt.main([str(network(tmp_path)), *passes])
    assert "convert-image-input is not checked" in capsys.readouterr().err


def test_advice_on_shapes_is_in_the_format_of_the_model(tmp_path, capsys):
    assert run_tool.main([str(network(tmp_path)), "--backend=numpy", "--image-input", FLAG])
    assert "--input-shape x=Nx3xNxN" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["nhwc"], "expected KEY=VALUE, got 'nhwc'"),
        (["std=1 std=2"], "std is given twice"),
        (["scale=1/0"], "scale must be finite numbers, not '1/0'"),
        (["std=1", "--image-input", "mean=1"], "it is given twice"),
        (["std=1", "--generator"], "a generator takes no --image-input"),
    ],
)
def test_a_bad_flag(flags, message, capsys):
    with pytest.raises(SystemExit):
        compile.main(["model.onnx", "-o", "out", "--image-input", *flags])
    assert message in capsys.readouterr().err


def test_a_random_image_has_dark_and_bright_pixels():
    (image,) = random_inputs(rewritten(negation(IMAGE), "convert-image-input{dtype=uint8}"))
    assert image.min() < 32 < 224 < image.max()
