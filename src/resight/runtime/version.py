"""The version number. It is defined here so that no layer has to import the package's root for it."""

__version__ = "0.1.0"
