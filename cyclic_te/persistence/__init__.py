"""Fitted models as data-only JSON files. docs/saving.md describes the format."""

from .file import FORMAT_VERSION, ModelFileError, load, save

__all__ = ["FORMAT_VERSION", "ModelFileError", "load", "save"]
