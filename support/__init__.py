"""What knows no IR: errors, files and arrays.

A model that is already built runs without xDSL, whose import takes longer than all the rest. Our
errors derive from xDSL's, so code on that path writes `support.MsOptError`, which is only imported
when it is raised or caught.
"""

from typing import TYPE_CHECKING

from .lazy import lazy_names

if TYPE_CHECKING:
    from .errors import CUT_SHORT as CUT_SHORT
    from .errors import ChangedFileError as ChangedFileError
    from .errors import DiagnosticException as DiagnosticException
    from .errors import GuardError as GuardError
    from .errors import InputSizeError as InputSizeError
    from .errors import MsOptError as MsOptError
    from .errors import VerifyException as VerifyException
else:
    _OURS = "CUT_SHORT", "ChangedFileError", "GuardError", "InputSizeError", "MsOptError"
    _ERRORS = "DiagnosticException", "VerifyException", *_OURS
    __getattr__ = lazy_names(__name__, **dict.fromkeys(_ERRORS, ".errors"))
