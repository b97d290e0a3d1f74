"""The third value of `get_backend()` has to be a function that returns the bytes in use."""

from accelerate.test_utils.testing import get_backend

import faultline

backend = get_backend()
if backend[0] != faultline.device().type:
    faultline.unsupported(f"on this machine accelerate chooses {backend[0]}")
in_use = backend[2]()
assert isinstance(in_use, int), f"the function returned {in_use!r}"
