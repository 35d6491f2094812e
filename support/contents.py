"""Files that are not what their names promise, as their first bytes show."""

import mmap

MODEL_EXTENSIONS = (".mindir", ".ms", ".onnx")

_STARTS = {
    b"version https://git-lfs": "the file is a Git LFS pointer; fetch it with `git lfs pull`",
    b"ML\xefR": "the file is MLIR bytecode; turn it into text with `mlir-opt "
    "--allow-unregistered-dialect`",
    **{
        bytes([first, 0x5E, 0x3A, 0x7F]): f"the file is encrypted with {cipher}; export it "
        "without a key"
        for first, cipher in ((0xD8, "AES-GCM"), (0xD9, "AES-CBC"), (0xDA, "SM4-CBC"))
    },
}


def why_unusable(content: bytes | mmap.mmap) -> str | None:
    if not len(content):
        return "the file is empty"
    return next((why for start, why in _STARTS.items() if content[: len(start)] == start), None)
