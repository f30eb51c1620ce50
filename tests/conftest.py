import os

# Test processes run side by side, and threads that spin on each other's cores slow them tenfold.
for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(name, "1")
