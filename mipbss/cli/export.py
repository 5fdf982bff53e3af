"""`mipbss export`: the MIQP as a file for another solver."""

from pathlib import Path
from typing import Annotated

import mipbss
from mipbss.cli.options import BigM, DataOptions, K, option
from mipbss.cli.output import tell

Output = Annotated[Path, option("--output -o", "FILE", "The file to write: .lp or .mps.")]
Formulation = Annotated[
    str, option("--formulation", "NAME", "bigm, sos, or auto (default): bigm where that is safe.")
]


def export(
    data: DataOptions, k: K, output: Output, formulation: Formulation = "auto", big_m: BigM = None
) -> None:
    """Write the problem as an MIQP for SCIP, Gurobi or CPLEX.

    FILE.names.json, beside it, says what each variable stands for.

    Example: mipbss export hitters -k 6 --formulation sos -o model.lp
    """
    from mipbss.export import file_kind

    file_kind(output)
    table = data.load()
    model = mipbss.to_pyomo(
        table.X, table.y, k, formulation=formulation, big_m=big_m, **table.options
    )
    key = mipbss.write_model(model, output)
    tell(f"Wrote {output}, and the key to its variables' names in {key}.")
