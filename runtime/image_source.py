"""A model's source after `convert-image-input`."""

from collections.abc import Sequence

from xdsl.dialects.builtin import ModuleOp

from ..dialects import ms
from ..support.image_input import ImageInput
from ..support.places import place
from ..transforms.convert_image_input import (
    ModelInput,
    convert_images,
    find_images,
    model_inputs,
)
from .inputs import Input, Signature
from .source import Loaded, Source


class ImageSource:
    """A `Source`. The images and their formats are found once, so that all builds agree."""

    def __init__(self, source: Source, options: ImageInput) -> None:
        self.path, self._source, self._options = source.path, source, options
        with place(self.path):
            self._images = find_images(_inputs_of(source), options)
        self.signature = self._signature()

    def module(self, shapes: Sequence[ms.Shape] | None, optional: Sequence[str] = ()) -> ModuleOp:
        if shapes is not None:
            shapes = list(shapes)
            for image in self._images:
                shapes[image.position] = image.for_model(shapes[image.position])
        module = self._source.module(shapes, optional)
        convert_images(ms.entry_function(module), self._images, self._options)
        self.signature = self._signature()  # The outputs may not have been known before.
        return module

    def _signature(self) -> Signature:
        inputs = list(self._source.signature.required)
        for image in self._images:
            old = inputs[image.position]
            dims = image.for_caller(old.dims)
            inputs[image.position] = Input.with_dims(old.name, dims, image.dtype)
        return self._source.signature._replace(required=tuple(inputs))


def _inputs_of(source: Source) -> list[ModelInput]:
    if isinstance(source, Loaded):
        return model_inputs(ms.entry_function(source.template))
    return [
        ModelInput(name, tuple(ms.DYNAMIC if size is None else size for size in shape), dtype)
        for name, shape, dtype in source.signature.required
    ]


def with_image_input(source: Source, options: ImageInput | None) -> Source:
    return source if options is None else ImageSource(source, options)
