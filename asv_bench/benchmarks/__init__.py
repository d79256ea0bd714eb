import os
from pathlib import Path

# asv installs a commit anew for every round, which would empty a kernel cache beside the package.
if os.environ.get("ASV_COMMIT") and "ASV_ENV_DIR" in os.environ:
    os.environ["NUMBA_CACHE_DIR"] = str(Path(os.environ["ASV_ENV_DIR"], "kernels", os.environ["ASV_COMMIT"]))
