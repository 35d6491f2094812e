import codecs
import json

import pytest

from ms_opt.dialects import ms
from ms_opt.dialects.diagnostics import MsOptError, describe, source_name
from ms_opt.runtime import load_module
from ms_opt.support.places import place

TEXT = r"""// größe
func.func @main(%x: tensor<2xf32> {ms.name = "\E5\B1\82"}) -> tensor<2xf32> {
  %y = ms.neg %x {note = "\C3\A9", raw = "\FF"} loc("gr\C3\B6\C3\9Fe")
    %z = ms.abs %y
  func.return %z : tensor<2xf32>
}
"""


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
        (2 * codecs.BOM_UTF16_LE, "utf-16-le"),
        (b"", "utf-16-le"),
        (b"", "utf-16-be"),
    ],
)
def test_reads_any_encoding_with_names_and_places(tmp_path, mark, encoding, line_end):
    path = tmp_path / "a.mlir"
    path.write_bytes(mark + TEXT.replace("\n", line_end).encode(encoding))
    function = ms.entry_function(load_module(path))
    named, placed, _ = function.body.ops
    assert ms.input_names(function) == ["层"]
    assert source_name(named) == "größe"
    assert (named.attributes["note"].data, named.attributes["raw"].data) == ("é", b"\xff")
    assert describe(placed) == f"ms.abs at {path}:4:5"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "a.mlir: the file is empty"),
        (b"// nothing\n", "a.mlir is empty"),
        (b"\x80\x81", "a.mlir is not UTF-8 or UTF-16 text"),
        (b"\n  %y = ms.nope", "a.mlir:2:.*ms.nope is not registered"),
        (b"%y = ms.neg %x", "a.mlir:1:13: %x is used before it is defined"),
        (b"%y = arith.constant dense<1.0e9> : tensor<f16>", "a.mlir:1:"),
        (
            b'%y = ms.constant weight("' + b"a" * 99,
            "a.mlir:1:25: this string is not closed.*truncated",
        ),
        (
            b'"func.func"() <{sym_name = "f"}> ({ func.return }) : () -> ()',
            "function_type is missing",
        ),
        (
            b"scf.while (%a = %a) : (i1) -> () { scf.condition(%a) } do { scf.yield }",
            "a.mlir:1:1: operand 0 is used before it is defined",
        ),
        (b"builtin.module {" * 2000, "a.mlir:1:.*the nesting is too deep"),
        (b"func.func @f() -> i1 {\n  func.return\n}", "func.return at .*a.mlir:2:3"),
        (b"builtin.module attributes {ms.version = 3} {}", "has format version 3"),
        (b"builtin.module attributes {ms.version = 3} { ms.novel }", "has format version 3"),
        (b'builtin.module attributes {ms.version = "1"} {}', "must be an integer"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_bad_text_is_one_line(tmp_path, content, message):
    (tmp_path / "a.mlir").write_bytes(content)
    with pytest.raises(MsOptError, match=message) as error:
        load_module(tmp_path / "a.mlir")
    assert "\n" not in str(error.value)


def test_a_file_is_named_once_however_its_path_is_spelt(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.onnx").touch()
    with pytest.raises(MsOptError, match=r"^a\.onnx: the file is empty$"), place("./a.onnx"):
        load_module("./a.onnx")


def test_missing_and_unknown_files(tmp_path):
    with pytest.raises(MsOptError, match=r"cannot read .*a.mlir: No such file"):
        load_module(tmp_path / "a.mlir")
    (tmp_path / "a.pt").touch()
    with pytest.raises(MsOptError, match=r"format of .*a.pt: .*\.onnx"):
        load_module(tmp_path / "a.pt")


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"data_offsets": [0.0, 8.0]}, "damaged or not a safetensors file"),
        ({"shape": [2.0]}, "damaged or not a safetensors file"),
        ({"data_offsets": [4, 8]}, 'the offsets of "w" do not fit its type'),
    ],
)
def test_a_damaged_safetensors_header(parse, tmp_path, entry, message):
    header = json.dumps({"w": {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]} | entry})
    (tmp_path / "w").write_bytes(len(header).to_bytes(8, "little") + header.encode() + bytes(16))
    (constant,) = parse(
        'builtin.module attributes {ms.weights = [#ms.weights<"w">]} {'
        '%w = ms.constant weight("w") : tensor<2xf32> }'
    ).ops
    with pytest.raises(MsOptError, match=message):
        constant.array()
