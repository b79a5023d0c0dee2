"""The worst case after finitely many steps: the run, its proof, and its examples."""
