"""A property-based conformance suite for PyTorch. docs/api.md describes the public names."""

from typing import TYPE_CHECKING

__all__ = ["declare", "summed"]

if TYPE_CHECKING:
    from torchconform.custom.declaration import declare, summed
else:

    def __getattr__(name):
        """On demand, so that importing the package costs nothing."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from torchconform.custom import declaration

        return getattr(declaration, name)
