"""A benchmarking harness for SemEval-2026 Task 6 (CLARITY).

The whole public API is listed in `__init__.pyi`. Each name loads on first use, so that a plugin
can register its systems without importing NumPy or torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
