"""Refusing work that cannot fit in memory, before anything is allocated."""

_ALWAYS_FITS = 64 * 2**20


def require_memory(n_bytes: float, what: str) -> None:
    """Raise a ValueError with the size needed, unless `n_bytes` more are available."""
    if n_bytes <= _ALWAYS_FITS:
        return
    import psutil

    available = psutil.virtual_memory().available
    if n_bytes > available:
        raise ValueError(
            f"{what} needs {n_bytes / 1e9:,.1f} GB of memory, but only "
            f"{available / 1e9:,.1f} GB is available. Use fewer columns."
        )
