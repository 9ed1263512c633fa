"""The lowest modes by SciPy's ARPACK in shift-invert mode, for the matrices that modes.rs wrote.

Prints, for SciPy's defaults and for a tuned call, the least time and the eigenvalues. Both times include factorising.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array, tril
from scipy.sparse.linalg import LinearOperator, eigsh, splu


def symmetric(path: Path) -> csc_array:
    rows, columns, values = np.fromfile(path, "<f8").reshape(-1, 3).T
    lower = csc_array((values, (rows.astype(np.int32), columns.astype(np.int32))))
    return csc_array(lower + tril(lower, -1).T)


def defaults(stiffness: csc_array, mass: csc_array, count: int) -> NDArray[np.float64]:
    return np.sort(eigsh(stiffness, count, mass, sigma=0)[0])


def tuned(stiffness: csc_array, mass: csc_array, count: int) -> NDArray[np.float64]:
    """With a symmetric ordering, no pivoting, and our own tolerance."""
    factor = splu(stiffness, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    inverse = LinearOperator(stiffness.shape, factor.solve, dtype=np.float64)
    return np.sort(eigsh(stiffness, count, mass.tocsr(), sigma=0, OPinv=inverse, tol=1e-6)[0])


def main() -> None:
    folder, count, repeats = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
    stiffness, mass = symmetric(folder / "stiffness"), symmetric(folder / "mass")
    results = []
    for solve in (defaults, tuned):
        times = []
        for _ in range(repeats):
            start = time.perf_counter()
            values = solve(stiffness, mass, count)
            times.append(time.perf_counter() - start)
        results.append((solve.__name__, min(times), values.tolist()))
    print(json.dumps(results))


if __name__ == "__main__":
    main()
