"""Problems to solve: bundled real data, generated designs and recorded optima."""

from mipbss.instances.bundled import CASES, Dataset, load, names, path

__all__ = ["CASES", "Dataset", "load", "names", "path"]
